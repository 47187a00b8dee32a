"""Sentence embeddings, from a model that loads on first use and embeds each text once."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from steering.errors import SteeringError

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Encoder:
    """Unit-length embeddings, one row a text. The `capacity` most recently used are kept."""

    def __init__(self, model: str, capacity: int = 20_000) -> None:
        self.model, self.capacity = model, capacity
        self.known: OrderedDict[str, np.ndarray] = OrderedDict()

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(texts) if text not in self.known]:
            rows = self.network.encode(new, normalize_embeddings=True, show_progress_bar=False)
            self.known.update((text, row.copy()) for text, row in zip(new, rows, strict=True))
        for text in texts:
            self.known.move_to_end(text)
        embeddings = np.array([self.known[text] for text in texts])
        while len(self.known) > self.capacity:
            self.known.popitem(last=False)
        return embeddings

    def segment(self, text: str) -> list[str]:
        """Text without spaces, split where the model's tokenizer splits it."""
        tokens = self.network.tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        cuts = sorted({0, len(text), *(start for start, _ in tokens["offset_mapping"])})
        return [text[start:end] for start, end in pairwise(cuts)]

    @cached_property
    def fingerprint(self) -> str:
        """Of the model as loaded, since a folder or a hub id may come to hold another."""
        from steering.checkpoints import weights_digest

        return f"{weights_digest(self.network)} {self.network.max_seq_length} {self.network}"

    @cached_property
    def network(self) -> Any:
        from sentence_transformers import SentenceTransformer

        from steering.checkpoints import offline_if_unreachable

        try:
            with offline_if_unreachable(self.model):
                # On the CPU, it takes no memory from the model being steered.
                return SentenceTransformer(self.model, device="cpu", trust_remote_code=False)
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise SteeringError(
                f"Cannot load the judge's model {self.model} ({cause}). Connect once so that it downloads, "
                "or give a folder that holds it."
            ) from error


@cache
def shared_encoder(model: str) -> Encoder:
    return Encoder(model)
