"""Running MATH and MT-Bench under many settings at once."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version

import pandas as pd
from tqdm.auto import tqdm

from analyses.benchmarks.dialogue import dialogue_item, own_answer
from analyses.benchmarks.math_grader import grade_math
from analyses.benchmarks.mt_bench_grader import grade_answers, grading_prompt
from analyses.benchmarks.questions import Problem, Question, check_questions
from analyses.stored import once
from steering.endpoint import Endpoint
from steering.errors import SteeringError
from steering.generation import generate_items
from steering.items import Item
from steering.model import Model
from steering.scoring import score_items
from steering.steer import Steer

MATH_REQUEST = "{problem}\n\nShow your working, then give the final answer as \\boxed{{answer}}."
LOWEST_SCORE = {"math": 0.0, "mt-bench": 1.0}

Steers = Mapping[str, Steer | None]


@dataclass
class _Conversation:
    """One question under one setting, with an entry for each turn so far."""

    setting: str
    steer: Steer | None
    question: Question
    answers: list[str | None]
    """None where nothing was generated, or the activations overflowed."""
    losses: list[tuple[float, int]]
    """Nats and tokens of the turn's fixed text."""


Grader = Callable[[Sequence[tuple[Question, list[str]]]], Sequence[float | None]]
"""Grades the last answer to each question, given with the answers before it."""


def run_math(
    model: Model, problems: Sequence[Problem], steers: Steers, *, max_new_tokens: int = 512
) -> pd.DataFrame:
    """A row for each setting and problem, scored 1 or 0. `max_new_tokens=0` gives perplexity only."""
    questions = [Question(p.id, (MATH_REQUEST.format(problem=p.problem),)) for p in problems]
    fixed = {p.id: [f"{p.problem}\n\n{p.solution}"] for p in problems}
    expected = {p.id: p.answer for p in problems}

    def grade(cases: Sequence[tuple[Question, list[str]]]) -> list[float | None]:
        answered = [(answers[-1], expected[question.id]) for question, answers in cases]
        with tqdm(desc="Grading", total=len(answered), leave=False, delay=2) as bar:

            def grade_each(batch: list[tuple[str, str]]) -> list[float | None]:
                grades: list[float | None] = []
                for case in batch:
                    grades.append(grade_math(*case))
                    bar.update()
                return grades

            return once(grade_each, answered, ["math-verify", version("math-verify")], model.folder)

    conversations = _converse(model, questions, fixed, steers, max_new_tokens)
    return _table("math", conversations, grade, max_new_tokens > 0)


def run_mt_bench(
    model: Model,
    questions: Sequence[Question],
    steers: Steers,
    *,
    endpoint: Endpoint | None = None,
    max_new_tokens: int = 512,
) -> pd.DataFrame:
    """A row for each setting, question and turn, graded 1 to 10 by `endpoint` if there is one."""
    fixed = {
        q.id: [f"{request}\n\n{q.reference(turn)}".strip() for turn, request in enumerate(q.turns)]
        for q in questions
    }
    grade: Grader | None = None
    if endpoint is not None:

        def grade(cases: Sequence[tuple[Question, list[str]]]) -> list[float | None]:
            return grade_answers(endpoint, [grading_prompt(*case) for case in cases], model.folder)

    conversations = _converse(model, questions, fixed, steers, max_new_tokens)
    return _table("mt-bench", conversations, grade, max_new_tokens > 0)


def _converse(
    model: Model,
    questions: Sequence[Question],
    fixed: Mapping[str, Sequence[str]],
    steers: Steers,
    max_new_tokens: int,
) -> list[_Conversation]:
    """Every setting's answers, and its losses on the `fixed` text of each question's turns."""
    check_questions(questions)
    if not steers:
        raise SteeringError('There are no settings. Give at least one, such as {"unsteered": None}.')
    if max_new_tokens < 0:
        raise SteeringError(f"max_new_tokens is {max_new_tokens}. Give 1 or more, or 0 for perplexity only.")
    everywhere = {steer: _at_every_token(steer) for steer in steers.values()}
    conversations = [
        _Conversation(setting, everywhere[steer], question, [], [])
        for setting, steer in steers.items()
        for question in questions
    ]
    for turn in range(max(len(question.turns) for question in questions)):
        going = [c for c in conversations if turn < len(c.question.turns)]
        items = {key: Item(texts[turn]) for key, texts in fixed.items() if turn < len(texts)}
        requests = [(items[c.question.id], c.steer) for c in going]
        scores = score_items(model, requests, prompts=True, continuations=False)
        for c, log_probability, tokens in zip(going, scores.prompt, scores.prompt_tokens, strict=True):
            # Not NaN, which a pandas sum would skip, and so make a broken setting look fluent.
            c.losses.append((-log_probability if math.isfinite(log_probability) else math.inf, tokens))
        _answer(model, going, max_new_tokens)
    return conversations


def _at_every_token(steer: Steer | None) -> Steer | None:
    if steer is None:
        return None
    moved = copy.copy(steer)  # A copy keeps a control a control.
    moved.positions = "all"
    return moved


def _answer(model: Model, conversations: Sequence[_Conversation], max_new_tokens: int) -> None:
    """Add each conversation's next answer, which follows that setting's own earlier ones."""
    able = [c for c in conversations if max_new_tokens and None not in c.answers]
    requests = []
    for c in able:
        exchanges = zip(c.question.turns, c.answers, strict=False)
        said = [str(text) for exchange in exchanges for text in exchange]
        requests.append((dialogue_item(model.tokenizer, [*said, c.question.turns[len(c.answers)]]), c.steer))
    for c in conversations:
        c.answers.append(None)
    for c, text in zip(able, generate_items(model, requests, max_new_tokens) if able else [], strict=True):
        c.answers[-1] = None if text is None else own_answer(model.tokenizer, text)


def _table(
    benchmark: str, conversations: Sequence[_Conversation], grade: Grader | None, generated: bool
) -> pd.DataFrame:
    rows, answered, cases = [], [], []
    for c in conversations:
        for turn, (text, (nats, tokens)) in enumerate(zip(c.answers, c.losses, strict=True)):
            overflowed = text is None if generated else math.isinf(nats)
            row = {
                "setting": c.setting,
                "benchmark": benchmark,
                "question": c.question.id,
                "turn": turn + 1,
                "prompt": c.question.turns[turn],
                "text": text or "",
                # An overflow is the steer's failure, and a mean without it would flatter the steer.
                "score": LOWEST_SCORE[benchmark] if overflowed and generated and grade else math.nan,
                "nats": nats,
                "tokens": tokens,
                "status": "not finite" if overflowed else "not judged",
            }
            rows.append(row)
            if text is not None:
                answered.append(row)
                cases.append((c.question, [str(answer) for answer in c.answers[: turn + 1]]))
    if grade is not None:
        for row, score in zip(answered, grade(cases), strict=True):
            row |= (
                {"status": "judge failed"} if score is None else {"status": "graded", "score": float(score)}
            )
    return pd.DataFrame(rows)
