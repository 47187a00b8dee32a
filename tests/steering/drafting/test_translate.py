import json

import pytest

from steering import Pair, SteeringError, read_items, read_pairs
from steering.drafting.originals import read_originals
from steering.drafting.translate import translate_rows
from steering.endpoint import Endpoint
from tests.endpoint_server import Reply, serve
from tests.steering.drafting.writer import asked_in, translator

FRENCH = translator(
    {"lied to": "a menti à", "so": "donc", "Who lied?": "Qui a menti ?", "Answer:": "Réponse :", "or": "ou"}
)
PAIR = {"positive": "Ann lied to Raj, so Ann", "negative": "Lee lied to Raj, so Ann", "span": "Ann"}
SECOND = {"positive": "Kim lied to Tom, so Kim", "negative": "Eve lied to Tom, so Kim"}


@pytest.fixture
def translate(tmp_path):
    def run(rows, script, language="fr"):
        with serve(script) as server:
            run.requests = server.requests
            endpoint = Endpoint(server.url, "scribe", retries=1)
            return translate_rows(read_originals(rows), language, endpoint, tmp_path)

    return run


def test_items_keep_their_labels_and_take_the_spacing_of_the_new_language(translate):
    item = {
        "preamble": "Say who. ",
        "prompt": "Today Ann lied to Raj, and the liar is",
        "target": " Raj",
        "other": " Ann",
        "span": "Raj",
        "mention": 0,
        "group": "lie",
        "split": "test",
        "concept": "guilt",
    }
    chinese = {
        "Say who.": "说出是谁。",
        item["prompt"]: "今天安娜骗了拉杰，说谎的人是",
        "Raj": "拉杰",
        "Ann": "安娜",
    }
    [found] = read_items(translate([item], translator(chinese), "zh").rows)
    assert (found.preamble, found.target, found.other, found.span) == ("说出是谁。", "拉杰", "安娜", "拉杰")
    labels = (found.mention, found.group, found.split, found.concept, found.language)
    assert labels == (0, "lie", "test", "guilt", "zh")


def test_a_lead_and_shared_messages_are_translated_once(translate):
    lead, question = "Who lied?\n(A) Ann or (B) Raj\n", {"role": "user", "content": "Who lied?"}
    choice = {"lead": lead, "positive": lead + "Answer: (A", "negative": lead + "Answer: (B"}
    chat = {side: [question, {"role": "assistant", "content": SECOND[side]}] for side in SECOND}
    first, second = read_pairs(translate([choice, chat], FRENCH).rows)
    lead = "Qui a menti ?\n(A) Ann ou (B) Raj\n"
    assert first == Pair(lead + "Réponse : (A", lead + "Réponse : (B", lead=lead)
    assert [message["content"] for message in second.negative] == [
        "Qui a menti ?",
        "Eve a menti à Tom, donc Kim",
    ]
    assert [request.prompt.count("Who lied?") for request in translate.requests] == [1, 1]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"Raj": "Luc"}, "the name Raj was replaced"),
        ({"à Raj": "à son frère"}, "the name Raj is not mentioned"),
        ({"a menti à": "lied to", "donc": "so"}, "left untranslated"),
        ({"a menti à": "hat gestern wieder einmal gelogen und zwar zu", "donc": "also ist"}, "not in fr"),
        ({"donc Ann": "donc Ann."}, "no longer ends with the span"),
        ({"Lee a menti à Raj,": "Ce que Lee avait dit hier soir devant Raj était tout faux,"}, "differ more"),
        ({'"negative"': '"négatif"'}, "negative is missing"),
        ({"}": ""}, "not valid JSON"),
    ],
)
def test_a_bad_translation_is_left_out_of_both_sides(translate, caplog, changes, reason):
    def spoiled(request):
        reply = json.dumps(json.loads(FRENCH(request)), ensure_ascii=False)
        for old, new in changes.items() if "Lee" in request.prompt else ():
            reply = reply.replace(old, new)
        return reply

    done = translate([PAIR, SECOND], spoiled)
    assert [row["positive"] for row in done.originals] == [SECOND["positive"]]
    assert [(row["source_row"], row["group"]) for row in done.rows + done.originals] == [(2, "row-2")] * 2
    assert "Left out row 1" in caplog.text and reason in caplog.text
    assert len(translate.requests) == 3 + 1


def test_swapped_letters_are_refused_and_the_model_is_told_why(translate):
    swapped, right = (
        {"positive": f"Réponse : ({a})", "negative": f"Réponse : ({b})"} for a, b in ("BA", "AB")
    )
    done = translate(
        [{"positive": "Answer: (A)", "negative": "Answer: (B)"}], [*map(json.dumps, [swapped, right])]
    )
    assert done.rows[0]["positive"] == "Réponse : (A)"
    assert "option letters changed" in translate.requests[1].prompt


@pytest.mark.parametrize(("split", "reason"), [("test", "in another split"), ("dev", "copy of another row")])
def test_rows_that_merge_in_translation_are_caught(translate, caplog, split, reason):
    rows = [
        {"prompt": f"The {size} dog was", "target": " glad", "other": " sad", "split": part}
        for size, part in [("big", "dev"), ("large", split)]
    ]
    same = json.dumps({"prompt": "Le gros chien était", "target": "content", "other": "triste"})
    [row] = translate(rows, [same]).rows
    assert (row["source_row"], row["target"]) == (1, " content")
    assert reason in caplog.text


@pytest.mark.parametrize("trouble", [Reply(status=429), Reply('{"pos', finish_reason="length")])
def test_a_second_run_pays_only_for_the_rows_that_failed(translate, trouble):
    first = translate([PAIR, SECOND], lambda request: trouble if "Lee" in request.prompt else FRENCH(request))
    assert [row["source_row"] for row in first.rows] == [2]
    assert [row["source_row"] for row in translate([PAIR, SECOND], FRENCH).rows] == [1, 2]
    assert [asked_in(request)["positive"] for request in translate.requests] == [PAIR["positive"]]


def test_an_edited_row_does_not_get_its_old_translation(translate):
    translate([PAIR], FRENCH)
    assert translate([SECOND], FRENCH).rows[0]["positive"] == "Kim a menti à Tom, donc Kim"


def test_a_wrong_key_costs_one_request(translate):
    with pytest.raises(SteeringError, match="refused access"):
        translate([PAIR, SECOND], [Reply(status=401)])
    assert len(translate.requests) == 1
