"""Made-up runs, whose outcomes come from a function of the trial's labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from analyses.results import Results

LANGUAGES = ("en", "fr", "zh", "ja")
UNSTEERED_NATS = {"en": 40.0, "fr": 60.0, "zh": 90.0, "ja": 120.0}


def trial(task, method, language="en", template=None, **changes):
    template = template or ("mixed" if task == "guilt" else "none")
    return {
        "kind": "main",
        "task": task,
        "method": method,
        "concept": "guilt-agent" if task == "guilt" else "word senses",
        "language": language,
        "template": template,
        "aggregator": "mean",
        "operator": "add",
        "test_language": language,
        "test_template": template,
        "measure": "SSR",
        "judge": "made up",
        "informative": True,
        **changes,
    }


def run(trials, *, model="made-up", groups=20, seed=0):
    """A trial's `rate`, `damage`, `base_nats`, `onset` and `abruptness` set the means of its outcomes."""
    rng, rows = np.random.default_rng(seed), []
    for number, labels in enumerate(trials):
        language = labels["test_language"]
        # Shuffled evenly spaced draws, so that items vary while a trial's mean is exact.
        draws = rng.permutation((np.arange(2 * groups) + 0.5) / (2 * groups))
        for item, draw in enumerate(draws):
            nats = labels.get("base_nats", UNSTEERED_NATS[language]) + item
            success = float(draw < labels.get("rate", 0.5))
            shared = {
                "trial": number,
                "item": item,
                "group": f"{labels['test_template']}-{item // 2}",
                "prompt": f"{language} {labels['test_template']} {item}",
            }
            timed = {
                name: labels[name] + item / 1000
                for name in ("onset", "abruptness")
                if name in labels and success
            }
            steered = nats + labels.get("damage", 1) + draw - 0.5
            rows += [
                {**shared, "condition": "steered", "success": success, "nats": steered, **timed},
                {**shared, "condition": "unsteered", "success": labels.get("base_rate", 0.0), "nats": nats},
                {**shared, "condition": "random", "success": 1 - success, "nats": 999.0},
            ]
    table = pd.DataFrame(trials).assign(trial=range(len(trials)), n=2 * groups)
    return Results(Path(), {}, {"model": model}, xr.Dataset(), table, pd.DataFrame(rows), pd.DataFrame())


def language_matrix(cell, languages=LANGUAGES):
    return [
        trial(
            "polysemy",
            "winograd",
            source,
            kind="main" if source == target else "transfer",
            test_language=target,
            **cell(source, target),
        )
        for source in languages
        for target in languages
    ]


def template_matrix(cell):
    templates = ("1", "2", "3", "4", "5", "mixed")
    return [
        trial(
            "guilt",
            "winograd",
            template=source,
            kind="main" if source == target else "template",
            test_template=target,
            **cell(source, target),
        )
        for source in templates
        for target in templates
    ]


def separation(value, half=0.05):
    return {
        "separation": value,
        "separation_low": value - half,
        "separation_high": value + half,
        "separation_groups": 20,
    }
