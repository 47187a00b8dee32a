"""`steer draft` and `steer translate`: data from a model that the user names, reviewed by the user."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from analyses.cli import sources
from analyses.cli.options import check_jsonl_output
from analyses.cli.output import counted, json_line, say
from steering.atomic import refuse_overwrite, write_text
from steering.errors import SteeringError

if TYPE_CHECKING:
    from steering.drafting.review import Answer, Draft

Url = Annotated[str, typer.Option(help="An OpenAI-compatible URL. Its key goes in FACET_STEERING_API_KEY.")]
Model = Annotated[str, typer.Option(help="The model at --url.")]
NoReview = Annotated[
    bool, typer.Option("--no-review", help="Keep what passes the checks, marked as not reviewed.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the output. Saved drafts and decisions are used again.")
]


def draft(
    target: Annotated[str, typer.Argument(help="What to steer towards, in a phrase.")],
    other: Annotated[str, typer.Argument(help="What to steer away from.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for pairs.jsonl and items.jsonl.")],
    url: Url,
    model: Model,
    method: Annotated[
        list[str] | None,
        typer.Option(help="winograd (the default), hangman, mcq or mcq-balanced. Repeat it for several."),
    ] = None,
    word: Annotated[
        str | None, typer.Option(help="The word that pairs end with and prompts contain. Hangman needs one.")
    ] = None,
    role: Annotated[
        str | None, typer.Option(help="agent or patient: Winograd pairs about who did what to whom.")
    ] = None,
    concept: Annotated[str | None, typer.Option(help="The concept's label; else the folder's name.")] = None,
    language: Annotated[str, typer.Option(help="The language to write in, as an ISO 639-1 code.")] = "en",
    count: Annotated[int, typer.Option(help="Pairs for each method.")] = 24,
    item_count: Annotated[int, typer.Option(help="Items, half dev and half test.")] = 24,
    no_review: NoReview = False,
    overwrite: Overwrite = False,
) -> None:
    """Have a model draft pairs and items for your concept, then keep or drop each. Run again, it resumes."""
    from steering.drafting.draft import draft_concept
    from steering.drafting.styles import Concept
    from steering.endpoint import Endpoint

    if output.is_file() or output.suffix.lower() == ".jsonl":
        raise SteeringError(f"{output} names a file, but a draft has two. Give -o a folder.")
    methods = method or ["winograd"]
    if role is not None and "winograd" not in methods:
        raise SteeringError("--role shapes Winograd pairs only. Leave it out, or add --method winograd.")
    pairs_file, items_file = output / "pairs.jsonl", output / "items.jsonl"
    for path in (pairs_file, items_file):
        refuse_overwrite(path, overwrite)
    with _resumable(output / "drafts") as folder:
        drafted = draft_concept(
            Concept(concept or output.resolve().name, target, other, language, word, role),
            Endpoint(url, model),
            folder,
            methods=methods,
            pairs=count,
            items=item_count,
            reviewer=None if no_review else _ask,
        )
    _write(pairs_file, drafted.pairs, "pair", overwrite)
    _write(items_file, drafted.items, "item", overwrite)


def translate(
    file: Annotated[Path, typer.Argument(help="A file of pairs or items.")],
    language: Annotated[str, typer.Option(help="The language to translate into, as an ISO 639-1 code.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .jsonl file to write.")],
    url: Url,
    model: Model,
    items: Annotated[
        bool, typer.Option("--items", help="Read items, as is done anyway if there is a target column.")
    ] = False,
    sheet: sources.Sheet = None,
    workers: Annotated[int, typer.Option(help="Requests at a time.")] = 8,
    no_review: NoReview = False,
    overwrite: Overwrite = False,
) -> None:
    """Have a model translate pairs or items row by row, then keep or drop each. Run again, it resumes."""
    from steering.drafting.originals import read_originals
    from steering.drafting.translate import translate_rows
    from steering.endpoint import Endpoint

    aligned = output.with_suffix(".source.jsonl")
    for path in (output, aligned):
        if path.resolve() == file.expanduser().resolve():
            raise SteeringError(f"{path} is the file to translate. Give -o another name.")
        check_jsonl_output(path, overwrite)
    endpoint = Endpoint(url, model, workers=workers)
    originals = read_originals(file, items=items, sheet=sheet)
    say(f"Translating {counted(len(originals), 'row')} with {model}.")
    with _resumable(output.with_suffix(".drafts")) as folder:
        done = translate_rows(originals, language, endpoint, folder, reviewer=None if no_review else _ask)
    say(f"Kept {len(done.rows):,} of {counted(len(originals), 'row')}.")
    _write(output, done.rows, "translation", overwrite)
    _write(aligned, done.originals, "matching original", overwrite)


@contextmanager
def _resumable(folder: Path) -> Iterator[Path]:
    from steering.drafting.review import ReviewStopped
    from steering.endpoint import EndpointError

    saved = f"The work so far is in {folder}. Run the same command to go on."
    try:
        yield folder
    except (ReviewStopped, KeyboardInterrupt) as stop:
        # Not 0: a script must not go on to files that were never written.
        say(" ".join(filter(None, ["Stopped.", str(stop), saved])))
        raise typer.Exit(1) from None
    except EndpointError as error:
        if any(folder.glob("replies/*")):
            raise SteeringError(f"{error} {saved}") from error
        raise


def _ask(shown: "Draft", position: int, total: int) -> "Answer":
    answers: tuple[Answer, ...] = ("keep", "drop", "back", "stop")
    say("")
    say(f"{position} of {total}: {shown.kind}")
    width = max(map(len, shown.fields))
    for name, text in shown.fields.items():
        say(f'  {name:<{width}}  "{text}"')
    while True:
        try:
            typed = typer.prompt("[k]eep, [d]rop, [b]ack or [s]top").strip().lower()
        except typer.Abort:  # Ctrl-C, or the end of the input
            return "stop"
        for answer in answers:
            if typed in (answer, answer[0]):
                return answer


def _write(path: Path, records: Sequence[Mapping[str, Any]], noun: str, overwrite: bool) -> None:
    refuse_overwrite(path, overwrite)  # Again: a review can take long enough for a file to appear.
    write_text(path, "".join(map(json_line, records)))
    say(f"Wrote {counted(len(records), noun)} to {path}.")
