"""The one exception that users are meant to see."""


class SteeringError(ValueError):
    """An expected failure. The message is one line that names the cause and the way out."""
