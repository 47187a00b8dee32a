import random

import pytest

from steering import Pair, SteeringError, read_items, read_pairs
from steering.drafting.draft import draft_concept
from steering.drafting.review import ReviewStopped
from steering.drafting.styles import Concept
from steering.endpoint import Endpoint
from tests.endpoint_server import Reply, serve
from tests.steering.drafting.writer import ITEMS, SENTENCES, WORDS, drafter, rows

BANK = Concept("bank", "the side of a river", "a lender of money", word="bank")
GOOD_PAIRS = rows("positive negative", SENTENCES)
GOOD_ITEMS = rows("prompt target other", ITEMS)


@pytest.fixture
def draft(tmp_path):
    def run(script, concept=BANK, model="scribe", pairs=3, items=4, **options):
        with serve(script) as server:
            run.requests = server.requests
            endpoint = Endpoint(server.url, model, retries=1)
            return draft_concept(concept, endpoint, tmp_path, pairs=pairs, items=items, **options)

    return run


def test_drafts_read_back_as_pairs_and_items(draft):
    drafted = draft(drafter)
    assert read_pairs(drafted.pairs) == [
        Pair(a.rstrip("."), b.rstrip("."), span="bank") for a, b in SENTENCES
    ]
    items = read_items(drafted.items)
    assert [item.split for item in items] == ["dev", "test", "dev", "test"]
    assert [item.span for item in items] == ["bank", "bank", "Bank", "bank"]
    assert (items[0].target, items[3].other) == (" feed the ducks", ", the doors were shut")
    assert items[0].target_description == "the side of a river"
    marks = {row["provenance"] for row in drafted.pairs + drafted.items}
    assert marks == {"model-written by scribe; not reviewed"}


def test_hangman_lists_draw_from_separate_pools_and_end_with_the_cue(draft):
    pairs = read_pairs(draft(drafter, methods=["hangman"], pairs=20).pairs)
    river, money, shared = (set(words.split()) for words in WORDS.values())
    assert len(set(pairs)) == 20
    for pair in pairs:
        for text, pool in [(pair.positive, river), (pair.negative, money - river)]:
            *hints, cue = text.partition("Words: ")[2].split(", ")
            assert (cue, len(set(hints) & pool), len(set(hints) & shared)) == ("bank", 3, 5)


def test_balanced_questions_stay_balanced_after_a_drop(draft):
    def drop_the_first(_, position, __):
        return "drop" if position == 1 else "keep"

    drafted = draft(drafter, methods=["mcq", "mcq-balanced"], reviewer=drop_the_first)
    endings = [row["positive"].rpartition(" ")[2] for row in drafted.pairs]
    assert endings == ["(A)", "(A)", "(A", "(B"]
    assert len(draft.requests) == 2


def test_role_pairs_swap_in_an_outsider_and_items_use_other_names(draft):
    concept = Concept("deceit", "deceives", "is deceived", role="agent")
    leaky = rows("prompt target other", [("The one who told lies was", "Ann", "Tom"), *ITEMS])
    drafted = draft(
        lambda asked: leaky if "test prompts" in asked.prompt else drafter(asked), concept, pairs=2
    )
    assert read_pairs(drafted.pairs)[0] == Pair("Ann lied to Raj, so Ann", "Lee lied to Raj, so Ann")
    assert [row["prompt"] for row in drafted.items] == [item[0] for item in ITEMS]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (SENTENCES[0][::-1], "repeats an earlier draft"),
        (
            ("THE HERON stood, all day, by the bank", "A clerk stood all day by the bank"),
            "repeats an earlier",
        ),
        (("He sat on the bank", "he sat on the bank."), "two sides are the same"),
        (("Frogs croak along a muddy bank", "She needs to phone her bank"), "more than half"),
        (("He fished from the bank all day", "He stole from the bank all day"), "does not end with bank"),
        (
            ("Il pêche depuis toujours près de la bank", "Il travaille depuis toujours près de la bank"),
            "not in en",
        ),
        (("Swans nest by the bank", 7), "negative is missing"),
    ],
)
def test_a_bad_pair_is_rejected_with_its_reason(draft, caplog, bad, reason):
    drafted = draft([rows("positive negative", [SENTENCES[0], bad, *SENTENCES[1:]]), GOOD_ITEMS])
    assert [row["positive"] for row in drafted.pairs] == [positive.rstrip(".") for positive, _ in SENTENCES]
    assert reason in caplog.text


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (
            ("The guard stood all day by the bank, and then he slowly", "swam", "paid"),
            "leaks a training text",
        ),
        (("After lunch he went to the bank to", "swim", "pay"), "repeats an earlier draft"),
        (("The banker went out to", "swim", "pay"), "lacks bank"),
        (("I like this bank for its", "view", "View."), "continuations are the same"),
        (("I like this bank for its", "河边的风景", "很低的利息"), "not in en"),
    ],
)
def test_a_bad_item_is_rejected_with_its_reason(draft, caplog, bad, reason):
    drafted = draft([GOOD_PAIRS, rows("prompt target other", [ITEMS[0], bad, *ITEMS[1:]])])
    assert [row["prompt"] for row in drafted.items] == [item[0] for item in ITEMS]
    assert reason in caplog.text


def test_chinese_drafts_get_no_spaces(draft):
    pairs = rows("positive negative", [("他在院子里喂了那只鸡。", "他在厨房里炖了那只鸡。")])
    items = rows(
        "prompt target other", [("妈妈买的鸡", "会下蛋", "很好吃"), ("桌边有鸡在", "啄米", "冒热气")]
    )
    drafted = draft([pairs, items], Concept("鸡", "活的", "做熟的", "zh", "鸡"), pairs=1, items=2)
    assert (drafted.pairs[0]["positive"], drafted.items[0]["target"]) == ("他在院子里喂了那只鸡", "会下蛋")


@pytest.mark.parametrize(
    "trouble",
    [
        "I cannot help with that.",
        GOOD_PAIRS[:-30],
        '[{"positive": "half \\ud83d", "negative": "x"}, null, 3]',
        Reply(GOOD_PAIRS[:50], finish_reason="length"),
        Reply(status=429),
        Reply(raw=b"<html>"),
    ],
)
def test_a_bad_reply_is_asked_again(draft, trouble):
    wrapped = f'<think>[{{"no"}}]</think>Sure [1]:\n```json\n{{"rows": {GOOD_PAIRS}}}\n```'
    assert len(draft([trouble, wrapped, GOOD_ITEMS]).pairs) == 3


def test_a_model_that_runs_dry_is_not_asked_for_ever(draft, caplog):
    assert len(draft(drafter, pairs=50).pairs) == 3
    assert len(draft.requests) == 1 + 4 + 1
    assert "Only 3 of 50" in caplog.text


def test_replies_outlive_an_outage_but_not_a_change_of_model(draft):
    with pytest.raises(SteeringError, match="limiting the rate"):
        draft([GOOD_PAIRS, Reply(status=429)])
    assert len(draft(drafter).pairs) == 3
    assert ["test prompts" in request.prompt for request in draft.requests] == [True]
    draft(drafter, model="another")
    assert len(draft.requests) == 2


@pytest.mark.parametrize("seed", range(3))
def test_a_review_with_any_stops_gives_what_was_chosen(draft, seed):
    rng, seen, paid = random.Random(seed), [], 0
    dropped = {rng.randint(1, 3), rng.randint(4, 7)}

    def reviewer(_, position, __):
        if rng.random() < 0.3:
            return "stop"
        seen.append(position)
        return "drop" if position in dropped else "keep"

    drafted = None
    while drafted is None:
        try:
            drafted = draft(drafter, reviewer=reviewer)
        except ReviewStopped:
            continue
        finally:
            paid += len(draft.requests)
    assert (seen, paid, len(drafted.pairs)) == ([1, 2, 3, 4, 5, 6, 7], 2, 2)
    splits = zip(ITEMS, ["dev", "test", "dev", "test"], strict=True)
    expected = [(item[0], split) for n, (item, split) in enumerate(splits, 4) if n not in dropped]
    assert [(row["prompt"], row["split"]) for row in drafted.items] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"concept": Concept("tone", "formal", "casual"), "methods": ["hangman"]}, "--word"),
        ({"concept": Concept("tone", "formal", "casual", "de"), "methods": ["mcq"]}, "contrast language"),
        ({"methods": ["winograd", "quiz"]}, "Unknown method"),
        ({"pairs": 0}, "Ask for 1 to"),
    ],
)
def test_a_bad_request_costs_nothing(draft, options, message):
    with pytest.raises(SteeringError, match=message):
        draft(drafter, **options)
    assert draft.requests == []
