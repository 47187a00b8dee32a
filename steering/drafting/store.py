"""Replies and decisions, saved one by one, so that stopping loses nothing that was paid for."""

import json
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from steering.atomic import write_text
from steering.digests import digest
from steering.endpoint import Endpoint


@dataclass(frozen=True)
class Store:
    """A folder whose files are named by what was asked, so a changed request never gets an old answer."""

    folder: Path

    def replies(self, endpoint: Endpoint, topic: object) -> list[str]:
        """What this model has already answered on `topic`, oldest first."""
        paths = (self._reply_path(endpoint, topic, turn) for turn in count())
        return [path.read_text(encoding="utf-8") for path in takewhile(Path.exists, paths)]

    def ask(self, endpoint: Endpoint, topic: object, prompt: str, temperature: float) -> str:
        """One more reply on `topic`, which is on disk before it is returned."""
        path = self._reply_path(endpoint, topic, len(self.replies(endpoint, topic)))
        path.parent.mkdir(parents=True, exist_ok=True)  # A folder that cannot be written fails before paying.
        # Half a character becomes its JSON escape, which the checks refuse, and not a failure to save.
        reply = endpoint.complete(prompt, temperature=temperature).encode(errors="backslashreplace").decode()
        write_text(path, reply)
        return reply

    def decision(self, draft: object) -> bool | None:
        """Whether the user kept this draft, or None if they have not seen it."""
        return next((keep for keep in (False, True) if self._decision_path(draft, keep).exists()), None)

    def decide(self, draft: object, keep: bool | None) -> None:
        """Record a decision, or with None forget it."""
        for choice in (False, True):
            self._decision_path(draft, choice).unlink(missing_ok=True)
        if keep is not None:
            write_text(self._decision_path(draft, keep), json.dumps(draft, ensure_ascii=False))

    def _reply_path(self, endpoint: Endpoint, topic: object, turn: int) -> Path:
        return self.folder / "replies" / f"{digest([endpoint.model, topic])}-{turn}.txt"

    def _decision_path(self, draft: object, keep: bool) -> Path:
        return self.folder / ("kept" if keep else "dropped") / f"{digest(draft)}.json"
