"""`steer annotate`: a person rates a run's generations blind, by key or in a spreadsheet."""

import getpass
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from analyses.cli.output import counted, say
from steering.atomic import refuse_overwrite
from steering.errors import SteeringError

if TYPE_CHECKING:
    from analyses.ratings.cards import Card, Choice, Scope
    from analyses.ratings.store import RatingStore

CHOICES: "dict[str, Choice]" = {"a": "a", "b": "b", "u": "unclear"}
UNDO, QUIT = "z", "q"


def annotate(
    run: Annotated[Path, typer.Argument(help="A finished run folder.")],
    rater: Annotated[
        str | None, typer.Option(help="Who rates, as the report will say. Else your login name.")
    ] = None,
    kind: Annotated[
        list[str] | None, typer.Option(help="A kind of trial, instead of main and baseline. Repeat for more.")
    ] = None,
    condition: Annotated[
        list[str] | None,
        typer.Option(help="steered, unsteered, random or shuffled, instead of all. Repeat for more."),
    ] = None,
    export: Annotated[
        Path | None, typer.Option(help="Write the unrated texts to an .xlsx or .csv file instead.")
    ] = None,
    filled: Annotated[
        Path | None, typer.Option("--import", help="Store the ratings of a filled-in spreadsheet.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of the workbook to import.")] = None,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Replace the exported file, or ratings that an import changes."),
    ] = False,
) -> None:
    """Rate shuffled generations with the method hidden, one key each. Run again, it resumes."""
    from analyses.ratings.cards import QUESTION, deck, generations, scope_of, within
    from analyses.ratings.sheet import write_sheet
    from analyses.ratings.store import RatingStore
    from analyses.results import load_results

    if filled and (export or kind or condition):
        raise SteeringError("--import takes every rated row. Leave out --export, --kind and --condition.")
    if sheet and not filled:
        raise SteeringError("--sheet names a sheet to import. Add --import, or leave it out.")
    if overwrite and not (filled or export):
        raise SteeringError("--overwrite is for --export and --import. To rate afresh, name another --rater.")
    rater = (rater or "").strip()
    if filled and not rater:
        raise SteeringError(
            f"The report says who rated. Name the person who filled in {filled} with --rater."
        )
    rater = rater or getpass.getuser()

    table, store = generations(load_results(run)), RatingStore(run)
    scope = scope_of(table, kind or (), condition or ())
    if filled:
        _import(filled, sheet, deck(table), store, rater, overwrite)
    elif not (cards := deck(within(table, scope))):
        raise SteeringError("Those trials have no text to rate. Choose another --kind or --condition.")
    elif not (waiting := _unrated(cards, store, rater)):
        store.ask(scope)
        say(f"{rater} has rated all {counted(len(cards), 'text')}.")
    elif export:
        refuse_overwrite(export, overwrite)
        write_sheet(export, waiting)
        store.ask(scope)
        say(f"Wrote {counted(len(waiting), 'text')} that {rater} has not rated to {export}.")
        say(f"{QUESTION} Write A, B or unclear under rating, from the top down.")
        say(f"Then: steer annotate {run} --import {export} --rater NAME")
        return
    else:
        if not sys.stdin.isatty():
            raise SteeringError("Rating by key needs a terminal. Use one, or --export a spreadsheet.")
        say(f"Rating as {rater}. {QUESTION}")
        with suppress(KeyboardInterrupt, EOFError):
            _rate(waiting, len(cards), store, rater, scope)
        left = len(_unrated(cards, store, rater))
        say("")
        say(f"{rater} has rated {len(cards) - left:,} of {counted(len(cards), 'text')}.")
        if left:
            say("Run the same command to go on.")
    say(f"`steer report {run}` puts the ratings in the report.")


def _unrated(cards: Sequence["Card"], store: "RatingStore", rater: str) -> list["Card"]:
    rated = store.verdicts().get(rater, {})
    return [card for card in cards if card.key not in rated]


def _import(
    path: Path, sheet: str | None, cards: Sequence["Card"], store: "RatingStore", rater: str, overwrite: bool
) -> None:
    from analyses.ratings.sheet import read_sheet
    from steering.readers.rows import rows_named

    found = read_sheet(path, cards, sheet)
    store.record(rater, found.verdicts, overwrite=overwrite)
    say(
        f"Stored {counted(len(found.verdicts), 'rating')} by {rater}; {counted(found.blank, 'row')} had none."
    )
    if found.unknown:
        say(f"Left out {rows_named(found.unknown)}: the id was changed, or the run no longer has that text.")


def _rate(waiting: Sequence["Card"], total: int, store: "RatingStore", rater: str, scope: "Scope") -> None:
    place = 0
    while place < len(waiting):
        card = waiting[place]
        _show(card, total - len(waiting) + place + 1, total)
        key = _next_key()
        if key == QUIT:
            return
        if key in CHOICES:
            store.ask(scope)
            store.record(rater, {card: card.verdict(CHOICES[key])})
            say(f"Rated {CHOICES[key].capitalize()}.")
            place += 1
        elif place:
            place -= 1
            store.record(rater, {waiting[place]: None}, overwrite=True)
        else:
            say("Nothing to undo since you started.")


def _show(card: "Card", position: int, total: int) -> None:
    say("")
    say(f"{position:,} of {total:,}")
    texts = (card.prompt, card.text, *card.options)
    for label, text in zip(("prompt", "text", "A", "B"), texts, strict=True):
        for number, line in enumerate(f'"{text}"'.split("\n")):
            say(f"  {'' if number else label:<7} {line}")
    say(f"[a], [b], [u]nclear, [{UNDO}] undo or [{QUIT}]uit")


def _next_key() -> str:
    while True:
        # An arrow key or pasted text arrives as several characters, and is no answer.
        key = typer.getchar().lower() or QUIT  # Nothing at all: the terminal has closed.
        if key in (*CHOICES, UNDO, QUIT):
            return key
