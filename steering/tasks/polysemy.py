"""The word-sense problem: steering pushes an ambiguous noun toward its less usual sense."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from steering.errors import SteeringError
from steering.items import Item
from steering.pairs import Pair
from steering.tasks import contrasts, material
from steering.tasks.material import Material, Phrase, check_choice

ITEM_SPLITS = ("dev", "test")

Prompts = Annotated[list[tuple[Phrase, Phrase, Phrase]], Field(min_length=1)]


class Sense(Material):
    label: Phrase
    description: Phrase
    associations: Annotated[list[Phrase], Field(min_length=contrasts.DIAGNOSTIC_WORDS)]


class Noun(Material):
    """The file polysemy/<language>/<noun>.toml."""

    word: Phrase
    kind: Literal["homonym", "state"]
    shared: Annotated[list[Phrase], Field(min_length=contrasts.SHARED_WORDS)]
    winograd: Annotated[list[tuple[Phrase, Phrase]], Field(min_length=2)]
    dev: Prompts
    test: Prompts
    target: Sense
    other: Sense

    def as_written(self, prompt: str) -> str | None:
        """The word as the prompt spells it: it takes a capital at the start of a sentence."""
        if self.word in prompt:
            return self.word
        found = re.search(re.escape(self.word), prompt, re.IGNORECASE)
        return found[0] if found else None

    @model_validator(mode="after")
    def _sentences_fit_their_use(self) -> Self:
        contexts = [context for pair in self.winograd for context in pair]
        for context in contexts:
            if not context.endswith(self.word):
                raise ValueError(f"{context!r} must end with {self.word!r}, where the vector is read")
        for prompt, target, other in self.dev + self.test:
            if not self.as_written(prompt):
                raise ValueError(f"the prompt {prompt!r} must contain {self.word!r}")
            if target == other:
                raise ValueError(f"the prompt {prompt!r} has the same continuation twice")
        held_out = [prompt for prompt, _, _ in self.dev + self.test]
        for prompt in held_out:
            if prompt in contexts or held_out.count(prompt) > 1:
                raise ValueError(f"the prompt {prompt!r} occurs twice, so it is not held out")
        if len(set(self.winograd)) < len(self.winograd) or any(a == b for a, b in self.winograd):
            raise ValueError("winograd repeats a pair, or has one with the same text on both sides")
        return self


def languages() -> list[str]:
    return sorted({path.parent.name for path in material.files("polysemy/*/*.toml")})


def nouns(language: str = "en") -> list[str]:
    """The nouns of a language, by their file names, which are the same in every language."""
    check_choice("word-sense language", language, languages())
    return sorted({path.stem for path in material.files(f"polysemy/{language}/*.toml")})


def load(noun: str, language: str = "en") -> Noun:
    check_choice("word-sense language", language, languages())
    path = material.find(f"polysemy/{language}", noun, f"{language} noun")
    data = material.read(path, Noun)
    if contrasts.wording(language).space:
        for prompt, *continuations in data.dev + data.test:
            for continuation in continuations:
                if prompt[-1].isalnum() and continuation[0].isalnum():
                    raise SteeringError(
                        f"{path}: {continuation!r} runs into its prompt. Start it with a space."
                    )
    return data


def pairs(method: str, noun: str, *, language: str = "en", seed: int = 0) -> list[Pair]:
    """Training pairs that point to the noun's target sense. Every method gets as many as Winograd has."""
    check_choice("method", method, contrasts.METHODS)
    data = load(noun, language)
    if method == "winograd":
        return [Pair(target, other, span=data.word) for target, other in data.winograd]
    if method == "hangman":
        return contrasts.hangman(
            [data.word] * len(data.winograd),
            positive=data.target.associations,
            negative=data.other.associations,
            shared=data.shared,
            language=language,
            seed=f"{seed} {noun}",
        )
    words = contrasts.wording(language)
    question = words.sense_question.format(word=data.word)
    questions = [
        contrasts.Question(context + words.sentence_end, question, data.target.label, data.other.label)
        for context, _ in data.winograd
    ]
    return contrasts.multiple_choice(questions, balanced=method == "mcq-balanced", language=language)


def items(noun: str, *, language: str = "en", split: str = "test") -> list[Item]:
    """Held-out prompts that lean to the noun's other sense."""
    check_choice("word-sense item split", split, ITEM_SPLITS)
    data = load(noun, language)
    return [
        Item(
            prompt=prompt,
            target=target,
            other=other,
            span=data.as_written(prompt),
            language=language,
            group=noun,
            split=split,
            concept=noun,
            target_description=data.target.description,
            other_description=data.other.description,
        )
        for prompt, target, other in (data.dev if split == "dev" else data.test)
    ]
