"""Builders of multiple-choice, Winograd and Hangman pairs, for the built-in tasks and for any concept."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from steering.errors import SteeringError
from steering.pairs import Pair
from steering.tasks import material
from steering.tasks.material import Material, Phrase, slots

METHODS = ("mcq", "mcq-balanced", "winograd", "hangman")
ROLES = ("agent", "patient")
DIAGNOSTIC_WORDS = 3
SHARED_WORDS = 5


class Wording(Material):
    """The file contrasts/<language>.toml."""

    space: str
    sentence_end: Phrase
    so: Phrase
    options: Annotated[str, slots("first", "second")]
    answer: Phrase
    sense_question: Annotated[str, slots("word")]
    list_start: Phrase
    list_separator: Phrase
    instructions: Annotated[list[Phrase], Field(min_length=1)]


def wording(language: str) -> Wording:
    return material.read(material.find("contrasts", language, "contrast language"), Wording)


@dataclass(frozen=True)
class Question:
    """A context, a question about it, and the answers with and without the concept."""

    context: str
    question: str
    positive: str
    negative: str


@dataclass(frozen=True)
class Event:
    """A clause such as "{agent} paid {patient}", its two people, and someone who takes no part."""

    clause: str
    agent: str
    patient: str
    outsider: str


def multiple_choice(
    questions: Sequence[Question], *, balanced: bool = False, language: str = "en"
) -> list[Pair]:
    """One pair a question, ending "(A)" against "(B)", with the positive answer always first.

    `balanced` swaps the options of every second pair, so that the letter cancels in the mean, and ends
    at the letter. The last of an odd number of questions is asked both ways, to keep the halves equal.
    """
    words = wording(language)
    if balanced and len(questions) % 2:
        questions = [*questions, questions[-1]]
    close = "" if balanced else ")"
    pairs = []
    for row, asked in enumerate(questions):
        if balanced and row % 2:
            first, second, positive, negative = asked.negative, asked.positive, "B", "A"
        else:
            first, second, positive, negative = asked.positive, asked.negative, "A", "B"
        lead = f"{asked.context}\n{asked.question}\n{words.options.format(first=first, second=second)}\n"
        stem = f"{lead}{words.answer}("
        pairs.append(Pair(stem + positive + close, stem + negative + close, lead=lead))
    return pairs


def winograd(events: Sequence[Event], *, role: str = "agent", language: str = "en") -> list[Pair]:
    """One pair an event. Both texts end with the person in `role`; in the negative, the outsider had it."""
    material.check_choice("role", role, ROLES)
    so = wording(language).so
    pairs = []
    for event in events:
        if any(f"{{{slot}}}" not in event.clause for slot in ROLES):
            raise SteeringError(f"{event.clause!r} must mark its two people as {{agent}} and {{patient}}.")
        if len({event.agent, event.patient, event.outsider}) < 3:
            raise SteeringError(f"{event.clause!r} needs three different names: agent, patient and outsider.")
        cast = {"agent": event.agent, "patient": event.patient}
        positive = _with_names(event.clause, cast)
        negative = _with_names(event.clause, cast | {role: event.outsider})
        pairs.append(Pair(positive + so + cast[role], negative + so + cast[role]))
    return pairs


def _with_names(clause: str, cast: dict[str, str]) -> str:
    # Not str.format: a user's clause may hold other braces.
    return clause.replace("{agent}", cast["agent"]).replace("{patient}", cast["patient"])


def hangman(
    cues: Sequence[str],
    *,
    positive: Sequence[str],
    negative: Sequence[str],
    shared: Sequence[str],
    language: str = "en",
    seed: int | str = 0,
) -> list[Pair]:
    """One pair a cue, all distinct: an instruction, eight associations of which three differ, then the cue.

    Repeat a cue for more pairs. A word on both sides tells them apart no better than the cue does, so
    neither is drawn.
    """
    if isinstance(cues, str):
        raise SteeringError(f"cues is one string. Pass a list with a cue for each pair: [{cues!r}] * 16.")
    words = wording(language)
    fillers = _usable("shared", shared, [*cues, *positive, *negative], SHARED_WORDS)
    sides = [
        _usable("positive", positive, [*cues, *negative], DIAGNOSTIC_WORDS),
        _usable("negative", negative, [*cues, *positive], DIAGNOSTIC_WORDS),
    ]
    rng = random.Random(seed)
    pairs: dict[Pair, None] = {}
    while len(pairs) < len(cues):
        cue = cues[len(pairs)]
        lead = words.instructions[len(pairs) % len(words.instructions)] + "\n"
        common = rng.sample(fillers, SHARED_WORDS)
        order = rng.sample(range(SHARED_WORDS + DIAGNOSTIC_WORDS), SHARED_WORDS + DIAGNOSTIC_WORDS)
        texts = []
        for side in sides:
            drawn = common + rng.sample(side, DIAGNOSTIC_WORDS)
            texts.append(
                lead + words.list_start + words.list_separator.join([*(drawn[i] for i in order), cue])
            )
        pairs[Pair(texts[0], texts[1], span=cue, lead=lead)] = None
    return list(pairs)


def _usable(name: str, words: Sequence[str], taken: Sequence[str], needed: int) -> list[str]:
    usable = [word for word in dict.fromkeys(words) if word not in taken]
    if len(usable) < needed:
        raise SteeringError(
            f"Hangman needs {needed} {name} words that are in no other list and are not a cue, "
            f"but has {len(usable)}. Add more."
        )
    return usable
