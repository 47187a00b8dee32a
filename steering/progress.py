"""The state of long work, kept now and then so that an interrupted run takes it up."""

import time
from collections.abc import Callable
from pathlib import Path

from steering.calls import Result, store_result, stored_result

SECONDS_BETWEEN_SAVES = 15


class Progress:
    """Kept beside `result`, the file that the finished work will be."""

    def __init__(self, result: Path) -> None:
        self._path, self._saved_at = result.with_suffix(".progress"), time.monotonic()

    def restore(self) -> Result | None:
        """Call this as the work starts."""
        self._saved_at = time.monotonic()
        return stored_result(self._path)

    def keep(self, state: Callable[[], Result]) -> None:
        if time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES:
            store_result(self._path, state())
            self._saved_at = time.monotonic()

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
