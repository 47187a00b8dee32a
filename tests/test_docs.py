"""The manual's code runs, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from analyses import load_results
from analyses.cli import app

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", ["README.md", "docs/your-concept.md", "docs/reference.md"])
def test_a_pages_python_runs(page, checkout):
    # nnsight reads a trace's source, so the code has to be in a file.
    (checkout / "page.py").write_text("\n".join(blocks(page, "python")))
    assert runpy.run_path(str(checkout / "page.py"))["model"].dtypes_used


def test_the_tutorials_commands_lead_to_a_report(checkout):
    for line in "".join(blocks("docs/your-concept.md", "console")).splitlines():
        result = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
    trial = load_results(checkout / "runs" / "river").trials.iloc[0]
    assert trial["margin_change_low"] > 0


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
