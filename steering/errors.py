"""The one exception that users are meant to see."""


class SteeringError(ValueError):
    """An expected failure. The message is one line that names the cause and the way out."""


def one_line(error: BaseException) -> str:
    """Another library's error, to quote in a message."""
    return " ".join(str(error).split())[:300] or type(error).__name__
