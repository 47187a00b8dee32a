"""The embedded judge: which of two descriptions a text lies nearer to."""

from collections.abc import Sequence

from analyses.judges.base import Verdict, check_lengths, descriptions
from analyses.judges.encoder import DEFAULT_MODEL, shared_encoder
from steering.items import Item


class EmbeddingJudge:
    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.name = f"embedding {model}"
        self.encoder = shared_encoder(model)

    def __call__(self, texts: Sequence[str], items: Sequence[Item]) -> list[Verdict | None]:
        check_lengths(texts, items)
        senses = [descriptions(item) for item in items]
        written = self.encoder(texts)
        target, other = ((written * self.encoder([pair[side] for pair in senses])).sum(-1) for side in (0, 1))
        return [
            "unclear" if max(t, o) < 0.2 or abs(t - o) < 0.03 else "target" if t > o else "other"
            for t, o in zip(target, other, strict=True)
        ]
