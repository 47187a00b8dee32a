"""Settings: where and how hard to steer, for items that may each have their own vector."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import xarray as xr

from steering.errors import SteeringError
from steering.items import Item
from steering.steer import Steer
from steering.vectors import Vector, one_vector, select

Vectors = Vector | Mapping[str, Vector]
"""One vector for all items, or one for each `Item.concept`."""


class Setting(NamedTuple):
    layer: int
    strength: float
    positions: str = "all"
    operator: str = "add"


def vectors_for(vectors: xr.Dataset, items: Sequence[Item]) -> Vectors:
    """Each concept's vector where the dataset has several and the items name theirs; else the only vector."""
    concepts = dict.fromkeys(item.concept for item in items)
    if None in concepts or vectors.sizes.get("concept", 1) == 1:
        return one_vector(vectors)
    return {str(concept): one_vector(select(vectors, concept=concept)) for concept in concepts}


def steers_at(vectors: Vectors, setting: Setting, items: Sequence[Item]) -> list[Steer]:
    """The steer of each item."""

    def steer(vector: Vector) -> Steer:
        return Steer(vector, setting.layer, setting.strength, setting.operator, setting.positions)

    if isinstance(vectors, Vector):
        return [steer(vectors)] * len(items)
    if unknown := {item.concept for item in items} - vectors.keys():
        raise SteeringError(f"There is no vector for the items of {sorted(map(str, unknown))}. Extract one.")
    steers = {concept: steer(vectors[concept]) for concept in {str(item.concept) for item in items}}
    return [steers[str(item.concept)] for item in items]


def known_layers(vectors: Vectors) -> list[int]:
    listed = [vectors] if isinstance(vectors, Vector) else list(vectors.values())
    return sorted(set.intersection(*(set(vector.directions) for vector in listed)))
