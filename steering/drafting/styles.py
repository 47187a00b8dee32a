"""What to ask a model for in each style of contrast, and what makes one of its rows usable."""

from collections.abc import Callable
from dataclasses import dataclass

from steering.drafting.checks import MINIMAL, check_language, mentions, require, similarity, words
from steering.drafting.replies import Fields
from steering.errors import SteeringError
from steering.language import SCRIPTS
from steering.readers.texts import separator
from steering.tasks import contrasts
from steering.tasks.material import check_choice

CAST = ("agent", "patient", "outsider")


@dataclass(frozen=True)
class Concept:
    """A vector's two ends, described in words. It points from `other` to `target`."""

    name: str
    target: str
    other: str
    language: str = "en"
    word: str | None = None
    """The word whose reading changes. Pairs end with it, and prompts contain it."""
    role: str | None = None
    """For a concept about who did what: the role, agent or patient, that Winograd pairs isolate."""

    def __post_init__(self) -> None:
        if not words(self.target) or not words(self.other) or words(self.target) == words(self.other):
            raise SteeringError("The target and the other need two different descriptions. Describe each.")
        if self.word is not None and (self.word != self.word.strip() or not words(self.word)):
            raise SteeringError(f"--word is {self.word!r}. Give a word, with no space around it.")
        check_choice("language", self.language, sorted(SCRIPTS))
        if self.role is not None:
            check_choice("role", self.role, contrasts.ROLES)


@dataclass(frozen=True)
class Style:
    name: str
    request: str
    fields: tuple[str, ...]
    check: Callable[[Fields, Concept], list[str]]
    """Rejects a bad row. Of a good one it gives the texts that no other row may repeat."""


def sentences(concept: Concept) -> Style:
    ending = f'"{concept.word}"' if concept.word else "the same word"
    request = (
        'Winograd pairs. "positive" implies the target and "negative" implies the other, without naming '
        f"either. The two differ in as few words as possible, and both stop at {ending}, with no full stop."
    )
    return Style("Winograd pair", request, ("positive", "negative"), _check_sentences)


def events() -> Style:
    request = (
        'events in which one person does what the target describes to another. "clause" is a clause with '
        'the placeholders {agent} and {patient}, once each, and no full stop. "agent", "patient" and '
        '"outsider" are three different first names, any of which fits either placeholder grammatically.'
    )
    return Style("Winograd event", request, ("clause", *CAST), _check_event)


def questions(concept: Concept) -> Style:
    request = (
        f'multiple-choice questions. "context" is a sentence{_containing(concept)}, and "question" asks '
        'about it. "positive" is a short answer that shows the target, and "negative" one that shows the '
        "other. Give the answers no letters."
    )
    return Style("question", request, ("context", "question", "positive", "negative"), _check_question)


def associations(concept: Concept, side: str) -> Style:
    meaning = {
        "positive": "suggest the target and not the other",
        "negative": "suggest the other and not the target",
        "shared": "suit the target and the other equally",
    }[side]
    request = f'associations of "{concept.word}" that {meaning}. "word" is a single word.'
    return Style(f"{side} Hangman word", request, ("word",), _check_association)


def items(concept: Concept) -> Style:
    request = (
        f'test prompts. "prompt" is an unfinished sentence{_containing(concept)} that leans to the other '
        'but allows both. "target" continues it in a few words that show the target, and "other" in '
        "about as many that show the other. Neither repeats the prompt."
    )
    return Style("item", request, ("prompt", "target", "other"), _check_item)


def without_full_stop(text: str) -> str:
    """The vector is read at the last token, which must be a word."""
    return text.rstrip(" .!?。！？…")


def _containing(concept: Concept) -> str:
    return f' with "{concept.word}" in it' if concept.word else ""


def _check_sentences(row: Fields, concept: Concept) -> list[str]:
    positive, negative = sides = [without_full_stop(row[side]) for side in ("positive", "negative")]
    require(words(positive) != words(negative), "the two sides are the same")
    for side in sides:
        check_language(side, concept.language)
        if concept.word:
            require(side.endswith(concept.word), f"a side does not end with {concept.word}")
    same_ending = words(positive)[-1:] == words(negative)[-1:] and positive[-1:] == negative[-1:]
    require(same_ending, "the sides end with different words")
    require(not concept.word or mentions(concept.word, positive), f"a side does not end with {concept.word}")
    require(similarity(positive, negative) >= MINIMAL, "the sides differ in more than half of their words")
    return sides


def _check_event(row: Fields, concept: Concept) -> list[str]:
    clause = without_full_stop(row["clause"])
    marked = all(clause.count(f"{{{role}}}") == 1 for role in contrasts.ROLES)
    require(marked, "the clause does not hold {agent} and {patient} once each")
    require(len({row[part].casefold() for part in CAST}) == len(CAST), "two people have the same name")
    bare = clause.replace("{agent}", "").replace("{patient}", "")
    require(not any(mentions(row[part], bare) for part in CAST), "the clause spells out a name")
    check_language(bare, concept.language)
    return [bare]


def _check_question(row: Fields, concept: Concept) -> list[str]:
    require(words(row["positive"]) != words(row["negative"]), "the two answers are the same")
    lettered = any(row[side].startswith(("(A)", "(B)", "A)", "B)")) for side in ("positive", "negative"))
    require(not lettered, "an answer has a letter of its own")
    require(not concept.word or mentions(concept.word, row["context"]), f"the context lacks {concept.word}")
    for text in (row["context"], row["question"], f"{row['positive']} {row['negative']}"):
        check_language(text, concept.language)
    return [row["context"]]


def _check_association(row: Fields, concept: Concept) -> list[str]:
    word = row["word"]
    require(words(word) and len(word.split()) <= 3 and not set(word) & set(",，、\n"), "it is not one word")
    require(words(word) != words(concept.word or ""), "it is the cue itself")
    check_language(word, concept.language)
    return [word]


def _check_item(row: Fields, concept: Concept) -> list[str]:
    prompt = row["prompt"]
    require(words(row["target"]) != words(row["other"]), "the two continuations are the same")
    require(not concept.word or mentions(concept.word, prompt), f"the prompt lacks {concept.word}")
    for answer in (row["target"], row["other"]):
        require(not mentions(prompt, answer), "a continuation repeats the prompt")
        check_language(prompt + separator(prompt, answer) + answer, concept.language)
    check_language(prompt, concept.language)
    check_language(f"{row['target']} {row['other']}", concept.language)
    return [prompt]
