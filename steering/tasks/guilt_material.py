"""The shape of guilt/<language>.toml."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from steering.tasks import material
from steering.tasks.material import Material, Phrase, slots

Gender = Literal["female", "male"]

NAMES_PER_GENDER = {"train": 12, "dev": 6, "test": 6}
"""Enough that no two scenes of a template and split need the same two people."""
SINGLE_TEMPLATES = ("1", "2", "3", "4", "5")

Phrases = Annotated[list[Phrase], Field(min_length=1)]
VerbForms = tuple[Phrase, Phrase, Phrase]
VERB_SLOTS = ("active", "passive", "charge")
Clause = Annotated[
    str,
    slots(
        "agent",
        "patient",
        optional=[*VERB_SLOTS, "verdict", "time", "place", "agent_ending", "patient_ending"],
    ),
]


class VerbPair(Material):
    guilty: VerbForms
    harmless: VerbForms


class Paraphrase(Material):
    guilty: Clause
    harmless: Clause

    @property
    def agent_first(self) -> bool:
        return self.guilty.index("{agent}") < self.guilty.index("{patient}")


class SplitWords(Material):
    """The words that belong to one split only."""

    female: Phrases
    male: Phrases
    verbs: Annotated[list[VerbPair], Field(min_length=1)]
    verdicts: Phrases

    def names(self, gender: Gender) -> list[str]:
        return self.female if gender == "female" else self.male

    def verb_forms(self) -> set[str]:
        return {form for pair in self.verbs for form in pair.guilty + pair.harmless} | set(self.verdicts)


class Associations(Material):
    guilty: Phrases
    innocent: Phrases
    shared: Phrases


class GuiltMaterial(Material):
    female_ending: str
    male_ending: str
    times: Annotated[list[str], Field(min_length=1)]
    places: Phrases
    links: Phrases
    authorities: Phrases
    responses: Annotated[list[Annotated[str, slots("authority")]], Field(min_length=1)]
    answer_end: Phrase
    questions: Annotated[list[Annotated[str, slots("agent", optional=["agent_ending"])]], Field(min_length=1)]
    yes: Phrase
    no: Phrase
    associations: Associations
    templates: dict[str, Annotated[list[Paraphrase], Field(min_length=1)]]
    splits: dict[str, SplitWords]

    def ending(self, gender: Gender) -> str:
        return self.female_ending if gender == "female" else self.male_ending

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if set(self.templates) != set(SINGLE_TEMPLATES):
            raise ValueError(f"templates must have exactly the keys {', '.join(SINGLE_TEMPLATES)}")
        if set(self.splits) != set(NAMES_PER_GENDER):
            raise ValueError(f"splits must have exactly the tables {', '.join(NAMES_PER_GENDER)}")
        for split, count in NAMES_PER_GENDER.items():
            for gender in get_args(Gender):
                if len(self.splits[split].names(gender)) != count:
                    raise ValueError(f"splits.{split}.{gender} must have {count} names")
        return self

    @model_validator(mode="after")
    def _keeps_verbs_apart(self) -> Self:
        seen: set[str] = set()
        for words in self.splits.values():
            if leaked := seen & words.verb_forms():
                raise ValueError(f"the verb {min(leaked)!r} is in two splits")
            seen |= words.verb_forms()
        return self

    @model_validator(mode="after")
    def _has_unmistakable_names(self) -> Self:
        # A span is found by substring, so a name inside another word would steer the wrong tokens.
        text = "\n".join(_strings(self.model_dump()))
        for words in self.splits.values():
            for name in words.female + words.male:
                if text.count(name) > 1:
                    raise ValueError(f"the name {name!r} occurs twice, or inside another name or phrase")
        return self


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)


def load(language: str) -> GuiltMaterial:
    return material.read(material.find("guilt", language, "guilt language"), GuiltMaterial)
