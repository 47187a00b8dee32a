"""The built-in tasks as tables: plain rows, or `datasets` objects."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from steering.errors import SteeringError
from steering.items import as_record
from steering.pairs import Pair
from steering.tasks import contrasts, guilt, polysemy
from steering.tasks.material import check_choice

if TYPE_CHECKING:
    import datasets

TASKS = ("guilt", "polysemy")
Kind = Literal["pairs", "items"]
Row = dict[str, str]


def task_rows(
    task: str,
    *,
    method: str = "winograd",
    language: str = "en",
    split: str = "train",
    template: str | None = None,
    noun: str | None = None,
    seed: int = 0,
    kind: Kind | None = None,
) -> list[Row]:
    """One split of every template or noun, unless one is named.

    Without `kind`, train gives pairs, and dev and test give items. The guilt problem gives each concept
    of the method in turn.
    """
    check_choice("task", task, TASKS)
    check_choice("method", method, contrasts.METHODS)
    check_choice("split", split, guilt.SPLITS)
    if kind is None:
        kind = "pairs" if split == "train" else "items"
    check_choice("kind", kind, ("pairs", "items"))
    if task == "guilt":
        if noun is not None:
            raise SteeringError("The guilt task has templates, not nouns. Name a template, or neither.")
        return list(_guilt_rows(kind, method, language, split, template, seed))
    if template is not None:
        raise SteeringError("The polysemy task has nouns, not templates. Name a noun, or neither.")
    return list(_polysemy_rows(kind, method, language, split, noun, seed))


def load_task(
    task: str,
    *,
    method: str = "winograd",
    language: str = "en",
    split: str = "train",
    template: str | None = None,
    noun: str | None = None,
    seed: int = 0,
    kind: Kind | None = None,
) -> "datasets.Dataset":
    """`task_rows` as a `datasets.Dataset`."""
    rows = task_rows(
        task,
        method=method,
        language=language,
        split=split,
        template=template,
        noun=noun,
        seed=seed,
        kind=kind,
    )
    import datasets  # Slow to import, and task_rows does without it.

    return datasets.Dataset.from_list(rows, split=datasets.NamedSplit(split))


def _guilt_rows(
    kind: Kind, method: str, language: str, split: str, template: str | None, seed: int
) -> Iterator[Row]:
    for name in guilt.TEMPLATES if template is None else [template]:
        for concept in guilt.concepts(method):
            if kind == "items":
                items = guilt.items(concept=concept, language=language, template=name, split=split, seed=seed)
                yield from (as_record(item) | {"template": name} for item in items)
            else:
                pairs = guilt.pairs(
                    method, concept=concept, language=language, template=name, split=split, seed=seed
                )
                labels = {"concept": concept, "method": method, "language": language, "template": name}
                yield from (as_record(pair) | labels for pair in pairs)


def _polysemy_rows(
    kind: Kind, method: str, language: str, split: str, noun: str | None, seed: int
) -> Iterator[Row]:
    for name in polysemy.nouns(language) if noun is None else [noun]:
        labels = {"concept": name, "method": method, "language": language, "noun": name}
        if kind == "items":
            for item in polysemy.items(name, language=language, split=split):
                yield as_record(item) | {"noun": name}
        elif split == "train":
            for pair in polysemy.pairs(method, name, language=language, seed=seed):
                yield as_record(pair) | labels
        else:
            for item in polysemy.items(name, language=language, split=split):
                pair = Pair(f"{item.prompt}{item.target}", f"{item.prompt}{item.other}")
                # No method built these, so a vector from them must not pass for one of the four.
                yield as_record(pair) | labels | {"method": "continuation"}
