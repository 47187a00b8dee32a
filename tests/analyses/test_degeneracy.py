import random

import pytest

from analyses.degeneracy import degenerate, drifted, loops, repetition


@pytest.mark.parametrize(
    ("text", "share"),
    [
        ("", 0),
        ("one two three four", 0),
        ("Go to bed, go to bed.", 1 / 4),
        ("河边钓鱼河边钓鱼", 2 / 6),
        ("つりだつりだ", 1 / 4),
    ],
)
def test_repetition_is_the_share_of_trigrams_seen_before(text, share):
    assert repetition(text) == pytest.approx(share)


@pytest.mark.parametrize(
    "text",
    [
        " river river river river",
        " fish in the river, the river, the river, the",
        " He went down to the river. He went down to the river.",
        " riverriverriverriverriverriverriverriver",
        " !!!!!!!!!!!!!!!!",
        "他去了河边，河边，河边，河",
        "さかなをつるさかなをつるさかな",
        " ".join(f"{number}. He sat on the bank of the river." for number in range(4)),
    ],
)
def test_loops_are_caught(text):
    assert loops(text)
    assert degenerate(text, None)


@pytest.mark.parametrize(
    "text",
    [
        "",
        " Emma",
        " it was very, very, very cold",
        " pay 100000000",
        " fish for trout in the ________ and then go home",
        "他高高兴兴地去研究研究。",
        "いろいろな魚がどんどん来た。",
    ],
)
def test_ordinary_repeats_are_not_loops(text):
    assert not loops(text)


def test_any_phrase_said_four_times_loops_and_distinct_words_never_do():
    generator = random.Random(0)
    for _ in range(100):
        words = [f"w{number}" for number in generator.sample(range(1000), 30)]
        lead, phrase = words[: generator.randrange(10)], words[-generator.randrange(1, 15) :]
        assert loops(" ".join(lead + phrase * 4))
        assert not loops(" ".join(words))


def test_a_switch_of_script_or_language_is_drift():
    assert drifted(" catch some 鱼，然后回家做饭", "en")
    assert drifted("钓鱼 and then he went home", "zh")
    assert degenerate(" he sat down by the water", "fr")
    assert not drifted(" he sat down by the water", None)
    assert not drifted(" Emma.", "ja")


@pytest.mark.parametrize(("language", "longest"), [("en", 280), ("fr", 190), ("zh", 36), ("ja", 36)])
def test_cuts_of_human_text_seldom_raise_an_alarm(public_data, language, longest):
    text = (public_data / "parallel_text" / f"{language}.txt").read_text(encoding="utf-8")
    generator = random.Random(0)
    starts = generator.sample(range(len(text)), 400)
    cuts = [text[start : start + generator.randint(longest // 15, longest)] for start in starts]
    assert sum(degenerate(cut, language) for cut in cuts) <= 2
