"""Keeping verdicts, so that a resumed run neither waits nor pays for them again."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from analyses.items import prompt_text
from analyses.judges import EmbeddingJudge, EndpointJudge, Judge, Verdict
from steering.atomic import write_text
from steering.items import Item

BATCH = 512


def judge_once(
    judge: Judge, texts: Sequence[str], items: Sequence[Item], folder: Path | None
) -> list[Verdict | None]:
    """Each distinct text is judged once. A failed judgement is not kept, so a rerun tries it again."""
    keys = [
        _digest(
            [
                text,
                prompt_text(item),
                item.span,
                item.target,
                item.other,
                item.target_description,
                item.other_description,
            ]
        )
        for text, item in zip(texts, items, strict=True)
    ]
    # A user's function may change without its name changing.
    keep = folder is not None and isinstance(judge, EmbeddingJudge | EndpointJudge)
    path = folder / f"verdicts-{_digest(judge.name)}.json" if folder and keep else None
    known: dict[str, Verdict] = json.loads(path.read_text("utf-8")) if path and path.exists() else {}
    fresh = list({key: at for at, key in enumerate(keys) if key not in known}.values())
    for start in range(0, len(fresh), BATCH):
        batch = fresh[start : start + BATCH]
        verdicts = judge([texts[at] for at in batch], [items[at] for at in batch])
        known |= {keys[at]: verdict for at, verdict in zip(batch, verdicts, strict=True) if verdict}
        if path:
            write_text(path, json.dumps(known))
    return [known.get(key) for key in keys]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]
