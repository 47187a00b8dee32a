"""The record of submitted jobs, from which a later client collects them."""

import time
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from steering.atomic import write_text
from steering.errors import SteeringError


class Job(BaseModel):
    id: str
    calls: list[str]
    """The keys of its calls, in the order of its results. Emptied once nothing can be collected."""
    cost: float
    pack_tokens: int
    bytes_sent: int
    bytes_received: int = 0
    submitted: float = Field(default_factory=time.time)


JOBS = TypeAdapter(list[Job])


class Ledger:
    """The jobs in `folder`/jobs.json, or only in memory without a folder."""

    def __init__(self, folder: Path | None) -> None:
        self._path = folder and folder / "jobs.json"
        self.jobs: list[Job] = []
        if self._path and self._path.exists():
            try:
                self.jobs = JOBS.validate_json(self._path.read_bytes())
            except ValidationError:
                raise SteeringError(
                    f"{self._path} is damaged. Delete it, and unfinished jobs will be submitted again."
                ) from None

    def save(self) -> None:
        if self._path:
            write_text(self._path, JOBS.dump_json(self.jobs).decode())


def add_up(jobs: list[Job]) -> dict[str, int]:
    """Failed jobs count too."""
    return {
        "jobs": len(jobs),
        "bytes_sent": sum(job.bytes_sent for job in jobs),
        "bytes_received": sum(job.bytes_received for job in jobs),
    }
