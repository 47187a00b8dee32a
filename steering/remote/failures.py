"""Reading why a job failed. The server sends only text."""

from typing import Literal

Failure = Literal["memory", "timeout", "passing", "deployment", "code"]

# In order: the first kind with a matching phrase decides.
PHRASES: dict[Failure, tuple[str, ...]] = {
    "deployment": ("could not deploy this model", "hotswapping"),
    "code": ("modulenotfounderror", "no module named"),  # whose text asks, in vain, to send it again
    "memory": ("out of memory", "memoryerror", "allocate memory"),
    "timeout": ("exceeded the execution timeout",),
    "passing": ("evicted", "preempted", "try again later", "waiting for the runner socket"),
}


def classify(description: str) -> Failure:
    text = description.casefold()
    return next((kind for kind, phrases in PHRASES.items() if any(p in text for p in phrases)), "code")


def cause(description: str) -> str:
    """A traceback's exception without its frames; any other text whole."""
    lines = description.strip().splitlines()
    frames = [index for index, line in enumerate(lines) if line.startswith("  File ")]
    return " ".join(line for line in lines[max(frames, default=0) :] if not line.startswith(" "))
