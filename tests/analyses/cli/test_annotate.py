import csv
import os
import select
import subprocess
import sys
import time

import openpyxl
import pytest
from typer.testing import CliRunner

from analyses.cli import app
from analyses.ratings import human_summary
from analyses.ratings.cards import deck, generations
from analyses.ratings.store import RatingStore
from tests.analyses.ratings.made_up import made_up_run, outcome

# The river is option B, since its description sorts after the other.
TEXTS = {"=1+1": "B", "007": "a ", '河\x1b[2J, "so"\n[bold]': "Unclear", "": "u", "-_x0041_": "b"}


@pytest.fixture
def run(tmp_path):
    rows = [outcome(i, text, condition=c) for i, text in enumerate(TEXTS) for c in ("steered", "unsteered")]
    return made_up_run(tmp_path / "run", [*rows, outcome(0, "of the curve", trial=2)])


def annotate(run, *arguments):
    return CliRunner().invoke(app, ["annotate", str(run.folder), "--rater", "Ana", *map(str, arguments)])


def stored(run):
    verdicts = RatingStore(run.folder).verdicts().get("Ana", {})
    return {card.text: verdicts[card.key] for card in deck(generations(run)) if card.key in verdicts}


def fill(run, path, ratings, *more):
    keys = {card.text: card.key for card in deck(generations(run))}
    rows = [f"{keys[text]};{rating}" for text, rating in ratings.items()]
    path.write_text("\n".join(["My ratings", "", "ID;Rating", *rows, *more]))
    return path


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_sheet_is_blind_holds_only_text_and_reads_back(run, tmp_path, suffix):
    path = tmp_path / f"sheet{suffix}"
    assert annotate(run, "--export", path).exit_code == 0
    ratings = {card.key: TEXTS.get(card.text) for card in deck(generations(run))}
    if suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file)
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *([*row[:-1], ratings[row[0]]] for row in reversed(rows))])
    else:
        book = openpyxl.load_workbook(path)
        header, *rows = book.active.values
        for cells in book.active.iter_rows(min_row=2):
            assert {cell.data_type for cell in cells[:-1]} == {"s"}
            cells[-1].value = ratings[cells[0].value]
        book.save(path)
    assert len(rows) == len(TEXTS) and {"“=1+1”", "“007”"} <= {row[2] for row in rows}
    assert not any(word in str([header, rows]) for word in ("steered", "hangman", "target"))
    assert annotate(run, "--import", path).exit_code == 0
    assert [stored(run)[text] for text in TEXTS] == ["target", "other", "unclear", "unclear", "target"]
    assert human_summary(run)["success"].tolist() == [0.4, 0.4]


def test_ratings_and_files_are_replaced_only_when_asked(run, tmp_path):
    path = fill(run, tmp_path / "s.csv", {"007": "A"})
    assert [annotate(run, "--import", path).exit_code for _ in range(2)] == [0, 0]
    fill(run, path, {"007": "B", "=1+1": "B"})
    assert "--overwrite" in str(annotate(run, "--import", path).exception)
    assert "--overwrite" in str(annotate(run, "--export", path).exception)
    assert stored(run) == {"007": "other"}
    annotate(run, "--import", path, "--overwrite")
    annotate(run, "--import", fill(run, path, {"007": "", "": "u"}), "--overwrite")
    assert stored(run) == {"007": "target", "=1+1": "target", "": "unclear"}
    assert "Wrote 2 texts" in annotate(run, "--export", path, "--overwrite").stdout


def test_a_bad_sheet_names_its_row_and_stores_nothing(run, tmp_path):
    path = tmp_path / "s.csv"
    assert "row 5" in str(annotate(run, "--import", fill(run, path, {"": "a", "007": "1"})).exception)
    twice = fill(run, path, {"007": "a"}).read_text().splitlines()[-1][:-1] + "b"
    assert "differently" in str(annotate(run, "--import", fill(run, path, {"007": "a"}, twice)).exception)
    assert "No rated text" in str(annotate(run, "--import", fill(run, path, {}, "t0;a")).exception)
    assert not stored(run)
    assert "Left out row 5" in annotate(run, "--import", fill(run, path, {"": "a"}, "t0;a")).stdout


def test_other_trials_are_summarised_once_asked_for(run, tmp_path):
    assert "Wrote 1 text " in annotate(run, "--kind", "layer", "--export", tmp_path / "s.csv").stdout
    annotate(run, "--import", fill(run, tmp_path / "s.csv", {"of the curve": "b"}))
    assert human_summary(run)["trial"].tolist() == [2]


def test_what_cannot_be_rated_says_why(run, tmp_path):
    assert "Choose from: main, layer" in str(annotate(run, "--kind", "mian").exception)
    assert "--export" in str(annotate(run).exception)
    assert "preference" in str(annotate(made_up_run(tmp_path / "p", [outcome(0, None, None)])).exception)


class Terminal:
    """The command in a pseudo-terminal."""

    def __init__(self, run):
        self.termios = pytest.importorskip("termios")
        self.end, child = os.openpty()
        command = [sys.executable, "-c", "from analyses.cli import main; main()", "annotate", run.folder]
        self.process = subprocess.Popen([*command, "--rater", "Ana"], stdin=child, stdout=child, stderr=child)
        self.child, self.shown = child, b""

    def read_until(self, text):
        start = len(self.shown)
        while text not in self.shown[start:]:
            assert select.select([self.end], [], [], 60)[0], self.shown
            self.shown += os.read(self.end, 4096)

    def press(self, key, then):
        # Keys typed before the command listens are dropped.
        while self.termios.tcgetattr(self.child)[3] & self.termios.ICANON and self.process.poll() is None:
            time.sleep(0.005)
        os.write(self.end, key)
        self.read_until(then)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.end)
        os.close(self.child)


def test_keys_rate_undo_survive_a_kill_and_resume(run):
    with Terminal(run) as first:
        first.read_until(b"1 of 5")
        first.press(b"a", b"2 of 5")
        first.press(b"a", b"3 of 5")
        first.press(b"z", b"2 of 5")
        assert len(stored(run)) == 1
        first.press(b"B", b"3 of 5")
    with Terminal(run) as second:
        second.read_until(b"3 of 5")
        second.press(b"u", b"4 of 5")
        second.press(b"u", b"5 of 5")
        second.press(b"\x03", b"rated 4 of 5 texts")
        assert second.process.wait() == 0
    assert list(stored(run).values()) == ["other", "target", "unclear", "unclear"]
    shown = first.shown + second.shown
    assert rb"\x1b[2J" in shown and b"[bold]" in shown
    assert not any(word in shown for word in (b"\x1b", b"steered", b"hangman", b"target"))
