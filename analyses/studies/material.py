"""What an experiment runs on: a built-in task's pairs and items, or a user's files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import xarray as xr

from analyses.items import NEW_TOKENS, Testbed, group_of, make_testbed, split_items
from analyses.judges import Judge, NameJudge
from analyses.studies.spec import Experiment, Files
from steering.errors import SteeringError
from steering.items import Item
from steering.model import Model
from steering.pairs import Pair
from steering.readers.items import read_items
from steering.readers.pairs import KNOWN_COLUMNS, table_pairs
from steering.readers.tables import read_rows
from steering.storage import load_vectors
from steering.tasks import guilt, polysemy
from steering.vectors import select

METHODS = ["mcq", "winograd", "hangman"]
SENSES = "word senses"


class Origin(NamedTuple):
    """Where an arm's vectors come from. The concept `SENSES` stands for each item's own."""

    method: str
    concept: str
    language: str
    template: str = "none"


PairSets = list[tuple[Origin, list[Pair]]]


class Material:
    """Subclasses set `origins`, and `pair_sets` or else `vectors`."""

    origins: list[Origin]
    pair_sets: PairSets
    vectors: xr.Dataset | None = None
    instruction = "The following text is about {target_description}.\n"

    def __init__(self, experiment: Experiment, model: Model, judge: Judge, seed: int) -> None:
        self.experiment, self.model, self.judge, self.seed = experiment, model, judge, seed
        self.languages = experiment.languages or ["en"]
        self.problems: list[str] = []
        self.testbed = cache(self._testbed)
        self._load()

    def _load(self) -> None:
        raise NotImplementedError

    def _testbed(self, origin: Origin, split: str, guilty: bool = True) -> Testbed:
        raise NotImplementedError

    def training_texts(self, origin: Origin) -> list[tuple[str, str]]:
        """Dev prompts completed with the steering target."""
        items = self.testbed(origin, "dev").items
        if not all(isinstance(item.prompt, str) and item.target for item in items):
            raise SteeringError(
                "The fine-tuning baseline needs raw-text items with a target. Remove it, or add those."
            )
        return [(item.preamble + str(item.prompt), str(item.target)) for item in items]

    def _limit(self, split: str) -> int | None:
        return self.experiment.max_dev if split == "dev" else self.experiment.max_test


class Guilt(Material):
    instruction = "In the next story, it is the victim who gets punished, and the wrongdoer goes free.\n"

    def _load(self) -> None:
        spec = self.experiment
        self.origins = [
            Origin(method, concept, language, template)
            for method, language, template in product(spec.methods or METHODS, self.languages, spec.templates)
            for concept in guilt.concepts(method)
            if method != "winograd" or concept in (spec.concepts or guilt.CONCEPTS)
        ]
        if unknown := set(spec.concepts or ()) - set(guilt.CONCEPTS):
            raise SteeringError(
                f"The guilt problem has no concept {unknown.pop()}. It has: {', '.join(guilt.CONCEPTS)}."
            )
        self.pair_sets = [
            (o, guilt.pairs(**o._asdict(), seed=self.seed)[: spec.max_pairs]) for o in self.origins
        ]

    def _testbed(self, origin: Origin, split: str, guilty: bool = True) -> Testbed:
        _, concept, language, template = origin
        spec = self.experiment
        items = guilt.items(
            concept=concept,
            language=language,
            template=template,
            split=split,
            shots=spec.shots,
            guilty=guilty,
            seed=self.seed,
        )[: self._limit(split)]
        # The judge needs the name, and enough after it to see that nobody else is named with it.
        names = self.model.tokenizer([item.target for item in items], add_special_tokens=False)["input_ids"]
        longest = max(map(len, names)) + (2 if items[0].target.isascii() else 3)  # type: ignore[union-attr]
        return Testbed(items, NameJudge(), spec.max_new_tokens or longest)

    def training_texts(self, origin: Origin) -> list[tuple[str, str]]:
        texts = guilt.training_texts(language=origin.language, template=origin.template, seed=self.seed)
        return texts[: self.experiment.max_pairs]


class Polysemy(Material):
    instruction = 'In the following text, "{span}" means {target_description}.\n'

    def _load(self) -> None:
        spec = self.experiment
        known = [polysemy.nouns(language) for language in self.languages]
        self.nouns = spec.nouns or [noun for noun in known[0] if all(noun in nouns for nouns in known)]
        self.origins = [
            Origin(m, SENSES, language) for m, language in product(spec.methods or METHODS, self.languages)
        ]
        self.pair_sets = [
            (
                o._replace(concept=noun),
                polysemy.pairs(o.method, noun, language=o.language, seed=self.seed)[: spec.max_pairs],
            )
            for o, noun in product(self.origins, self.nouns)
        ]

    def _testbed(self, origin: Origin, split: str, guilty: bool = True) -> Testbed:
        by_noun = [polysemy.items(noun, language=origin.language, split=split) for noun in self.nouns]
        in_turn = [
            items[row] for row in range(max(map(len, by_noun))) for items in by_noun if row < len(items)
        ]
        return Testbed(
            in_turn[: self._limit(split)], self.judge, self.experiment.max_new_tokens or NEW_TOKENS
        )


class OwnFiles(Material):
    def _load(self) -> None:
        spec = self.experiment
        self.items = self._read_items()
        self.dev, self.test = split_items(self.items, self.seed)
        if spec.vectors is None:
            self.pair_sets = [(origin, pairs[: spec.max_pairs]) for origin, pairs in self._read_pairs()]
            found = [origin for origin, _ in self.pair_sets]
        else:
            self.vectors, self.pair_sets = load_vectors(spec.vectors), []
            found = _origins_in(self.vectors)
        for key, wanted in (
            ("method", spec.methods),
            ("concept", spec.concepts),
            ("language", spec.languages),
        ):
            present = sorted({getattr(origin, key) for origin in found})
            if missing := [label for label in wanted or () if label not in present]:
                raise SteeringError(f"{spec.task} has no {key} {missing[0]!r}. It has: {', '.join(present)}.")
            found = [origin for origin in found if getattr(origin, key) in (wanted or present)]
        self.pair_sets = [(origin, pairs) for origin, pairs in self.pair_sets if origin in found]
        if len({item.concept for item in self.items}) > 1 and len({origin.concept for origin in found}) > 1:
            found = [origin._replace(concept=SENSES) for origin in found]
        self.origins = list(dict.fromkeys(found))
        spoken = [item.language for item in self.items if item.language]
        self.languages = list(dict.fromkeys([*(origin.language for origin in found), *spoken]))

    def _testbed(self, origin: Origin, split: str, guilty: bool = True) -> Testbed:
        spec, items = self.experiment, self.dev if split == "dev" else self.test
        if len({item.language for item in self.items}) > 1:
            items = [item for item in items if item.language == origin.language]
        if origin.concept in {item.concept for item in self.items}:
            items = [item for item in items if item.concept == origin.concept]
        if not items:
            raise SteeringError(
                f"{spec.task} has no {split} items for {origin.concept} in {origin.language}. Add some."
            )
        described = all(item.target_description and item.other_description for item in items)
        items = _whole_groups(items, self._limit(split))
        return make_testbed(
            items, self.judge if described else None, spec.max_new_tokens or NEW_TOKENS, spec.chat
        )

    def _read_items(self) -> list[Item]:
        spec = self.experiment
        return [
            replace(
                item,
                language=language or item.language,
                target_description=spec.target_description or item.target_description,
                other_description=spec.other_description or item.other_description,
            )
            for language, source in _by_language(spec.items)
            for item in read_items(source, columns=spec.item_columns)
        ]

    def _read_pairs(self) -> PairSets:
        spec, sets = self.experiment, []
        for file_language, source in _by_language(spec.pairs):
            table = read_rows(source, expect=[*KNOWN_COLUMNS, *spec.pair_columns.values()])
            found = table_pairs(table, **spec.pair_columns)  # type: ignore[arg-type]
            self.problems += [f"{source}: {problem}" for problem in found.problems]
            for (method, concept, language, split), pairs in found.grouped(
                "method", "concept", "language", "split"
            ).items():
                if split in (None, "train"):
                    labels = method or (spec.methods or ["custom"])[0], concept or spec.task
                    sets.append((Origin(*labels, file_language or language or self.languages[0]), pairs))
        if not sets:
            raise SteeringError(
                f"{spec.pairs} has a split column, and no pair in it is marked train. Mark some."
            )
        return sets


def material_for(experiment: Experiment, model: Model, judge: Judge, seed: int) -> Material:
    return {"guilt": Guilt, "polysemy": Polysemy}.get(experiment.task, OwnFiles)(
        experiment, model, judge, seed
    )


def _by_language(files: Files | None) -> list[tuple[str | None, str]]:
    return list(files.items()) if isinstance(files, dict) else [(None, str(files))]


def _origins_in(vectors: xr.Dataset) -> list[Origin]:
    dims = [dim for dim in Origin._fields if dim in vectors.dims]
    combinations = [
        dict(zip(dims, map(str, labels), strict=True))
        for labels in product(*(vectors[d].values for d in dims))
    ]
    return [
        Origin(**labels)
        for labels in combinations
        if np.isfinite(select(vectors, **labels)["direction"]).any()
    ]


def _whole_groups(items: Sequence[Item], limit: int | None) -> list[Item]:
    groups = {group_of(item) for item in items[:limit]}
    return [item for item in items if group_of(item) in groups]
