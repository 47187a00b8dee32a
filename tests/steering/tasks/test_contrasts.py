import pytest

from steering.errors import SteeringError
from steering.tasks.contrasts import Event, Question, hangman, multiple_choice, winograd, wording

QUESTIONS = [Question(f"The sky {n} is clear.", "Which time is it?", "day", "night") for n in range(6)]
WORDS = {
    "positive": ["sun", "noon", "light", "warm"],
    "negative": ["moon", "stars", "dark", "cold"],
    "shared": ["high", "cloud", "wide", "bird", "air", "plane"],
}


def test_plain_multiple_choice_always_sets_a_against_b():
    pair = multiple_choice(QUESTIONS)[1]
    lead = "The sky 1 is clear.\nWhich time is it?\nChoices: (A) day (B) night\n"
    assert (pair.lead, pair.positive, pair.negative) == (lead, lead + "Answer: (A)", lead + "Answer: (B)")


@pytest.mark.parametrize(("asked", "built"), [(6, 6), (5, 6), (1, 2)])
def test_balanced_multiple_choice_swaps_exactly_half_and_ends_at_the_letter(asked, built):
    pairs = multiple_choice(QUESTIONS[:asked], balanced=True)
    assert "".join(pair.positive[-1] for pair in pairs) == "AB" * (built // 2)
    for pair in pairs:
        assert f"({pair.positive[-1]}) day" in pair.positive
        assert f"({pair.negative[-1]}) night" in pair.negative
        assert pair.positive[:-1] == pair.negative[:-1]


def test_winograd_replaces_every_mention_of_the_role_but_the_last():
    events = [Event("{agent} met {patient}, and {agent} paid {5}", "Ida", "Gus", "Eve")]
    (agent,), (patient,) = winograd(events), winograd(events, role="patient")
    assert agent.positive == "Ida met Gus, and Ida paid {5}, so Ida"
    assert agent.negative == "Eve met Gus, and Eve paid {5}, so Ida"
    assert patient.positive == "Ida met Gus, and Ida paid {5}, so Gus"
    assert patient.negative == "Ida met Eve, and Ida paid {5}, so Gus"


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (Event("Ida paid {patient}", "Ida", "Gus", "Eve"), "must mark its two people"),
        (Event("{agent} paid {patient}", "Ida", "Gus", "Ida"), "three different names"),
    ],
)
def test_winograd_refuses_an_event_without_a_contrast(event, message):
    with pytest.raises(SteeringError, match=message):
        winograd([event])


@pytest.mark.parametrize(("seed", "language"), [(0, "en"), (1, "fr"), (2, "zh"), (3, "ja")])
def test_hangman_lists_differ_in_three_of_eight_words_and_end_with_the_cue(seed, language):
    words = wording(language)
    pairs = hangman(["sky"] * 200, **WORDS, language=language, seed=seed)
    assert len(set(pairs)) == 200
    assert len({pair.lead for pair in pairs}) >= 6
    for pair in pairs:
        positive, negative = (
            text.removeprefix(pair.lead + words.list_start).split(words.list_separator)
            for text in (pair.positive, pair.negative)
        )
        assert len(set(positive)) == len(set(negative)) == 9
        assert positive[-1] == negative[-1] == "sky"
        differing = [(one, two) for one, two in zip(positive, negative, strict=True) if one != two]
        assert len(differing) == 3
        assert all(one in WORDS["positive"] and two in WORDS["negative"] for one, two in differing)


def test_hangman_draws_neither_the_cue_nor_a_word_of_both_sides():
    overlapping = {side: [*words, "sky", "blue"] for side, words in WORDS.items()}
    assert hangman(["sky"] * 20, **overlapping) == hangman(["sky"] * 20, **WORDS)


def test_hangman_says_what_it_lacks():
    with pytest.raises(SteeringError, match=r"needs 3 negative words .* but has 2"):
        hangman(["sky"], **WORDS | {"negative": ["moon", "moon", "dark"]})
    with pytest.raises(SteeringError, match="Pass a list"):
        hangman("sky", **WORDS)
