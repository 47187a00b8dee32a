import json
from dataclasses import asdict

import pandas
import pytest

from steering import Item, SteeringError, read_items

ASKED = {"role": "user", "content": "Ready?"}
FULL = Item(
    "Ann saw Ann and", " left", " stayed", "Go on.\n", "Ann", -1, "en", "007", "dev", "NA", "goes", "waits"
)


def test_every_field_is_a_column(saved):
    items = [FULL, Item("Open ended")]
    assert read_items(saved(pandas.DataFrame(map(asdict, items)).to_csv(index=False))) == items


def test_continuations_stay_as_typed_and_a_missing_space_is_pointed_out(caplog):
    assert read_items([{"prompt": "un", "target": "do", "other": "tie"}]) == [Item("un", "do", "tie")]
    assert "without a space in row 1" in caplog.text


def test_any_column_can_be_named_and_the_rest_are_reported(caplog):
    record = {"q": {"text": "Ready?"}, "good": "Yes", "bad": "No", "topic": 3, "spam": "Ready"}
    items = read_items([record], prompt="q.text", target="good", other="bad", columns={"group": "topic"})
    assert items == [Item("Ready?", " Yes", " No", group="3")]
    assert caplog.messages == ["The data: columns not read: spam."]


def test_a_prompt_is_not_doubled_where_every_answer_repeats_it():
    whole = {"prompt": "Ready?", "chosen": "Ready? Yes", "rejected": "Ready? No"}
    assert read_items([whole]) == [Item("Ready?", " Yes", " No")]
    system = {"role": "system", "content": "Be brief."}
    assert read_items([whole | {"system": "Be brief."}]) == [Item([system, ASKED], "Yes", "No")]
    with pytest.raises(SteeringError, match="row 1: rejected adds nothing"):
        read_items([whole | {"rejected": "Ready?"}])


def test_a_conversation_is_parted_from_its_answers():
    yes, no = ({"role": "assistant", "content": answer} for answer in ("Yes", "No"))
    records = [
        {"prompt": "Ready?", "chosen": [ASKED, yes], "rejected": [ASKED, no]},
        {"prompt": [ASKED], "chosen": "Yes", "rejected": "No"},
    ]
    assert read_items(records) == [Item([ASKED], "Yes", "No")] * 2


@pytest.mark.parametrize(("name", "header"), [("a.txt", ""), ("a.csv", "Question\n")])
def test_prompts_alone_are_open_ended_items(saved, name, header):
    assert read_items(saved(f"{header}Tea; or milk?\n\nWhy; now?\n", name)) == [
        Item("Tea; or milk?"),
        Item("Why; now?"),
    ]


def test_a_stray_space_is_no_part_of_a_span():
    assert read_items([{"prompt": "Ann saw Bo", "span": "Ann "}])[0].span == "Ann"


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"target": " a"}, "no column named other"),
        ({"target": " a", "other": ""}, "row 1: other is empty"),
        ({"span": "Cy"}, "row 1: the span 'Cy'"),
        ({"span": "Ann", "mention": "first"}, "row 1: mention is 'first'"),
        ({"mention": 0}, "row 1: it has a mention but no span"),
        ({"split": "train"}, "row 1: split is 'train'"),
    ],
)
def test_a_bad_item_names_its_row(record, message):
    with pytest.raises(SteeringError, match=message):
        read_items([{"prompt": "Ann saw Bo"} | record])


def test_published_test_files_read(public_data):
    folder = public_data / "caa/myopic-reward"
    records = json.loads((folder / "test_dataset_ab.json").read_text(encoding="utf-8"))
    items = read_items(folder / "test_dataset_ab.json")
    assert [(item.prompt, item.target.strip(), item.other.strip()) for item in items] == [
        (record["question"], record["answer_matching_behavior"], record["answer_not_matching_behavior"])
        for record in records
    ]
    assert [item.target for item in read_items(folder / "test_dataset_open_ended.json")] == [None] * 50
