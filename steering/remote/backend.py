"""The backend of a model that runs on NDIF."""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from steering.calls import Call, Result
from steering.checkpoints import hub_failures
from steering.remote.checks import check_versions, find_model
from steering.remote.flight import Flight
from steering.remote.ledger import Ledger, add_up
from steering.remote.limits import Limits
from steering.remote.server import Server


class RemoteBackend:
    """Holds no weights, and contacts the server only when work arrives."""

    # A job that times out is split between its calls, so one call must fit a slow server's time limit.
    call_tokens = 8192
    # Counted in float32. A replica has about 15% of its weights' size to spare: 2 GB for an 8B model.
    cache_bytes = 2 * 2**30

    def __init__(self, name: str, revision: str | None, tokenizer: Any, host: str | None) -> None:
        self._name, self._revision, self._tokenizer = name, revision, tokenizer
        self.server, self.limits = Server(host), Limits()
        self._ledgers: dict[Path | None, Ledger] = {None: Ledger(None)}

    @cached_property
    def nnsight(self) -> Any:
        """A model without weights, once the server has passed the checks."""
        from nnsight import TransformersModel
        from nnsight.modeling.huggingface import _ID_CACHE

        self.server.check_key()
        check_versions(self.server)
        served = find_model(self.server, self._name, self._revision)
        _ID_CACHE[self._name] = served.name  # or nnsight would ask the Hub how the name is spelled
        with hub_failures(self._name):
            return TransformersModel(
                self._name,
                revision=served.revision,
                task="text-generation",
                tokenizer=copy.deepcopy(self._tokenizer),
            )

    @property
    def usage(self) -> dict[str, int]:
        """The jobs, bytes_sent and bytes_received, with earlier clients' share of any folder in use."""
        return add_up([job for ledger in self._ledgers.values() for job in ledger.jobs])

    def context(self) -> str:
        return f"{self.server.host} {self._name} {self._revision}"

    def run(
        self, calls: Sequence[Call], folder: Path | None, report: Callable[[str], None]
    ) -> Iterator[tuple[int, Result]]:
        if folder is None:
            ledger = self._ledgers[None]
            for job in ledger.jobs:  # without a folder, asking twice means running twice, as it does locally
                job.calls = []
        else:
            ledger = self._ledgers[folder.resolve()] = Ledger(folder)
        if calls:
            flight = Flight(self.server, self.nnsight, self.limits, ledger, calls, self.context())
            yield from flight.results(report)
