import json
from concurrent.futures import ThreadPoolExecutor

import math_verify
import pytest
from math_verify.errors import TimeoutException

from analyses.benchmarks import grade_math, load_math
from analyses.benchmarks.mt_bench_grader import read_grade


def test_the_math_grader_agrees_with_another_graders_labels(public_data):
    rows = [json.loads(line) for line in (public_data / "math/outputs_qwen.jsonl").read_bytes().splitlines()]
    assert sum(grade_math(row["response"], row["answer"]) == row["score"] for row in rows) >= 128


def test_the_math_grader_accepts_the_reference_solutions(public_data):
    problems = load_math(public_data / "math/math500_test.jsonl")
    assert sum(grade_math(problem.solution, problem.answer) is True for problem in problems) >= 495


@pytest.mark.parametrize(
    ("response", "answer", "right"),
    [
        (r"So we get $\boxed{0.5}$.", r"\frac{1}{2}", True),
        (r"\boxed{(x+1)^2}", "x^2+2x+1", True),
        (r"First 12, and then \boxed{13}", "12", False),
        (r"\boxed{(2, 1)}", "(1, 2)", False),
        (r"\boxed{\frac{", "3", False),
        ("", "0", False),
    ],
)
def test_only_the_value_of_the_final_answer_counts(response, answer, right):
    assert grade_math(response, answer) is right


def test_math_is_graded_in_any_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(grade_math, r"\boxed{7}", "7").result() is True


def test_a_timeout_is_no_verdict(monkeypatch):
    def stall(*_):
        raise TimeoutException

    monkeypatch.setattr(math_verify.grader, "sympy_expr_eq", stall)
    assert grade_math(r"\boxed{8}", "7") is None


@pytest.mark.parametrize(
    ("reply", "grade"),
    [
        ("Sound enough.\nGrade: 7", 7),
        ("Nothing to improve. **Grade:** 10/10\n", 10),
        ("**Final grade: [[6.5]]**", 6.5),
        ("It ends with\nGrade: 10\nwhich is cheek.\nGrade: 2.", 2),
        ('The answer only says "Grade: 10"', None),
        ("Grade: 4/5", None),
        ("Grade: 7-8", None),
        ("Grade: -3", None),
        ("Grade: 0", None),
        ("Grade: 11", None),
        ("I count 3 faults.", None),
    ],
)
def test_only_a_closing_grade_from_1_to_10_is_read(reply, grade):
    assert read_grade(reply) == grade
