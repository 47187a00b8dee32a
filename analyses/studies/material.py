"""What an experiment runs on: pairs and items, and those of the built-in tasks."""

from functools import cache
from itertools import product
from typing import NamedTuple

import xarray as xr

from analyses.items import NEW_TOKENS, Testbed
from analyses.judges import Judge, NameJudge
from analyses.studies.spec import Experiment
from steering.errors import SteeringError
from steering.model import Model
from steering.pairs import Pair
from steering.tasks import guilt, polysemy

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
        self._cached_testbed = cache(self._testbed)
        self._load()

    def testbed(self, origin: Origin, split: str, guilty: bool = True) -> Testbed:
        """Items do not depend on the method, so all methods share one testbed."""
        return self._cached_testbed(origin._replace(method=""), split, guilty)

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
