"""Putting the sections in order, and rendering them."""

import base64
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import tomli_w

from analyses.competence import MARKS
from analyses.figures.canvas import as_svg
from analyses.report import wording
from analyses.report.blocks import Block, Blocks, Table
from analyses.report.claims import claim_tables
from analyses.report.differences import difference_blocks
from analyses.report.exports import as_csv, as_latex
from analyses.report.generations import browsable, example_tables
from analyses.report.languages import transfer_blocks
from analyses.report.methods import method_tables
from analyses.report.models import model_blocks
from analyses.report.privacy import without_folders
from analyses.report.probes import probe_blocks
from analyses.report.ratings import rating_table
from analyses.report.settings import curve_blocks, search_blocks
from analyses.report.side_effects import damage_table, specificity_table
from analyses.report.vectors import vector_blocks
from analyses.report.verdicts import DOUBTS, answers, notes, verdict_table
from analyses.results import Results


@dataclass
class Placed:
    block: Block
    file: str
    image: str = ""


def render(runs: Mapping[str, Results], left_out: Sequence[str]) -> tuple[str, dict[str, str]]:
    """The page, and the text of each table and figure by its path beside the page."""
    files: dict[str, str] = {}
    several = len(runs) > 1

    def over_all(build: Callable[[Mapping[str, Results]], Blocks]) -> dict[str, list[Placed]]:
        return {"": [_place(block, "", files) for block in build(runs)]}

    def for_each(*builders: Callable[[Results], Blocks]) -> dict[str, list[Placed]]:
        named = {label if several else "": run for label, run in runs.items()}
        return {
            label: [_place(block, label, files) for build in builders for block in build(run)]
            for label, run in named.items()
        }

    sections = {
        "Models": over_all(model_blocks),
        "Transfer": for_each(transfer_blocks),
        "Search": for_each(search_blocks),
        "Curves": for_each(curve_blocks),
        "Tables": for_each(verdict_table, method_tables, difference_blocks, rating_table),
        "Claims": over_all(claim_tables),
        "Side effects": for_each(damage_table, specificity_table),
        "Vectors": for_each(vector_blocks),
        "Probes": for_each(probe_blocks),
        "Generations": for_each(example_tables),
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("analyses.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"marks": MARKS, "doubts": DOUBTS}
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
    page = environment.get_template("report.html").render(
        runs=[_summary(label, run) for label, run in runs.items()],
        left_out=left_out,
        sections={title: parts for title, parts in sections.items() if any(parts.values())},
        generations=[trial for label, run in runs.items() for trial in browsable(run, label * several)],
        say=wording,
    )
    return page, files


def _place(block: Block, run: str, files: dict[str, str]) -> Placed:
    """Add the block's files, under a name that is safe and still free."""
    folder, suffix = ("tables", "csv") if isinstance(block, Table) else ("figures", "svg")
    name = "-".join(re.findall(r"[^\W_]+", f"{run} {block.name}".lower()))
    stem = base = f"{folder}/{name.encode()[:180].decode(errors='ignore')}"
    copies = 1
    while f"{stem}.{suffix}" in files:
        copies += 1
        stem = f"{base}-{copies}"
    if isinstance(block, Table):
        files |= {f"{stem}.csv": as_csv(block), f"{stem}.tex": as_latex(block)}
        return Placed(block, f"{stem}.csv, .tex")
    svg = files[f"{stem}.svg"] = as_svg(block.figure)
    return Placed(block, f"{stem}.svg", base64.b64encode(svg.encode()).decode())


def _summary(label: str, run: Results) -> dict[str, Any]:
    facts = {
        name: value
        for name, value in run.facts.items()
        if name not in ("notes", "command") and value not in (None, "", {}, [])
    }
    return {
        "label": label,
        "answers": answers(run),
        "notes": notes(run),
        "facts": {name: _fact(value) for name, value in facts.items()},
        "commands": f"{run.facts['command']}\nsteer report {shlex.quote(without_folders(str(run.folder)))}",
        "study": tomli_w.dumps(run.study),
    }


def _fact(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {part}" for name, part in value.items())
    if isinstance(value, bool):
        return "yes" if value else "no"
    return shlex.join(map(str, value)) if isinstance(value, list) else str(value)
