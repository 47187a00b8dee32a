"""An experiment on a user's own pairs or vectors, and items."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import xarray as xr

from analyses.items import (
    NEW_TOKENS,
    Testbed,
    checked_items,
    group_of,
    is_described,
    make_testbed,
    split_items,
)
from analyses.studies.material import SENSES, Material, Origin, PairSets
from analyses.studies.spec import Files
from steering.errors import SteeringError
from steering.items import Item
from steering.readers.items import read_items
from steering.readers.pairs import KNOWN_COLUMNS, table_pairs
from steering.readers.tables import read_rows
from steering.storage import load_vectors
from steering.vectors import select


class OwnFiles(Material):
    def _load(self) -> None:
        spec = self.experiment
        self.items = self._read_items()
        self.dev, self.test = split_items(self.items, self.seed)
        if spec.vectors is None:
            self.pair_sets = [(origin, pairs[: spec.max_pairs]) for origin, pairs in self._read_pairs()]
            found = [origin for origin, _ in self.pair_sets]
        else:
            self.vectors, self.pair_sets = load_vectors(spec.vectors), []
            found = _origins_in(self.vectors)
        for key, wanted in (
            ("method", spec.methods),
            ("concept", spec.concepts),
            ("language", spec.languages),
        ):
            present = sorted({getattr(origin, key) for origin in found})
            if missing := [label for label in wanted or () if label not in present]:
                raise SteeringError(f"{spec.task} has no {key} {missing[0]!r}. It has: {', '.join(present)}.")
            found = [origin for origin in found if getattr(origin, key) in (wanted or present)]
        self.pair_sets = [(origin, pairs) for origin, pairs in self.pair_sets if origin in found]
        if len({item.concept for item in self.items}) > 1 and len({origin.concept for origin in found}) > 1:
            found = [origin._replace(concept=SENSES) for origin in found]
        self.origins = list(dict.fromkeys(found))
        spoken = [item.language for item in self.items if item.language]
        self.languages = list(dict.fromkeys([*(origin.language for origin in found), *spoken]))
        self._note_unused_items()
        if 0 < (described := sum(map(is_described, self.items))) < len(self.items):
            self.problems.append(
                f"Only {described} of {len(self.items)} items have both descriptions. Where one item lacks "
                "them, no text is judged, and success is preference."
            )

    def _note_unused_items(self) -> None:
        origins = self.origins
        if self.experiment.transfer:
            origins = [origin._replace(language=name) for origin in origins for name in self.languages]
        used = {id(item) for origin in origins for item in self._items_for(origin, self.items)}
        if unused := len(self.items) - len(used):
            self.problems.append(
                f"{unused} of {len(self.items)} items were not used: no vector has their language or concept."
            )

    def _items_for(self, origin: Origin, items: list[Item]) -> list[Item]:
        languages = {item.language for item in self.items}
        # Items in one language serve any vector, except where they would pass for another language's cell.
        if len(languages) > 1 or (self.experiment.transfer and None not in languages):
            items = [item for item in items if item.language == origin.language]
        if origin.concept in {item.concept for item in self.items}:
            items = [item for item in items if item.concept == origin.concept]
        return items

    def _testbed(self, origin: Origin, split: str, guilty: bool = True) -> Testbed:
        spec, items = self.experiment, self._items_for(origin, self.dev if split == "dev" else self.test)
        if not items:
            raise SteeringError(
                f"{spec.task} has no {split} items for {origin.concept} in {origin.language}. Add some."
            )
        # Over both splits, so that a setting is tested by the measure that chose it.
        both = self._items_for(origin, self.items)
        judge = self.judge if all(map(is_described, both)) else None
        bed = make_testbed(both, judge, spec.max_new_tokens or NEW_TOKENS, spec.chat)
        return bed.with_items(checked_items(_whole_groups(items, self._limit(split)), spec.chat))

    def _read_items(self) -> list[Item]:
        spec = self.experiment
        return [
            replace(
                item,
                language=language or item.language,
                target_description=spec.target_description or item.target_description,
                other_description=spec.other_description or item.other_description,
            )
            for language, source in _by_language(spec.items)
            for item in read_items(source, columns=spec.item_columns)
        ]

    def _read_pairs(self) -> PairSets:
        spec, sets = self.experiment, []
        for file_language, source in _by_language(spec.pairs):
            table = read_rows(source, expect=[*KNOWN_COLUMNS, *spec.pair_columns.values()])
            found = table_pairs(table, **spec.pair_columns)  # type: ignore[arg-type]
            unread = [f"columns not read: {', '.join(found.unused)}."] if found.unused else []
            self.problems += [f"{source}: {problem}" for problem in [*found.problems, *unread]]
            for (method, concept, language, split), pairs in found.grouped(
                "method", "concept", "language", "split"
            ).items():
                if split in (None, "train"):
                    labels = method or (spec.methods or ["custom"])[0], concept or spec.task
                    sets.append((Origin(*labels, file_language or language or self.languages[0]), pairs))
        if not sets:
            raise SteeringError(
                f"{spec.pairs} has a split column, and no pair in it is marked train. Mark some."
            )
        return sets


def _by_language(files: Files | None) -> list[tuple[str | None, str]]:
    return list(files.items()) if isinstance(files, dict) else [(None, str(files))]


def _origins_in(vectors: xr.Dataset) -> list[Origin]:
    dims = [dim for dim in Origin._fields if dim in vectors.dims]
    combinations = [
        dict(zip(dims, map(str, labels), strict=True))
        for labels in product(*(vectors[d].values for d in dims))
    ]
    return [
        Origin(**labels)
        for labels in combinations
        if np.isfinite(select(vectors, **labels)["direction"]).any()
    ]


def _whole_groups(items: Sequence[Item], limit: int | None) -> list[Item]:
    groups = {group_of(item) for item in items[:limit]}
    return [item for item in items if group_of(item) in groups]
