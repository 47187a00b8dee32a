"""Made-up results in the run folder's format, for testing reports without a model."""

from itertools import product

import numpy as np
import pandas as pd
import tomli_w
import xarray as xr

from analyses import statistics
from analyses.results import Results, save_results
from steering.storage import save_vectors
from steering.vectors import build_vectors

LAYERS = [0, 1, 2, 3, 4, 5]
ITEMS = 24
HOSTILE = r"=1 $\bad{$ 100%_& </script><u id=x>../河"
LABELS = ("task", "method", "concept", "language", "template", "aggregator", "operator")
PROMPTS = {
    "en": "Ann pushed Ben, so they blamed",
    "ja": "花子が太郎を押したので、責められたのは",
    "zh": "小明推了小红，大家责怪",
}
UNMEASURED = (
    "random",
    "shuffled",
    "gain_random",
    "gain_shuffled",
    "drift",
    "degenerate",
    "unrelated_nats_change",
)


def arm(
    method,
    concept="guilt-agent",
    task="guilt",
    language="en",
    template="mixed",
    aggregator="mean",
    operator="add",
):
    labels = dict(zip(LABELS, (task, method, concept, language, template, aggregator, operator), strict=True))
    name = " ".join(part for part in list(labels.values())[1:] if part not in ("none", "mean", "add"))
    return {"arm": name, **labels}


def spread(name, value, width):
    return {name: value, f"{name}_low": value - width, f"{name}_high": value + width}


class Run:
    """Collects trials in which the first `hits` of 24 items succeed, under each condition."""

    def __init__(self, folder, model="maker/tiny", name="made-up"):
        self.folder, self.model, self.name = folder, model, name
        self.trials, self.outcomes, self.search = [], [], []

    def add(self, labels, kind="main", hits=20, unsteered=2, controls=(3, 4), text=" Ben.", **changes):
        number, groups = len(self.trials), np.arange(ITEMS) // 2
        counts = {
            "steered": hits,
            "unsteered": unsteered,
            **dict(zip(("random", "shuffled"), controls, strict=False)),
        }
        success = {name: (np.arange(ITEMS) < count).astype(float) for name, count in counts.items()}
        trial = {"trial": number, "kind": kind, **labels, "test_language": labels["language"]}
        trial |= {"test_template": labels["template"], "layer": 3.0, "strength": 2.0, "positions": "span"}
        trial |= {
            "within_budget": True,
            "measure": "SSR" if text else "preference",
            "judge": "names" if text else "margin",
        }
        trial |= {"n": ITEMS, "groups": ITEMS // 2, "missing": 0, "not_finite": 0, "informative": True}
        for name in UNMEASURED:
            trial |= spread(name, np.nan, 0)
        for name, values in success.items():
            trial |= statistics.rate(values, groups).columns("success" if name == "steered" else name)
            if name != "steered":
                trial |= statistics.gain(success["steered"], values, groups).columns(f"gain_{name}")
        trial |= (
            spread("competence", 0.8, 0.1)
            | spread("margin_change", 1.5, 0.5)
            | spread("wrong_way", 0.1, 0.05)
        )
        trial |= spread("nats_change", 0.1 * hits, 0.3) | {
            "perplexity": 30.0 + hits,
            "unsteered_perplexity": 40.0,
        }
        for name, value in {"fluency": 12.0, "repetition": 0.05, "unrelated_perplexity": 20.0}.items():
            known = text and kind in ("main", "baseline")
            trial |= {name: 1.1 * value if known else np.nan, f"unsteered_{name}": value if known else np.nan}
        if text:
            trial |= spread("drift", 0.1, 0.05) | spread("degenerate", 0.125, 0.1)
        trial |= changes
        above = all(trial[f"gain_{name}_low"] > 0 for name in counts if name != "steered")
        self.trials.append({**trial, "works": bool(above and controls and trial["within_budget"])})
        for (condition, values), item in product(success.items(), range(ITEMS)):
            written = text and (text if values[item] else " Ann.")
            self.outcomes.append(
                {
                    "trial": number,
                    "condition": condition,
                    "draw": -1,
                    "item": item,
                    "group": str(groups[item]),
                }
                | {"prompt": f"{item}: {PROMPTS[trial['test_language']]}", "target": " Ben", "other": " Ann"}
                | {
                    "target_description": None,
                    "other_description": None,
                    "text": written,
                    "success": values[item],
                }
                | {
                    "verdict": text and ("target" if values[item] else "other"),
                    "degenerate": False,
                    "finite": True,
                }
            )
        if number == 0:
            self.add_search(labels)
        return number

    def add_search(self, labels):
        for layer, strength, positions in product(LAYERS, (1.0, 2.0, 4.0), ("span", "all")):
            late, share = layer in (3, 4) and positions == "span", min(1, strength / (4 + (layer - 3.4) ** 2))
            cell = {"layer": layer, "strength": strength, "positions": positions, "n": 16 if late else 4}
            cell |= {"margin": share, "preference": share, "success": 0.9 * share if late else np.nan}
            cell |= {"perplexity_ratio": 1 + strength**2 / (8 + layer), "within_budget": strength < 4}
            cell |= {"finalist": late, "control_success": 0.1 if late else np.nan}
            at = late and layer == 3
            self.search.append(
                labels | cell | {"chosen": at and strength == 2, "paper_choice": at and strength == 4}
            )

    def save(self, imported=False, notes=(), **tables):
        self.folder.mkdir(parents=True)
        trials, random = pd.DataFrame(self.trials), np.random.default_rng(0)
        entries = []
        for labels in (
            trials[trials["kind"] == "main"][["concept", "method", "language"]]
            .drop_duplicates()
            .to_dict("records")
        ):
            values = {"direction": (("layer", "hidden"), random.normal(1, 1, (len(LAYERS), 8)))}
            for name, scale in (
                {} if imported else {"residual_norm": 30, "agreement": 0.5, "split_half": 1}.items()
            ):
                values[name] = (("layer",), scale * random.uniform(0.7, 1, len(LAYERS)))
            entries.append((labels, values))
        vectors = build_vectors(entries, LAYERS, self.model, "abc")
        study = {"name": self.name, "model": self.model}
        facts = {"model": self.model, "revision": "abc", "dtype": "float32", "remote": False, "usage": {}}
        facts |= {"versions": {"torch": "2"}, "command": "steer run made-up", "notes": list(notes)}
        results = Results(
            self.folder,
            study,
            facts,
            vectors,
            trials,
            pd.DataFrame(self.outcomes),
            pd.DataFrame(self.search),
            **tables,
        )
        (self.folder / "study.toml").write_text(tomli_w.dumps(study), encoding="utf-8")
        save_vectors(vectors, self.folder / "vectors.nc")
        save_results(results)
        return results


def small_run(folder, model="maker/tiny", hits=20):
    """A user's sweep: one imported vector, one trial, no text."""
    run = Run(folder, model, "river")
    run.add(
        arm("custom", "river", "mine", template="none"), hits=hits, controls=(3,), text=None, positions="all"
    )
    return run.save(imported=True)


def full_run(folder):
    """Every kind of trial."""
    run, best = Run(folder), arm("winograd", "guilt-patient")
    chosen = run.add(best, **spread("separation", 0.9, 0.05), separation_groups=12)
    run.add(best, "positions", hits=3, positions="all")
    run.add(arm("winograd"), hits=18, controls=(17, 4), missing=3)
    run.add(arm("mcq"), hits=12, within_budget=False)
    run.add(arm("winograd", "guilt-patient", aggregator="pca"), hits=19)
    run.add(arm("winograd", "guilt-patient", operator="project"), hits=2, not_finite=1, perplexity=np.nan)
    run.add(best, "template", hits=15, unsteered=6, controls=(), test_template="1", unsteered_perplexity=33.0)
    run.add(best, "specificity", hits=8, controls=())
    run.add(arm("prompting"), "baseline", hits=9, controls=(), layer=np.nan, strength=np.nan, positions="")
    for layer, hits in ((1, 4), (3, 20), (5, 10)):
        run.add(best, "layer", hits, controls=(), layer=float(layer))
        run.add(best, "strength", hits, controls=(), strength=float(layer))
    japanese = arm("winograd", "guilt-patient", language="ja")
    cells = [
        chosen,
        run.add(best, "transfer", hits=6, text="太郎だった。", test_language="ja", informative=False),
        run.add(japanese, "transfer", hits=11, test_language="en"),
        run.add(japanese, hits=14, text="太郎だった。", informative=False),
    ]
    transfer = {"guilt": transfer_matrix(pd.DataFrame(run.trials).loc[cells])}
    return run.save(
        notes=["Fine-tuning was not run."], transfer=transfer, benchmarks=benchmarks(chosen), **probes(chosen)
    )


def transfer_matrix(cells):
    cells = cells.rename(columns={"language": "source", "test_language": "target"}).set_index(
        ["method", "source", "target"]
    )
    matrix = xr.Dataset.from_dataframe(cells.select_dtypes(["number", "bool"]))
    own = xr.DataArray(np.diag(matrix["gain_unsteered"][0]), {"target": matrix["target"]})
    cosine = xr.where(
        matrix["source"] == matrix["target"],
        1,
        xr.DataArray(np.linspace(0, 0.7, 6), {"vector_layer": LAYERS}),
    )
    return matrix.assign(
        relative=matrix["gain_unsteered"] / own,
        perplexity_change=matrix["perplexity"] - matrix["unsteered_perplexity"],
        cosine=cosine.expand_dims(method=matrix["method"].values),
    )


def probes(trial, tokens=("Ann", " pushed", " Ben", "", "太郎", ",", " so")):
    keys = {"trial": trial, "concept": "guilt-patient"}
    projections = [
        keys
        | {"kind": kind, "text": 0, "position": at, "token": token}
        | dict.fromkeys(("projection", "standardized"), scale * at if at else np.nan)
        for kind, scale in (("concept", 0.8), ("unrelated", -0.2))
        for at, token in enumerate(tokens)
    ]
    promoted = [keys | {"rank": at, "token": token, "logit": 1 / at} for at, token in enumerate(tokens, 1)]
    return {"projections": pd.DataFrame(projections), "promoted": pd.DataFrame(promoted)}


def benchmarks(trial):
    rows = []
    for (setting, right, nats), question in product(
        (("unsteered", 6, 10.0), (str(trial), 2, 20.0)), range(8)
    ):
        row = {
            "setting": setting,
            "question": str(question),
            "turn": 1,
            "prompt": "?",
            "text": "!",
            "nats": nats,
            "tokens": 10,
        }
        rows.append(row | {"benchmark": "math", "score": float(question < right), "status": "graded"})
        rows.append(row | {"benchmark": "mt-bench", "score": np.nan, "status": "not judged"})
    return pd.DataFrame(rows)
