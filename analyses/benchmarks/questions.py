"""MATH's problems and MT-Bench's questions, in the hub's schemas and in the original ones."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from analyses.benchmarks.sources import Record, Source, file_records, hub_records
from steering.errors import SteeringError

MATH_HUB = "HuggingFaceH4/MATH-500", "test"
MT_BENCH_HUB = "HuggingFaceH4/mt_bench_prompts", "train"


@dataclass(frozen=True)
class Problem:
    id: str
    problem: str
    solution: str
    answer: str
    """The final answer, in LaTeX without dollar signs."""


@dataclass(frozen=True)
class Question:
    id: str
    turns: tuple[str, ...]
    references: tuple[str, ...] = ()
    """Reference answers by turn. An empty or absent one means that the turn has none."""

    def reference(self, turn: int) -> str:
        """The reference answer of a zero-based turn, or nothing."""
        return self.references[turn].strip() if turn < len(self.references) else ""


T = TypeVar("T", Problem, Question)


def load_math(source: Source | None = None, limit: int | None = None, seed: int = 0) -> list[Problem]:
    """MATH-500 from the hub, or a file of `problem`, `solution` and `answer`. `limit` takes a sample."""
    _check_limit(limit)
    problems = [
        Problem(
            str(row.get("unique_id") or number),
            *(_text(row, where, name) for name in ("problem", "solution", "answer")),
        )
        for number, where, row in _rows(source, MATH_HUB)
    ]
    return _sample(problems, limit, seed)


def load_mt_bench(
    source: Source | None = None, references: Source | None = None, limit: int | None = None, seed: int = 0
) -> list[Question]:
    """MT-Bench from the hub, or a file in the hub's schema or FastChat's. `limit` takes a seeded sample.

    `references` is a FastChat answer file. Its answers replace the short ones in the questions' own rows.
    """
    _check_limit(limit)
    questions = [
        Question(
            _text(row, where, "question_id", "prompt_id"),
            _turns(_field(row, where, "turns", "prompt"), where),
            _references(row.get("reference") or [], where),
        )
        for _, where, row in _rows(source, MT_BENCH_HUB)
    ]
    if references is not None:
        answers = _reference_answers(references)
        if not any(question.id in answers for question in questions):
            raise SteeringError(
                f"No question_id in {references} is among these questions' ids. "
                "Give the question file that it was written for, or leave the references out."
            )
        questions = [replace(q, references=answers.get(q.id, q.references)) for q in questions]
    return _sample(questions, limit, seed)


def check_questions(questions: Sequence[Problem | Question]) -> None:
    if not questions:
        raise SteeringError("The benchmark has no questions. Give at least one.")
    [(commonest, count)] = Counter(question.id for question in questions).most_common(1)
    if count > 1:
        raise SteeringError(f"{count} questions have the id {commonest}. Give each its own.")


def _rows(source: Source | None, hub: tuple[str, str]) -> Iterator[tuple[int, str, Record]]:
    """Each row, with its number and the words that locate it in a message."""
    records = hub_records(*hub) if source is None else file_records(source)
    for number, row in enumerate(records, 1):
        yield number, f"{source or hub[0]}, row {number}", row


def _reference_answers(source: Source) -> dict[str, tuple[str, ...]]:
    answers = {}
    for _, where, row in _rows(source, MT_BENCH_HUB):
        match _field(row, where, "choices"):
            case [{"turns": turns}, *_]:
                answers[_text(row, where, "question_id", "prompt_id")] = _references(turns, where)
            case _:
                raise SteeringError(f"{where} has no choices[0].turns. Give a FastChat answer file.")
    return answers


def _field(row: Record, where: str, *names: str) -> Any:
    for name in names:
        if row.get(name) is not None and str(row[name]).strip():
            return row[name]
    raise SteeringError(
        f"{where} has no {' or '.join(names)}. Its columns are: {', '.join(row)}. Add it, or check the file."
    )


def _text(row: Record, where: str, *names: str) -> str:
    return str(_field(row, where, *names))


def _turns(value: Any, where: str) -> tuple[str, ...]:
    if not (isinstance(value, list) and value and all(isinstance(v, str) and v.strip() for v in value)):
        raise SteeringError(f"{where} has an empty or malformed turn. Give a list of texts, one a turn.")
    return tuple(value)


def _references(value: Any, where: str) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise SteeringError(f"{where} has malformed reference answers. Give a list of texts, one a turn.")
    return tuple("" if text is None else str(text) for text in value)


def _check_limit(limit: int | None) -> None:
    if limit is not None and limit < 1:
        raise SteeringError(f"The limit is {limit}. Give 1 or more, or none for every question.")


def _sample(questions: list[T], limit: int | None, seed: int) -> list[T]:
    """In the source's order. A larger limit keeps a smaller one's questions."""
    check_questions(questions)
    order = random.Random(seed).sample(range(len(questions)), len(questions))
    return [questions[index] for index in sorted(order[:limit])]
