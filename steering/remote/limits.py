"""How large jobs are, and how long anything is waited for."""

from dataclasses import dataclass, field

from steering.calls import Call

FIRST_PACK_TOKENS = 1024
# A decoding step reads all the weights, which takes a GPU about as long as this many tokens of a full pack.
TOKENS_PER_STEP = 256


@dataclass
class Limits:
    """Times are in seconds. `job_tokens` and `pack_tokens` shrink when the server shows that they must."""

    job_tokens: float = 131_072
    pack_tokens: dict[str, int] = field(default_factory=dict)
    """By function, for those that have run out of memory."""
    jobs_in_flight: int = 3
    attempts: int = 5
    """Submissions of a call whose job was evicted or lost."""
    first_pause: float = 0.1
    longest_pause: float = 10
    first_backoff: float = 5
    outage: float = 600
    """Without an answer from the server."""
    unknown: float = 60
    """From submission until a job that the server does not know counts as lost."""
    silence: float = 5400
    """Without a change in any job's state."""
    silence_after_outage: float = 600
    """A restart empties the server's queue, yet its jobs keep their last state for ever."""


def cost(call: Call) -> float:
    return max(1, call.tokens + TOKENS_PER_STEP * call.steps)
