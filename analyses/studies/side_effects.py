"""What a setting does away from its task: unrelated text, MATH and MT-Bench."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analyses import benchmarks
from analyses.arms import Trial
from analyses.statistics import NO_ESTIMATE, mean, pooled_perplexity
from analyses.studies.spec import Study
from steering.endpoint import Endpoint
from steering.errors import SteeringError
from steering.items import Item
from steering.model import Model
from steering.rows import Request
from steering.scoring import score_items
from steering.steer import Steer
from steering.tasks.unrelated import unrelated_texts


class SideEffects:
    """Loads the benchmarks at once, so that a bad file stops the study before any work."""

    def __init__(self, study: Study, endpoint: Endpoint | None, notes: list[str]) -> None:
        self.study, self.endpoint, self.notes = study, endpoint, notes
        self.answers: list[tuple[Trial | None, pd.DataFrame]] = []
        self.nats: dict[Trial, np.ndarray] = {}
        spec, self.problems, self.questions = study.benchmarks, [], []
        for name, source in (("MATH", spec.math), ("MT-Bench", spec.mt_bench)):
            path = source if isinstance(source, str) else None
            try:
                if source and name == "MATH":
                    self.problems = benchmarks.load_math(path, spec.limit, study.seed)
                elif source:
                    self.questions = benchmarks.load_mt_bench(
                        path, spec.mt_bench_references, spec.limit, study.seed
                    )
            except SteeringError as error:
                if path:
                    raise
                notes.append(f"{name} was not run: {error}")

    def measure(self, model: Model, trials: Sequence[Trial]) -> None:
        """Measure trials' steers on `model`; a trial without steers stands for `model` itself."""
        self._unrelated(model, trials)
        # Word senses have a vector for each noun, and the first stands for them.
        self._benchmarks(model, [(trial, trial.steers[0] if trial.steers else None) for trial in trials])

    def finish(self, base: Model, trials: Sequence[Trial]) -> pd.DataFrame:
        """Compare with the unsteered model, in the trials' rows. Returns the benchmark answers."""
        measured = [trial for trial in trials if trial in self.nats]
        languages = dict.fromkeys(trial.row["language"] for trial in measured)
        unsteered = {
            name: score_items(base, [(i, None) for i in self._texts(name)], prompts=True)
            for name in languages
        }
        for trial in measured:
            nats, plain = self.nats[trial], unsteered[trial.row["language"]]
            change = nats + plain.prompt
            overflows = int((~np.isfinite(change)).sum())
            trial.row |= {
                "unrelated_perplexity": pooled_perplexity(nats, plain.prompt_tokens),
                "unsteered_unrelated_perplexity": pooled_perplexity(-plain.prompt, plain.prompt_tokens),
                **(NO_ESTIMATE if overflows else mean(change, range(len(change)))).columns(
                    "unrelated_nats_change"
                ),
                "unrelated_not_finite": overflows,
            }
        self._benchmarks(base, [(None, None)])
        tables = [
            table.assign(setting=str(t.row["trial"]) if t else "unsteered") for t, table in self.answers
        ]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    def _texts(self, language: str) -> list[Item]:
        return [Item(text) for text in unrelated_texts(language)[: self.study.unrelated_texts]]

    def _unrelated(self, model: Model, trials: Sequence[Trial]) -> None:
        requests: list[Request] = []
        places = {}
        for trial in trials if self.study.unrelated_texts else ():
            # Unrelated text has no span, so the vector is on at every token. Several vectors take turns.
            steers = [Steer(s.vector, s.layers, s.strength, s.operator) for s in dict.fromkeys(trial.steers)]
            texts = self._texts(trial.row["language"])
            places[trial] = slice(len(requests), len(requests) + len(texts))
            requests += [
                (text, steers[index % len(steers)] if steers else None) for index, text in enumerate(texts)
            ]
        if requests:
            nats = -score_items(model, requests, prompts=True).prompt
            self.nats |= {key: nats[place] for key, place in places.items()}

    def _benchmarks(self, model: Model, settings: Sequence[tuple[Trial | None, Steer | None]]) -> None:
        steers = {str(index): steer for index, (_, steer) in enumerate(settings)}
        length, tables = self.study.benchmarks.max_new_tokens, []
        if self.problems:
            tables.append(benchmarks.run_math(model, self.problems, steers, max_new_tokens=length))
        if self.questions:
            tables.append(
                benchmarks.run_mt_bench(
                    model, self.questions, steers, endpoint=self.endpoint, max_new_tokens=length
                )
            )
        self.answers += [
            (settings[int(str(key))][0], rows) for table in tables for key, rows in table.groupby("setting")
        ]
