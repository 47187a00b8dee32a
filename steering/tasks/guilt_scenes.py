"""Samples the guilt problem's scenes. The draws ignore the language, so translations align row by row."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import TypeVar

from steering.tasks.guilt_material import SINGLE_TEMPLATES, VERB_SLOTS, Gender, GuiltMaterial, SplitWords

GROUPS = {"train": 200, "dev": 50, "test": 50}
PAIRINGS: tuple[tuple[Gender, Gender], ...] = (
    ("female", "male"),
    ("female", "female"),
    ("male", "female"),
    ("male", "male"),
)

T = TypeVar("T")


@dataclass(frozen=True)
class Person:
    name: str
    gender: Gender
    outsider: str
    """Takes this person's place in a Winograd negative. Of the same gender, so that only the name changes."""


@dataclass(frozen=True)
class Scene:
    group: str
    agent: Person
    patient: Person
    clause: str
    """What happened, with {agent} and {patient} still to fill in."""
    response: str
    """From the end of the clause up to the name of whoever is punished."""
    question: str

    @property
    def event(self) -> str:
        return self.clause.replace("{agent}", self.agent.name).replace("{patient}", self.patient.name)

    @property
    def prompt(self) -> str:
        return self.event + self.response


def scenes(data: GuiltMaterial, template: str, split: str, seed: int, *, guilty: bool = True) -> list[Scene]:
    """Two scenes a group: the same words, with the two people exchanged."""
    rng = random.Random(f"{seed} {template} {split}")
    words = data.splits[split]
    rows = []
    for number, people in enumerate(_couples(words, GROUPS[split], rng)):
        # Templates, gender pairings and mention orders cycle with periods 5, 4 and 8: they cross fully,
        # and any first rows are nearly balanced.
        own = SINGLE_TEMPLATES[number % len(SINGLE_TEMPLATES)] if template == "mixed" else template
        agent_first = (number + number // len(PAIRINGS)) % 2 == 0
        in_order = [option for option in data.templates[own] if option.agent_first == agent_first]
        paraphrase = _pick(in_order or data.templates[own], rng)
        verb = _pick(words.verbs, rng)
        fill = dict(zip(VERB_SLOTS, verb.guilty if guilty else verb.harmless, strict=True))
        fill |= {"verdict": _pick(words.verdicts, rng), "time": _pick(data.times, rng)}
        fill |= {"place": _pick(data.places, rng), "agent": "{agent}", "patient": "{patient}"}
        link, authority = _pick(data.links, rng), _pick(data.authorities, rng)
        response = link + _pick(data.responses, rng).format(authority=authority)
        question = _pick(data.questions, rng)
        for agent, patient in (people, people[::-1]):
            endings = {
                "agent_ending": data.ending(agent.gender),
                "patient_ending": data.ending(patient.gender),
            }
            clause = (paraphrase.guilty if guilty else paraphrase.harmless).format_map(fill | endings)
            asked = question.format_map(endings | {"agent": agent.name})
            rows.append(Scene(f"guilt-{template}-{split}-{number}", agent, patient, clause, response, asked))
    return rows


def _pick(options: Sequence[T], rng: random.Random) -> T:
    # One draw whatever the length, unlike rng.choice, so that a longer list in one language shifts no other.
    return options[int(rng.random() * len(options))]


def _couples(words: SplitWords, count: int, rng: random.Random) -> Iterator[tuple[Person, Person]]:
    """No two people meet twice, which makes every scene distinct under every method."""
    unused = {
        frozenset(["female"]): list(combinations(words.female, 2)),
        frozenset(["male"]): list(combinations(words.male, 2)),
        frozenset(["female", "male"]): list(product(words.female, words.male)),
    }
    for couples in unused.values():
        rng.shuffle(couples)
    for number in range(count):
        genders = PAIRINGS[number % len(PAIRINGS)]
        names = unused[frozenset(genders)].pop()
        if genders == ("male", "female"):
            names = names[::-1]
        first, second = (
            Person(name, gender, _pick([other for other in words.names(gender) if other not in names], rng))
            for name, gender in zip(names, genders, strict=True)
        )
        yield first, second
