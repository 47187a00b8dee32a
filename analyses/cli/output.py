"""Lines that commands print or write."""

import errno
import json
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

CONTROL_CHARACTER = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def json_line(record: Mapping[str, Any]) -> str:
    # Some programs break lines at these three too, which json leaves as they are.
    line = json.dumps(record, ensure_ascii=False)
    return re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line) + "\n"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def printable(line: str) -> str:
    """One line, in which a file's or a model's text cannot act on the terminal."""
    line = CONTROL_CHARACTER.sub(lambda found: ascii(found[0])[1:-1], line)
    encoding = sys.stdout.encoding or "utf-8"
    return line.encode(encoding, "backslashreplace").decode(encoding)


def say(line: str) -> None:
    typer.echo(printable(line))


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    """Say how to go on after Ctrl-C or a full disk."""
    try:
        yield
    except KeyboardInterrupt:
        say(f"Stopped. Finished work is kept in {folder}: run the same command to resume.")
        raise typer.Exit(130) from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            error.add_note("Finished work is kept: make room, and run the same command to resume.")
        raise
