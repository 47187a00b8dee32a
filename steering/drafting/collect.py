"""Asks a model for rows of one style until enough of them pass the checks."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from steering.drafting.checks import Rejected, copies, require
from steering.drafting.replies import Fields, parse_rows, read_fields
from steering.drafting.store import Store
from steering.drafting.styles import Concept, Style
from steering.endpoint import Endpoint, EndpointError, UnusableEndpointError

BATCH = 12
PATIENCE = 4
"""Requests in a row that may bring nothing new."""
SHOWN = 40
TEMPERATURE = 0.9


@dataclass
class Collection:
    """The rows that passed, and how often each check failed."""

    style: Style
    concept: Concept
    wanted: int
    held_apart: Callable[[Fields, list[str]], None]
    """Rejects a row, given with its texts, that overlaps the rows of another style."""
    rows: list[Fields] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)

    def fill(self, endpoint: Endpoint, store: Store) -> None:
        """Saved replies come first, so a second run pays only for what is still missing."""
        topic = [self.concept.target, self.concept.other, self.concept.language, self.style.request]
        for reply in store.replies(endpoint, topic):
            self._take(reply)
        batch, fruitless = BATCH, 0
        while (had := len(self.rows)) < self.wanted and fruitless < PATIENCE:
            try:
                self._take(store.ask(endpoint, topic, self._prompt(batch), TEMPERATURE))
            except EndpointError as error:
                if isinstance(error, UnusableEndpointError) or fruitless == PATIENCE - 1:
                    raise
                self.rejected[f"a request failed: {error}"] += 1
                batch = max(1, batch // 2)  # A reply that was cut off may fit when it is shorter.
            fruitless = 0 if len(self.rows) > had else fruitless + 1

    def _take(self, reply: str) -> None:
        try:
            rows = parse_rows(reply)
        except Rejected as reason:
            self.rejected[str(reason)] += 1
            return
        for found in rows:
            if len(self.rows) == self.wanted:
                return
            try:
                row = read_fields(found, self.style.fields)
                texts = self.style.check(row, self.concept)
                require(not any(copies(text, self.texts) for text in texts), "it repeats an earlier draft")
                self.held_apart(row, texts)
            except Rejected as reason:
                self.rejected[str(reason)] += 1
            else:
                self.rows.append(row)
                self.texts += texts

    def _prompt(self, batch: int) -> str:
        shape = json.dumps([dict.fromkeys(self.style.fields, "...")])
        lines = [
            "You write data for a study of how language models represent a concept.",
            f"The target: {self.concept.target}",
            f"The other: {self.concept.other}",
            f"Write {batch} {self.style.request}",
            f"Write natural, varied text in the language with the ISO 639-1 code {self.concept.language}.",
            f"Reply with a JSON list alone, shaped as {shape}",
        ]
        if self.texts:
            lines.append(f"Write nothing like these: {json.dumps(self.texts[-SHOWN:], ensure_ascii=False)}")
        if faults := [reason for reason in self.rejected if not reason.startswith("a request failed")]:
            lines.append(f"Earlier rows were refused because: {'; '.join(faults)}.")
        return "\n".join(lines)
