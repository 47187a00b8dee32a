import csv
import json
import random

import pytest

from steering import Pair, SteeringError, read_pairs


def turn(role, content):
    return {"role": role, "content": content}


ASKED, YES, NO = turn("user", "Ready?"), turn("assistant", "Yes"), turn("assistant", "No")


@pytest.mark.parametrize(
    ("prompt", "answer", "whole"),
    [
        ("Ready?", "Yes", "Ready? Yes"),
        ("Ready?", " Yes", "Ready? Yes"),
        ("Ready?\n", "Yes", "Ready?\nYes"),
        ("She paused", ", then left", "She paused, then left"),
        ("Pick.\n (A) tea\n (B) milk", "(A)", "Pick.\n (A) tea\n (B) milk\n(A)"),
        ("Pick.\n (A) tea\nAnswer:", "(A)", "Pick.\n (A) tea\nAnswer: (A)"),
        ("Q: Is it wet?\nA: I think", "so", "Q: Is it wet?\nA: I think so"),
        ("他走到", "河边", "他走到河边"),
    ],
)
def test_an_answer_follows_its_prompt_as_a_writer_would_put_it(prompt, answer, whole):
    [pair] = read_pairs([{"Question": prompt, "Matching": answer, "Not Matching": "x"}])
    assert (pair.positive, pair.lead) == (whole, prompt)


def test_a_prompt_is_not_doubled_where_every_answer_repeats_it():
    whole = {"prompt": "A", "chosen": "A cat", "rejected": "A dog"}
    assert read_pairs([whole]) == [Pair("A cat", "A dog", lead="A")]
    assert read_pairs([whole, {"prompt": "B", "chosen": "c", "rejected": "d"}])[0].positive == "A A cat"
    assert read_pairs([whole], prompt="") == [Pair("A cat", "A dog")]


@pytest.mark.parametrize(
    "record",
    [
        {"chosen": [ASKED, YES], "rejected": [ASKED, NO]},
        {"prompt": "Ready?", "chosen": [ASKED, YES], "rejected": [ASKED, NO]},
        {"prompt": "Ready?", "chosen": [YES], "rejected": [NO]},
        {"messages": [ASKED], "chosen": "Yes", "rejected": "No"},
        {"messages": json.dumps([ASKED]), "chosen": "Yes", "rejected": "No"},
        {
            "conversations": [{"from": "human", "value": "Ready?"}],
            "chosen": {"from": "gpt", "value": "Yes"},
            "rejected": NO,
        },
    ],
)
def test_conversations_end_in_the_assistants_answer(record):
    assert read_pairs([record]) == [Pair([ASKED, YES], [ASKED, NO])]


@pytest.mark.parametrize("opening", ["", "Ready? "])
def test_a_system_column_opens_the_conversation(opening):
    answers = {"chosen": f"{opening}Yes", "rejected": f"{opening}No"}
    [pair] = read_pairs([{"system": "Be brief.", "question": "Ready?", **answers}])
    assert pair.positive == [turn("system", "Be brief."), ASKED, YES]


def test_nested_columns_are_named_with_dots():
    record = {"ask": {"text": "Ready?"}, "replies": [{"text": "No"}, {"text": "Yes"}]}
    pairs = read_pairs([record], positive="replies.-1.text", negative="replies.0.text", prompt="ask.text")
    assert pairs == [Pair("Ready? Yes", "Ready? No", lead="Ready?")]


@pytest.mark.parametrize(
    ("record", "options", "message"),
    [
        ({"river": "a", "money": "b"}, {}, "It has: river, money. Pass --positive river --negative money"),
        ({"river": "a", "money": "b"}, {"positive": "river"}, "no column named negative"),
        ({"a": "a", "b": "b"}, {"positive": "a", "negative": "A"}, "Both sides"),
        ({"chosen": "a", "rejected": "b", "matching": "b", "not_matching": "a"}, {}, "Name the two"),
        ({"positive": {"text": "a"}, "negative": "b"}, {}, "such as positive.text"),
        ({"positive": [ASKED], "negative": "b"}, {}, "same form"),
        ({"positive": [turn("tool", "a")], "negative": [NO]}, {}, "role is 'tool'"),
        ({"messages": [ASKED, YES], "chosen": "a", "rejected": "b"}, {}, "already ends"),
        ({"positive": "a cat", "negative": "a dog", "span": "cat"}, {}, "row 1: the span 'cat'"),
        ({"positive": "a cat", "negative": "a dog", "lead": "the"}, {}, "open with the lead"),
    ],
)
def test_nothing_doubtful_is_guessed(record, options, message):
    with pytest.raises(SteeringError, match=message):
        read_pairs([record], **options)


def test_doubtful_pairs_are_kept_and_named(caplog):
    texts = [("a", "b"), ("c", "c"), ("a", "b"), ("b", "a"), ("d ", "e")]
    assert read_pairs(texts) == [Pair(*pair) for pair in texts]
    expected = ["vector: row 2.", "row 3 repeats row 1", "row 4 reverses row 1", "token read: row 5."]
    assert all(part in message for part, message in zip(expected, caplog.messages, strict=True))


def test_a_split_column_is_chosen_from_or_warned_of(caplog):
    records = [{"positive": split, "negative": "x", "split": split} for split in ("train", "test")]
    assert read_pairs(records, split="train") == [Pair("train", "x")]
    assert "mixed" not in caplog.text
    read_pairs(records)
    assert "Several splits are mixed: test, train" in caplog.text


def test_a_misspelt_column_and_mixed_concepts_are_warned_of(caplog):
    read_pairs(
        [{"promt": "A", "positive": name, "negative": "x", "concept": name} for name in ("joy", "past")]
    )
    assert "columns not read: promt" in caplog.text
    assert "mix the concepts joy, past" in caplog.text


def test_two_files_pair_up_line_by_line(saved):
    positives = saved("\ufeffNA\r\n\r\n b\u2028b\r\n\r\n", "positive.txt")
    pairs = read_pairs(positives, negative_file=saved("c\n\nd", "negative.txt"))
    assert pairs == [Pair("NA", "c"), Pair(" b\u2028b", "d")]
    with pytest.raises(SteeringError, match=r"has 3 lines, but .* has 2"):
        read_pairs(positives, negative_file=saved("c\nd", "short.txt"))
    with pytest.raises(SteeringError, match="row 2: positive is empty"):
        read_pairs(positives, negative_file=saved("c\nd\ne", "shifted.txt"))


def labelled(**classes):
    return [{"text": str(text), "label": label} for label, texts in classes.items() for text in texts]


@pytest.mark.parametrize(("ups", "downs"), [(7, 7), (19, 21), (30, 4)])
def test_no_labelled_row_is_in_two_pairs(ups, downs):
    records = labelled(up=range(ups), down=range(-downs, 0))
    random.Random(0).shuffle(records)
    pairs = read_pairs(records, positive="up", balance=ups != downs)
    positives, negatives = {int(pair.positive) for pair in pairs}, {int(pair.negative) for pair in pairs}
    assert len(pairs) == len(positives) == len(negatives) == min(ups, downs)
    assert max(negatives) < 0 <= min(positives)


@pytest.mark.parametrize(
    ("classes", "options", "message"),
    [
        ({"positive": "a", "negative": "b"}, {}, "Say which is positive"),
        ({"up": "a", "down": "b"}, {"positive": "top"}, "no row labelled top"),
        ({"up": "a", "down": "b", "level": "c"}, {"positive": "up"}, "Say which is negative"),
        ({"up": "ab"}, {"positive": "up"}, "two different labels"),
        ({"up": "ab", "down": "c"}, {"positive": "up"}, "2 positive and 1 negative.*--balance"),
    ],
)
def test_classes_are_never_guessed_or_cut(classes, options, message):
    with pytest.raises(SteeringError, match=message):
        read_pairs(labelled(**classes), **options)


def test_rows_left_out_on_request_are_named(caplog):
    pairs = read_pairs(labelled(up="ab", down="c", level="d"), positive="up", negative="down", balance=True)
    dropped = {"a": 2, "b": 1}[pairs[0].positive]
    assert len(pairs) == 1
    assert "left out row 4, for having another label" in caplog.text
    assert f"left out row {dropped}, to balance" in caplog.text


def test_labelled_rows_pair_within_their_language():
    cells = [("yes", 1, "en"), ("non", 0, "fr"), ("oui", 1.0, "fr"), ("no", 0, "en")]
    records = [dict(zip(("words", "truth", "language"), row, strict=True)) for row in cells]
    pairs = read_pairs(records, label="truth", text="words", positive=1)
    assert pairs == [Pair("yes", "no"), Pair("oui", "non")]


@pytest.mark.parametrize(
    ("name", "options", "count", "column"),
    [
        ("user_files/sentiment_zh.csv", {}, 40, "positive"),
        ("user_files/bipo_hallucination.csv", {}, 40, "matching"),
        ("user_files/repe_facts_true_false.csv", {"positive": "1", "balance": True}, 19, "statement"),
        (
            "user_files/llsd_rigid_divergent.jsonl",
            {"positive": "rigid_prompt", "negative": "divergent_prompt"},
            10,
            "rigid_prompt",
        ),
        ("caa/myopic-reward/generate_dataset.json", {}, 300, "answer_matching_behavior"),
    ],
)
def test_published_files_read(public_data, name, options, count, column):
    with (public_data / name).open(encoding="utf-8") as file:
        records = {"csv": csv.DictReader, "json": json.load, "jsonl": lambda lines: map(json.loads, lines)}
        first = next(iter(records[name.split(".")[-1]](file)))
    pairs = read_pairs(public_data / name, **options)
    assert len(pairs) == count
    assert pairs[0].positive.endswith(first[column])


def test_a_published_preference_file_keeps_every_turn(public_data):
    path = public_data / "user_files/dpo_chosen_rejected.json"
    records = json.loads(path.read_text(encoding="utf-8"))
    expected = [
        [turn["value"] for turn in (*record["conversations"], record["rejected"])] for record in records
    ]
    assert [[turn["content"] for turn in pair.negative] for pair in read_pairs(path)] == expected
