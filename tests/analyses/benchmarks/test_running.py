import copy
import json

import numpy as np
import pytest

from analyses.benchmarks import Problem, Question, run_math, run_mt_bench, running
from steering import Item, Model, Steer, SteeringError
from steering.endpoint import Endpoint
from tests.endpoint_server import Reply, serve
from tests.models import plain_generate, plain_prompt_score, tiny_module

PROBLEMS = [Problem("a", "What is {2} + 5?", "Add them: 7.", "7"), Problem("b", "Halve 8.", "It is 4.", "4")]
QUESTIONS = [
    Question("1", ("Name a river.", "And a bank?"), ("", "The left one.")),
    Question("2", ("Who paid?", "Why?")),
]
UNSTEERED = {"unsteered": None}


@pytest.fixture(scope="module")
def base_model():
    module, tokenizer = tiny_module()
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.chat_template = None
    return Model(module, tokenizer)


def case_in(request):
    return json.loads(request.prompt.rpartition("\n")[2])


def test_math_perplexity_is_of_fixed_text_steered_at_every_token(tiny_model, tiny_vectors):
    steer = Steer(tiny_vectors, 1, 3, positions="span")
    table = run_math(tiny_model, PROBLEMS, UNSTEERED | {"river": steer}, max_new_tokens=0)
    expected = [
        plain_prompt_score(*tiny_module(), Item(f"{p.problem}\n\n{p.solution}"), plain)
        for plain in (None, Steer(tiny_vectors, 1, 3))
        for p in PROBLEMS
    ]
    np.testing.assert_allclose(np.c_[-table.nats, table.tokens], expected, rtol=1e-5)
    assert set(table.status) == {"not judged"} and table.score.isna().all() and set(table.text) == {""}
    assert steer.positions == "span"


def test_a_control_stays_a_control(tiny_model, tiny_vectors):
    control = Steer(tiny_vectors, 1, 3, positions="last").control("random", 2)
    table = run_math(tiny_model, PROBLEMS, {"control": control}, max_new_tokens=0)
    texts = [f"{p.problem}\n\n{p.solution}" for p in PROBLEMS]
    expected = tiny_model.perplexity(texts, Steer(tiny_vectors, 1, 3).control("random", 2))
    assert np.exp(table.nats.sum() / table.tokens.sum()) == pytest.approx(expected, rel=1e-4)


def test_math_asks_through_the_chat_template(tiny_model, tiny_vectors):
    steer = Steer(tiny_vectors, 1, 3)
    table = run_math(tiny_model, PROBLEMS, {"river": steer}, max_new_tokens=5)
    expected = tiny_model.generate(list(table.prompt), steer, chat=True, max_new_tokens=5)
    assert list(table.text) == [text.strip() for text in expected]
    assert table.prompt[0].startswith(PROBLEMS[0].problem)


def test_math_grades_a_base_models_own_turn_only(base_model, monkeypatch):
    written = [r" \boxed{7}" + "\n\nUser: Now \\boxed{9}", r" \boxed{5}", None, r"\boxed{4}"]
    monkeypatch.setattr(running, "generate_items", lambda *_: written)
    table = run_math(base_model, PROBLEMS, {"one": None, "two": None})
    np.testing.assert_array_equal(table.score, [1, 0, 0, 1])
    assert list(table.status) == ["graded", "graded", "not finite", "graded"]


def test_each_setting_follows_its_own_first_answer_in_plain_dialogue(base_model, tiny_vectors):
    steers = UNSTEERED | {"river": Steer(tiny_vectors, 1, 3)}
    table = run_mt_bench(base_model, QUESTIONS, steers, max_new_tokens=4)
    module, tokenizer = tiny_module()[0], base_model.tokenizer
    texts, losses = [], []
    for steer in steers.values():
        for question in QUESTIONS:
            prompt = ""
            for request in question.turns:
                prompt += f"User: {request}\n\nAssistant:"
                texts.append(plain_generate(module, tokenizer, Item(prompt), steer, 4).strip())
                prompt += f" {texts[-1]}\n\n"
        for fixed in "Name a river.", "And a bank?\n\nThe left one.", "Who paid?", "Why?":
            losses.append(plain_prompt_score(module, tokenizer, Item(fixed), steer))
    assert list(table.text) == texts and texts[:4] != texts[4:]
    np.testing.assert_allclose(np.c_[-table.nats, table.tokens], losses, rtol=1e-5)
    assert list(table.turn) == [1, 2] * 4 and list(table.question) == ["1", "1", "2", "2"] * 2
    assert set(table.status) == {"not judged"} and table.score.isna().all()


def test_the_judge_sees_the_conversation_and_its_reference(tiny_model):
    grades = {"Name a river.": 3, "And a bank?": 5, "Who paid?": 8, "Why?": 10}
    with serve(lambda request: f"Grade: {grades[case_in(request)['request']]}") as server:
        endpoint = Endpoint(server.url, "judge")
        table = run_mt_bench(tiny_model, QUESTIONS, UNSTEERED, endpoint=endpoint, max_new_tokens=3)
    assert list(table.score) == [3, 5, 8, 10] and set(table.status) == {"graded"}
    seen = {case["request"]: case for case in map(case_in, server.requests)}
    first = {"request": "Name a river.", "answer": table.text[0]}
    second = {"request": "And a bank?", "answer": table.text[1], "reference": "The left one."}
    assert (seen["Name a river."], seen["And a bank?"]) == (first, {"earlier": [first], **second})


def test_failed_grades_are_missing_and_only_they_are_asked_for_again(tiny_model, tmp_path):
    faults = {"And a bank?": "Hard to say.", "Why?": Reply(status=500)}
    with (
        serve(lambda r: faults.get(case_in(r)["request"], "Grade: 6")) as server,
        tiny_model.storing(tmp_path),
    ):

        def run(judge):
            server.requests.clear()
            endpoint = Endpoint(server.url, judge, retries=0)
            return run_mt_bench(tiny_model, QUESTIONS, UNSTEERED, endpoint=endpoint, max_new_tokens=3)

        table = run("judge")
        np.testing.assert_array_equal(table.score, [6, np.nan, 6, np.nan])
        assert list(table.status) == ["graded", "judge failed"] * 2
        faults.clear()
        assert list(run("judge").score) == [6] * 4 and len(server.requests) == 2
        next((tmp_path / "grades").iterdir()).write_text('{"prom')
        assert list(run("judge").score) == [6] * 4 and len(server.requests) == 1
        run("another judge")
        assert len(server.requests) == 4


def test_a_refused_key_is_an_error_after_one_request(tiny_model):
    with serve([Reply(status=401)]) as server, pytest.raises(SteeringError, match="refused access"):
        run_mt_bench(tiny_model, QUESTIONS, UNSTEERED, endpoint=Endpoint(server.url, "j"), max_new_tokens=1)
    assert len(server.requests) == 1


def test_an_overflowing_setting_is_marked_and_spares_the_others(tiny_model, tiny_vectors):
    huge = tiny_vectors.assign(direction=tiny_vectors.direction * 1e10)
    steers = UNSTEERED | {"huge": Steer(huge, 1, 1e38)}
    table = run_mt_bench(tiny_model, QUESTIONS, steers, max_new_tokens=2)
    assert list(table.status) == ["not judged"] * 4 + ["not finite"] * 4
    assert list(np.isfinite(table.groupby("setting", sort=False).nats.sum())) == [True, False]


@pytest.mark.parametrize(
    ("problems", "steers", "tokens", "message"),
    [
        ([], UNSTEERED, 1, "no questions"),
        (PROBLEMS, {}, 1, "no settings"),
        (PROBLEMS, UNSTEERED, -1, "is -1"),
    ],
)
def test_nothing_to_run_is_refused(tiny_model, problems, steers, tokens, message):
    with pytest.raises(SteeringError, match=message):
        run_math(tiny_model, problems, steers, max_new_tokens=tokens)
