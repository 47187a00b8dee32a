import csv
import datetime
import io
import json
import random

import pandas
import pytest

from steering import Pair, SteeringError, read_pairs
from steering.readers import rows
from steering.readers.tables import read_rows

TEXTS = [("NA", "007"), (" a leading space", 'He said "no", twice; then left'), ("两行\n文字", "null")]
PAIRS = [Pair(*texts) for texts in TEXTS]
RECORDS = [{"positive": positive, "negative": negative} for positive, negative in TEXTS]
HEADER = ("positive", "negative")


def table(lines, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(lines)
    return text.getvalue()


CLEAN = table([HEADER, *TEXTS])
SAVED = {
    "clean.csv": CLEAN,
    "capitals.CSV": CLEAN,
    "semicolons.csv": table([HEADER, *TEXTS], ";"),
    "tabs.tsv": table([HEADER, *TEXTS], "\t"),
    "tabs.txt": table([HEADER, *TEXTS], "\t"),
    "declared.csv": "sep=;\n" + table([HEADER, *TEXTS], ";"),
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "header.csv": table([(" Positive", "NEGATIVE "), *TEXTS]),
    "gaps.csv": table([(), HEADER, TEXTS[0], ("", ""), (" ",), *TEXTS[1:], ()]),
    "titled.csv": table([("Rivers, draft 2", ""), ("Saved", "Monday"), HEADER, *TEXTS], ";"),
    "joined.csv": table([HEADER, TEXTS[0], HEADER, *TEXTS[1:]]),
    "indexed.csv": pandas.DataFrame(RECORDS).to_csv(),
    "list.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 2, "pairs": RECORDS}),
    "columns.json": json.dumps(pandas.DataFrame(RECORDS).to_dict("list")),
    "pandas.json": pandas.DataFrame(RECORDS).to_json(),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "data.parquet": pandas.DataFrame(RECORDS).to_parquet(),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_texts_as_typed(saved, name):
    assert read_pairs(saved(SAVED[name], name)) == PAIRS


@pytest.mark.parametrize("source", [TEXTS, PAIRS, RECORDS, pandas.DataFrame(RECORDS)])
def test_rows_in_memory_are_a_source(source):
    assert read_pairs(source) == PAIRS


@pytest.mark.parametrize("seed", range(40))
def test_random_text_survives_any_separator(saved, seed):
    draw = random.Random(seed)
    parts = [",", ";", "\t", "|", '"', " ", "\n", "\u2028", "\\", "NA", "é", "#"]
    texts = [
        tuple("".join(draw.choices(parts, k=4)) + "x" for _ in HEADER) for _ in range(draw.randint(1, 5))
    ]
    path = saved(table([HEADER, *texts], draw.choice(",;\t|")))
    assert read_pairs(path) == [Pair(*pair) for pair in texts]


def test_rows_are_numbered_as_an_editor_shows_them(saved):
    assert [row.number for row in read_rows(saved('Title\na,b\n"1\n1",2\n\n3,4\n'))] == [3, 5]
    assert [row.number for row in read_rows(saved('{"a": 1}\n\n{"a": 2}\n', "a.jsonl"))] == [1, 3]


def test_skipped_rows_are_named(saved, caplog):
    read_pairs(saved("Title\npositive,negative\na,b\npositive,negative\n"))
    assert "skipped row 1, above the header" in caplog.text
    assert "skipped row 4, which repeats the header" in caplog.text


def test_spaces_are_padding_only_under_a_padded_header(saved):
    assert read_pairs(saved('positive, negative\na, "b, c"\n')) == [Pair("a", "b, c")]
    mixed = 'positive, negative\n"a, b"," c"\nd, e\nf,g\n'
    assert read_pairs(saved(mixed)) == [Pair("a, b", " c"), Pair("d", "e"), Pair("f", "g")]
    assert read_pairs(saved("positive,negative\na, b\n")) == [Pair("a", " b")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no rows of data"),
        ("a.csv", "positive,negative\n", "no rows of data"),
        ("a.csv", "positive,negative\na,b\nYes, please,no\n", "row 3: it has 3 cells"),
        ("a.csv", 'positive,negative\na,b\n"c,d\ne,f\n', "row 3: a double quote"),
        ("a.csv", "positive,negative\na,b\nc\n", "row 3: negative is empty"),
        ("a.csv", "positive,negative,Positive\na,b,c\n", "same name"),
        ("a.csv", "positive, negative\na,  b\n", "may belong to the text"),
        ("a.csv", "```csv\npositive,negative\na,b\n```\n", "code fence"),
        ("a.csv", "positive,negative\ncafé,b\n".encode("cp1252"), "line 2: the text is not UTF-8"),
        ("a.csv", "positive,negative\na,b\n".encode("utf-16"), "not UTF-8"),
        ("a.jsonl", '{"positive": "a", "negative": "b"}\n{"positive": }\n', "line 2, column 14"),
        ("a.jsonl", '{"positive": "a", "positive": "b", "negative": "c"}', "positive is given twice"),
        ("a.jsonl", '{"positive": "\\ud83d", "negative": "c"}', "which is not text"),
        ("a.json", '{"positive": ["a", "b"], "negative": ["c"]}', "unequal length"),
        ("a.json", '[["a", "b"]]', "Pass --positive 0 --negative 1"),
        ("a.parquet", "text", "cannot be read as Parquet"),
        ("a.xlsx", "text", "not a workbook"),
        ("a.pdf", "text", "Save it as .csv"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(saved, name, content, message):
    with pytest.raises(SteeringError, match=message):
        read_pairs(saved(content, name))


def test_a_workbook_is_read_from_its_data_sheet(workbook, caplog):
    path = workbook(Notes=[["Read me"]], Data=[["Title"], [], HEADER, *TEXTS, [1984, 2.5, "a note"]])
    assert read_pairs(path) == [*PAIRS, Pair("1984", "2.5")]
    assert "and not Notes" in caplog.text


def test_a_choice_of_sheets_is_left_to_the_user(workbook):
    path = workbook(One=[HEADER, ["a", "b"]], Two=[HEADER, ["c", "d"]])
    with pytest.raises(SteeringError, match="several sheets: One, Two"):
        read_pairs(path)
    assert read_pairs(path, sheet="two") == [Pair("c", "d")]


@pytest.mark.parametrize(
    ("cell", "message"),
    [(datetime.date(2020, 3, 1), "date"), ("#NAME?", "spreadsheet error"), ("=1+1", "formula")],
)
def test_a_cell_that_excel_changed_is_refused_only_where_it_is_read(workbook, cell, message):
    with pytest.raises(SteeringError, match=f"row 3: positive .*{message}"):
        read_pairs(workbook(Data=[HEADER, ["a", "b"], [cell, cell]]))
    assert read_pairs(workbook(Data=[[*HEADER, "note"], ["a", "b", cell]])) == [Pair("a", "b")]


@pytest.mark.parametrize(
    ("limit", "name"),
    [
        ("MAX_ROWS", "clean.csv"),
        ("MAX_ROWS", "data.parquet"),
        ("MAX_BYTES", "list.json"),
        ("MAX_CHARACTERS", "clean.csv"),
    ],
)
def test_a_source_past_a_limit_is_refused(saved, monkeypatch, limit, name):
    monkeypatch.setattr(rows, limit, 2)
    with pytest.raises(SteeringError, match="over the limit"):
        read_pairs(saved(SAVED[name], name))
