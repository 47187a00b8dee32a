import subprocess
import sys
from collections import Counter

import pytest

from steering.errors import SteeringError
from steering.tasks import guilt, polysemy
from steering.tasks.splits import load_task, task_rows


def test_training_gives_pairs_of_every_template_and_concept():
    rows = task_rows("guilt")
    assert list(rows[0]) == ["positive", "negative", "concept", "method", "language", "template"]
    assert Counter((row["template"], row["concept"]) for row in rows) == {
        (template, concept): 400 for template in guilt.TEMPLATES for concept in guilt.CONCEPTS
    }


def test_a_held_out_split_gives_items_unless_pairs_are_asked_for():
    chosen = {"language": "ja", "template": "3", "split": "test", "seed": 4}
    items = task_rows("guilt", method="mcq", **chosen)
    pairs = task_rows("guilt", method="mcq", kind="pairs", **chosen)
    assert [(row["prompt"], row["group"]) for row in items] == [
        (i.prompt, i.group) for i in guilt.items(**chosen)
    ]
    assert [row["positive"] for row in pairs] == [pair.positive for pair in guilt.pairs("mcq", **chosen)]


def test_polysemy_gives_every_noun_unless_one_is_named(kite):
    assert {row["noun"] for row in task_rows("polysemy", split="dev")} == set(polysemy.nouns())
    assert [row["noun"] for row in task_rows("polysemy", noun="toy-kite")] == ["toy-kite"] * 2


def test_held_out_word_sense_pairs_are_the_two_continuations(kite):
    (row,) = task_rows("polysemy", noun="toy-kite", split="test", kind="pairs")
    assert row["positive"] == "Above the beach a kite spread its talons"
    assert row["negative"] == "Above the beach a kite trailed its ribbons"
    assert row["method"] == "continuation"


def test_a_dataset_holds_the_same_rows():
    chosen = {"method": "hangman", "language": "zh", "template": "1"}
    dataset = load_task("guilt", **chosen)
    assert dataset.to_list() == task_rows("guilt", **chosen)
    assert dataset.split == "train"


def test_rows_need_no_heavy_library():
    code = (
        "import sys; from steering.tasks.splits import task_rows; task_rows('guilt', template='1');"
        "print({'datasets', 'torch', 'nnsight'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("task", "chosen", "message"),
    [
        ("blame", {}, "'guilt', 'polysemy'"),
        ("guilt", {"noun": "bank"}, "templates, not nouns"),
        ("guilt", {"kind": "rows"}, "'pairs', 'items'"),
        ("polysemy", {"template": "1"}, "nouns, not templates"),
        ("polysemy", {"split": "dev", "method": "cloze"}, "Unknown method"),
    ],
)
def test_a_choice_that_does_not_apply_is_refused(task, chosen, message):
    with pytest.raises(SteeringError, match=message):
        task_rows(task, **chosen)
