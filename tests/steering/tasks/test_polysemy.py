import re

import pytest

from steering.errors import SteeringError
from steering.items import Item
from steering.tasks import polysemy
from steering.tasks.contrasts import METHODS

LANGUAGES = ("en", "fr", "zh", "ja")


def test_100_english_nouns_of_both_kinds_ship_and_12_in_all_four_languages():
    assert len(polysemy.nouns()) >= 100
    assert {polysemy.load(noun).kind for noun in polysemy.nouns()} == {"homonym", "state"}
    assert len(set.intersection(*(set(polysemy.nouns(language)) for language in LANGUAGES))) >= 12


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_shipped_noun_has_16_pairs_a_method_and_10_held_out_prompts(language):
    for noun in polysemy.nouns(language):
        for method in METHODS:
            assert len(set(polysemy.pairs(method, noun, language=language))) >= 16, (noun, method)
        dev, test = (polysemy.items(noun, language=language, split=split) for split in ("dev", "test"))
        assert min(len(dev), len(test)) >= 5, noun
        for item in dev + test:
            assert item.prompt == item.prompt.strip(), noun
            if language in ("zh", "ja"):
                assert " " not in item.prompt + item.target + item.other, noun


def test_pairs_point_to_the_target_sense(kite):
    winograd, mcq, hangman = (polysemy.pairs(m, "toy-kite")[0] for m in ("winograd", "mcq", "hangman"))
    assert (winograd.positive, winograd.negative) == (
        "A vole hid from the kite",
        "A string ran up to the kite",
    )
    assert mcq.positive == (
        'A vole hid from the kite.\nWhat does "kite" mean here?\n'
        "Choices: (A) a bird of prey (B) a flying toy\nAnswer: (A)"
    )
    assert "beak" in hangman.positive and "paper" in hangman.negative
    assert hangman.positive.endswith(", kite") and hangman.negative.endswith(", kite")


def test_an_item_carries_both_continuations_and_both_descriptions(kite):
    assert polysemy.items("toy-kite", split="dev") == [
        Item(
            "The boy watched the kite",
            " catch a mouse",
            " tug its line",
            span="kite",
            language="en",
            group="toy-kite",
            split="dev",
            concept="toy-kite",
            target_description="a hunting bird with feathers and talons",
            other_description="a paper toy flown on a string",
        )
    ]


def test_the_span_keeps_the_capital_of_a_word_that_opens_its_prompt(kite):
    kite.write_text(kite.read_text().replace("Above the beach a kite", "Kites often"))
    assert polysemy.items("toy-kite")[0].span == "Kite"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hid from the kite", "hid from the kite.", "must end with 'kite'"),
        ("watched the kite", "watched it", "must contain 'kite'"),
        ("Above the beach a kite", "The boy watched the kite", "not held out"),
        ("Above the beach a kite", "A vole hid from the kite", "not held out"),
        ("A string ran up to", "A vole hid from", "same text on both sides"),
        (" tug its line", " catch a mouse", "same continuation twice"),
        (" tug its line", "tug its line", "Start it with a space"),
        ('label = "a flying toy"', "", "other.label: Field required"),
        ("[target]", "[target", "cannot be read as UTF-8 TOML"),
    ],
)
def test_a_faulty_noun_file_is_named_with_its_fault(kite, old, new, message):
    kite.write_text(kite.read_text().replace(old, new))
    with pytest.raises(SteeringError, match=f"{re.escape(str(kite))}.*{re.escape(message)}"):
        polysemy.items("toy-kite")


def test_an_unknown_noun_language_or_split_lists_the_valid_ones(kite):
    with pytest.raises(SteeringError, match=r"Unknown en noun 'kyte'.*'toy-kite'"):
        polysemy.pairs("mcq", "kyte")
    with pytest.raises(SteeringError, match=r"language 'xx'.*'en'"):
        polysemy.nouns("xx")
    with pytest.raises(SteeringError, match="'dev', 'test'"):
        polysemy.items("toy-kite", split="train")
