"""The embedded judge: which of two descriptions a text lies nearer to, if it is near either."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from analyses.judges.base import Verdict, check_lengths, descriptions
from analyses.judges.echo import without_echo
from analyses.judges.encoder import DEFAULT_MODEL, shared_encoder
from steering.errors import SteeringError
from steering.items import Item

# Fitted for the default model by benchmarks/judge_accuracy.py.
FLOOR = 0.14
MARGIN = 0.01

# Text that says nothing lies near every short description, so these sentences' directions are left out.
VAGUE_SENTENCES = (
    "He said that he would do it later.",
    "She was very happy to see them.",
    "I do not know what it is.",
    "It was a very important thing for everyone.",
    "They looked at it and went away.",
    "This is one of the best of its kind.",
    "There are many different types, which are used in several ways.",
    "What is the answer to this question?",
    "We talked about it for a long time.",
    "It was big, old and beautiful.",
    "The man gave it to his friend.",
    "And then something happened.",
    "It is located in the north of the country.",
    "The name was first used in the last century.",
    "According to the report, the number has increased this year.",
    "People have different opinions on the matter.",
)
_TEXTS_AT_ONCE = 1024


class EmbeddingJudge:
    """Compares a text, less the words of its prompt, with the item's two descriptions. Needs no key.

    The verdict is "unclear" unless the nearer description reaches `floor` and leads by more than `margin`.
    """

    def __init__(self, model: str = DEFAULT_MODEL, *, floor: float = FLOOR, margin: float = MARGIN) -> None:
        if not (0 <= floor <= 1 and 0 <= margin <= 1):
            raise SteeringError(f"The floor ({floor}) and margin ({margin}) are similarities. Use 0 to 1.")
        shown = Path(model).name if Path(model).is_absolute() else model  # reports travel to other people
        self.name = f"embedding {shown} (floor {floor:g}, margin {margin:g})"
        self.floor, self.margin = floor, margin
        self.encoder = shared_encoder(model)

    @property
    def fingerprint(self) -> list[object]:
        return [self.encoder.fingerprint, self.floor, self.margin, VAGUE_SENTENCES]

    def __call__(self, texts: Sequence[str], items: Sequence[Item]) -> list[Verdict | None]:
        return decide(self.similarities(texts, items), self.floor, self.margin).tolist()

    def similarities(self, texts: Sequence[str], items: Sequence[Item]) -> np.ndarray:
        """Shape (text, 2): to the target's description, then the other's. 0 where a text only echoes."""
        check_lengths(texts, items)
        senses = [descriptions(item) for item in items]
        own_words = [self._own_words(text, item) for text, item in zip(texts, items, strict=True)]
        judged = [row for row, words in enumerate(own_words) if words]
        similarities = np.zeros((len(texts), 2))
        for start in range(0, len(judged), _TEXTS_AT_ONCE):
            rows = judged[start : start + _TEXTS_AT_ONCE]
            written = self.encoder([own_words[row] for row in rows])
            written = written - written @ self._vague.T @ self._vague
            for side in (0, 1):
                described = self.encoder([senses[row][side] for row in rows])
                similarities[rows, side] = (written * described).sum(1)
        return similarities

    def _own_words(self, text: str, item: Item) -> str:
        prompt = item.prompt
        if not isinstance(prompt, str):
            prompt = "\n".join(message["content"] for message in prompt if message["role"] != "system")
        return without_echo(text, prompt, self.encoder.segment)

    @cached_property
    def _vague(self) -> np.ndarray:
        """Orthonormal rows that span the vague sentences."""
        return np.linalg.qr(self.encoder(VAGUE_SENTENCES).T).Q.T


def decide(similarities: np.ndarray, floor: float, margin: float) -> np.ndarray:
    """The verdict for each row of `EmbeddingJudge.similarities`."""
    target, other = similarities.T
    clear = (np.maximum(target, other) >= floor) & (abs(target - other) > margin)
    return np.where(clear, np.where(target > other, "target", "other"), "unclear")
