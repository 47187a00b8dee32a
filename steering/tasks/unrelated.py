"""Everyday sentences that touch no built-in concept, for measuring side effects."""

from steering.errors import SteeringError
from steering.tasks.material import files


def unrelated_texts(language: str) -> list[str]:
    """The lines of `unrelated/<language>.txt`, or the English ones for a language that has no such file.

    The shipped files are model-written, and translate each other line by line.
    """
    found = {path.stem: path for path in reversed(files("unrelated/*.txt"))}
    path = found.get(language, found["en"])
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        raise SteeringError(f"{path} cannot be read as UTF-8 text: {error}. Correct the file.") from error
    texts = [line.strip() for line in lines if line.strip()]
    if not texts:
        raise SteeringError(f"{path} is empty. Write one sentence a line, or remove the file.")
    return texts
