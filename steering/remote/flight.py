"""Seeing a list of calls through: a few full jobs at a time, each stored as it is submitted."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from steering.calls import Call, Result
from steering.errors import SteeringError
from steering.remote.failures import cause, classify
from steering.remote.ledger import Job, Ledger
from steering.remote.limits import FIRST_PACK_TOKENS, Limits, cost
from steering.remote.payload import pack_job, unpack_results
from steering.remote.server import OutageError, Server


@dataclass(eq=False)
class Flying:
    job: Job
    places: dict[int, int]
    """For each call that is wanted from the job, its place among the job's results."""
    state: str = "submitted"
    changed: float = field(default_factory=time.monotonic)
    saw_outage: bool = False


class Flight:
    def __init__(
        self, server: Server, model: Any, limits: Limits, ledger: Ledger, calls: Sequence[Call], context: str
    ) -> None:
        self.server, self.model, self.limits, self.ledger, self.calls = server, model, limits, ledger, calls
        self.keys = [call.key(context) for call in calls]
        self.flying = list(_earlier_jobs(ledger, self.keys))
        taken = {index for flying in self.flying for index in flying.places}
        self.waiting = deque(index for index in range(len(calls)) if index not in taken)
        self.setbacks: Counter[int] = Counter()
        self.last_news = self.next_submission = time.monotonic()

    def results(self, report: Callable[[str], None]) -> Iterator[tuple[int, Result]]:
        answered = time.monotonic()
        while True:
            try:
                for flying in list(self.flying):
                    yield from self._poll(flying)
                self._submit()
            except OutageError as error:
                self._note_outage(error, time.monotonic() - answered)
                report("NDIF is not answering; trying again")
            else:
                if not self.waiting and not self.flying:
                    return
                answered = time.monotonic()
                self._check_silence()
                states = Counter(flying.state for flying in self.flying)
                report("NDIF: " + (", ".join(f"{n} {state}" for state, n in states.items()) or "backing off"))
            # A pause in proportion to the wait so far backs off exponentially.
            quiet = time.monotonic() - self.last_news
            time.sleep(min(max(quiet / 4, self.limits.first_pause), self.limits.longest_pause))

    def _submit(self) -> None:
        limits = self.limits
        while (
            self.waiting
            and len(self.flying) < limits.jobs_in_flight
            and time.monotonic() >= self.next_submission
        ):
            indices: list[int] = []
            total = 0.0
            for index in self.waiting:
                if indices and total + cost(self.calls[index]) > limits.job_tokens:
                    break
                indices.append(index)
                total += cost(self.calls[index])
            calls = [self.calls[index] for index in indices]
            pack = min(limits.pack_tokens.get(call.function.__name__, FIRST_PACK_TOKENS) for call in calls)
            envelope, payload = pack_job(self.model, calls, pack)
            job = Job(
                id=self.server.submit(envelope, payload),
                calls=[self.keys[index] for index in indices],
                cost=total,
                pack_tokens=pack,
                bytes_sent=len(payload),
            )
            self.ledger.jobs.append(job)
            self.ledger.save()
            self.flying.append(Flying(job, {self.waiting.popleft(): place for place in range(len(calls))}))
            self.last_news = time.monotonic()

    def _poll(self, flying: Flying) -> Iterator[tuple[int, Result]]:
        answer, now = self.server.job_state(flying.job.id), time.monotonic()
        if answer is None:
            if time.time() - flying.job.submitted > self.limits.unknown:
                self._retry(flying, "it does not know the job")
        elif answer["status"] == "COMPLETED":
            yield from self._collect(flying, answer["data"])
        elif answer["status"] == "ERROR":
            self._recover(flying, answer["description"])
        elif (state := self._state(answer)) != flying.state:
            flying.state, flying.changed, flying.saw_outage, self.last_news = state, now, False, now
        elif flying.saw_outage and now - flying.changed > self.limits.silence_after_outage:
            self._retry(flying, "the job has not moved since an outage")

    def _state(self, answer: dict[str, Any]) -> str:
        state = self.server.quote(answer["status"]).lower().replace("log", "running")
        position = "".join(filter(str.isdigit, answer["description"])) if state == "queued" else ""
        return f"queued at position {position}" if position else state

    def _collect(self, flying: Flying, link: str) -> Iterator[tuple[int, Result]]:
        content = self.server.download(link)
        if content is None:
            self._retry(flying, "the job's result has expired")
            return
        flying.job.bytes_received += len(content)
        try:
            results = unpack_results(content, len(flying.job.calls))
        except SteeringError:
            self._give_up(flying)
            raise
        # The job stays in the ledger, since the client may die before it has stored every result.
        self.ledger.save()
        self.flying.remove(flying)
        self.last_news = time.monotonic()
        for index, place in flying.places.items():
            yield index, results[place]

    def _recover(self, flying: Flying, description: str) -> None:
        job, kind, words = flying.job, classify(description), self.server.quote(cause(description))
        if kind == "passing":
            self._retry(flying, words)
            return
        divisible, calls = len(job.calls) > 1, [self.calls[index] for index in flying.places]
        self._give_up(flying)
        if kind == "timeout" and divisible:
            self.limits.job_tokens = min(self.limits.job_tokens, job.cost / 2)
        elif kind == "memory" and (pack := _smaller_pack(calls, job.pack_tokens)):
            for name in {call.function.__name__ for call in calls}:
                self.limits.pack_tokens[name] = min(self.limits.pack_tokens.get(name, pack), pack)
        else:
            way_out = {
                "timeout": "It was already a single call: lower model.backend.call_tokens or max_new_tokens.",
                "memory": "Its pack cannot shrink further: use shorter texts.",
                "deployment": "Use a model that `steer doctor --model NAME` reports as running.",
                "code": "Sending it again would not help: compare versions with `steer doctor --remote`.",
            }
            raise SteeringError(f"A job failed on {self.server.host}: {words}. {way_out[kind]}")

    def _retry(self, flying: Flying, reason: str) -> None:
        self._give_up(flying)
        self.setbacks.update(flying.places.keys())
        setbacks = max(self.setbacks[index] for index in flying.places)
        if setbacks >= self.limits.attempts:
            raise SteeringError(
                f"A job failed {setbacks} times on {self.server.host}: {reason}. Run the same command later."
            )
        self.next_submission = time.monotonic() + self.limits.first_backoff * 2 ** (setbacks - 1)

    def _give_up(self, flying: Flying) -> None:
        flying.job.calls = []
        self.ledger.save()
        self.flying.remove(flying)
        self.waiting.extendleft(reversed(flying.places))
        self.last_news = time.monotonic()

    def _note_outage(self, error: OutageError, seconds: float) -> None:
        if seconds > self.limits.outage:
            raise OutageError(f"{error} A run folder resumes where it stopped.") from None
        for flying in self.flying:
            flying.saw_outage, flying.changed = True, time.monotonic()

    def _check_silence(self) -> None:
        if time.monotonic() - self.last_news > self.limits.silence:
            for flying in list(self.flying):
                self._give_up(flying)
            raise SteeringError(
                f"No job has moved on {self.server.host} for {self.limits.silence / 60:.0f} minutes. "
                "Run the same command later, to submit the unfinished ones again."
            )


def _earlier_jobs(ledger: Ledger, keys: Sequence[str]) -> Iterator[Flying]:
    """Jobs that hold any of these calls, whatever else they were grouped with."""
    newest = {key: (job, place) for job in ledger.jobs for place, key in enumerate(job.calls)}
    places: dict[str, dict[int, int]] = {}
    for index, key in enumerate(keys):
        if key in newest:
            job, place = newest[key]
            places.setdefault(job.id, {})[index] = place
    return (Flying(job, places[job.id]) for job in ledger.jobs if job.id in places)


def _smaller_pack(calls: Sequence[Call], pack_tokens: int) -> int:
    """Half of what was used, or 0 if nothing is smaller. In generation, two pack tokens make one row."""
    if all(call.steps for call in calls):
        rows = min(pack_tokens // 2, max(len(call.arguments["rows"]) for call in calls))
        return rows // 2 * 2
    return pack_tokens // 2
