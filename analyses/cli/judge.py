"""`steer judge`: give rows of text a verdict, and check a judge against the user's own labels."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from analyses.cli.options import (
    JudgeModel,
    JudgeName,
    JudgeUrl,
    Overwrite,
    check_jsonl_output,
    judge_settings,
)
from analyses.cli.output import json_line
from steering.atomic import write_text
from steering.errors import SteeringError
from steering.items import Item

if TYPE_CHECKING:
    from analyses.judges import Judge, Verdict
    from steering.readers.rows import Row, Table

COLUMNS = "It needs text, and target and other (two descriptions, or two names with --judge names)."


def judge(
    file: Annotated[
        Path, typer.Argument(help="Rows of text, target and other; optionally prompt and label.")
    ],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A .jsonl file to write.")] = None,
    judge: JudgeName = None,
    judge_url: JudgeUrl = None,
    judge_model: JudgeModel = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of an Excel workbook.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Judge whether each text shows the target, the other, or neither, and compare with your labels."""
    from analyses.judges import VERDICTS, NameJudge
    from steering.readers.tables import read_rows

    if output is not None:
        check_jsonl_output(output, overwrite)
    chosen = _choose_judge(judge, judge_url, judge_model)
    table = read_rows(file, expect=("text", "target", "other"), sheet=sheet)
    text = table.require("text", hint=COLUMNS)
    texts = [row.optional_text(text) or "" for row in table]
    items, labels = _items(table, names=isinstance(chosen, NameJudge)), _labels(table)

    verdicts = chosen(texts, items)
    if not any(verdicts):
        raise SteeringError(
            f"Every judgement by {chosen.name} failed. Mend the cause above, or change the judge."
        )
    if output is not None:
        lines = (_line(row, verdict, chosen.name) for row, verdict in zip(table, verdicts, strict=True))
        write_text(output, "".join(lines))
    tally = Counter(verdicts)
    counts = ", ".join(f"{tally[verdict]} {verdict}" for verdict in VERDICTS)
    typer.echo(f"Judge: {chosen.name}\n{len(verdicts)} rows: {counts}, {tally[None]} failed.")
    if any(labels):
        from analyses.judges.agreement import describe_agreement

        typer.echo(describe_agreement(labels, verdicts))
    if output is not None:
        typer.echo(f"Wrote {output}.")


def _choose_judge(name: str | None, url: str | None, model: str | None) -> "Judge":
    from analyses.judges import EmbeddingJudge, EndpointJudge, as_judge
    from steering.endpoint import Endpoint

    judge_settings(name, url, model)
    if not model:
        return as_judge(name or "embedding")
    return EndpointJudge(Endpoint(url, model)) if url else EmbeddingJudge(model)


def _items(table: "Table", names: bool) -> list[Item]:
    """Where a file has both kinds of column, target and other are continuations and not descriptions."""
    target, other = (
        (None if names else table.find(f"{side}_description")) or table.require(side, hint=COLUMNS)
        for side in ("target", "other")
    )
    prompt = table.find("prompt")
    items = []
    for row in table:
        first, second = row.text(target), row.text(other)
        if first.strip() == second.strip():
            raise row.error(f"{target} and {other} are the same. Change one of them.")
        asked = row.optional_text(prompt) or ""
        items.append(Item(asked, first, second, target_description=first, other_description=second))
    return items


def _labels(table: "Table") -> "list[Verdict | None]":
    from analyses.judges.base import as_verdict
    from steering.readers.rows import rows_named

    column = table.find("label")
    cells = [row.optional_text(column) for row in table]
    unread = [row.number for row, cell in zip(table, cells, strict=True) if cell and not as_verdict(cell)]
    if unread:
        typer.echo(
            f"Not compared, since {column} is not target, other or unclear: {rows_named(unread)}.", err=True
        )
    return [as_verdict(cell) for cell in cells]


def _line(row: "Row", verdict: "Verdict | None", judged_by: str) -> str:
    # The round trip makes NaN null and dates text, which any JSON reader accepts.
    values = json.loads(json.dumps(row.values, default=str), parse_constant=lambda _: None)
    return json_line(values | {"verdict": verdict, "judge": judged_by})
