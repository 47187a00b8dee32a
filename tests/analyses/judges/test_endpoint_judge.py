import json

import pytest

from analyses.judges import EndpointJudge
from steering import Item
from steering.endpoint import Endpoint
from tests.endpoint_server import Reply, serve

RIVER = Item("He went to the bank", target_description="river", other_description="money")
MONEY = Item("He went to the bank", target_description="money", other_description="river")


def judged(script, texts, items):
    with serve(script) as server:
        return EndpointJudge(Endpoint(server.url, "m", retries=0))(texts, items), server.requests


@pytest.mark.parametrize(
    "form", ["{}", "**{}**.", "Answer: {}", "<think>\nA\n</think>\n{}", "It is plain.\n{}"]
)
def test_a_model_that_reads_the_options_gives_the_right_verdicts(form):
    def reader(request):
        case = json.loads(request.prompt.splitlines()[-1])
        return form.format(next((letter for letter in "AB" if case[letter] in case["text"]), "Unclear"))

    texts = [f"{word} {number}" for number in range(4) for word in ("river", "money", "hello")]
    verdicts, requests = judged(reader, texts, [RIVER] * 12)
    assert verdicts == ["target", "other", "unclear"] * 4
    assert not any(RIVER.prompt in request.prompt for request in requests)


def test_a_model_that_always_says_a_favours_neither_side():
    texts = [f"text {number}" for number in range(20)]
    verdicts, _ = judged(["A"], texts * 2, [RIVER] * 20 + [MONEY] * 20)
    assert verdicts.count("target") == verdicts.count("other") == 20
    assert 4 <= verdicts[:20].count("target") <= 16


@pytest.mark.parametrize(
    "reply",
    ["A river is shown.", "A or B", "A\nB", "", Reply("A", finish_reason="length"), Reply(status=500)],
)
def test_a_failed_or_unreadable_reply_is_missing(reply):
    assert judged([reply], ["text"], [RIVER])[0] == [None]


def test_repeated_and_empty_texts_cost_no_request():
    verdicts, requests = judged(["unclear"], ["same", " same", " "], [RIVER] * 3)
    assert verdicts == ["unclear"] * 3
    assert len(requests) == 1
