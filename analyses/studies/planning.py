"""How much work a study is, before any of it is done."""

from typing import Any

from analyses.judges import EmbeddingJudge
from analyses.race import round_sizes
from analyses.studies.design import cells_of, checked_materials, targets_of
from analyses.studies.material import Material
from analyses.studies.spec import Study
from steering.model import Model


def plan_study(study: Study, model: Model) -> list[dict[str, Any]]:
    """For each experiment, about how many pairs it reads and texts it scores and generates. Loads no weights."""
    materials = checked_materials(study, model, EmbeddingJudge())
    return [_plan(study, model, material) for material in materials]


def _plan(study: Study, model: Model, material: Material) -> dict[str, Any]:
    spec = material.experiment
    cells = cells_of(study, material, range(model.n_layers), "add")
    variants, modes = len(spec.aggregators) * len(spec.operators), len(spec.positions)
    scored = generated = 0
    for origin in material.origins:
        dev = material.testbed(origin, "dev")
        sizes = round_sizes(len(dev.items), len(cells), study.race)
        raced = sum(
            (size - done) * min(len(cells), max(len(cells) >> number, modes * (study.finalists + 1)))
            for number, (done, size) in enumerate(zip([0, *sizes], sizes, strict=False))
        )
        finals = len(dev.items) * modes * (3 * study.finalists + 1)
        targets = targets_of(material, origin)
        curve = (
            len({cell.layer for cell in cells}) + len({cell.strength for cell in cells}) if spec.curves else 0
        )
        repeats = [modes if t.kind == "main" else 1 for t in targets]
        steered = sum(len(t.bed.items) * n for t, n in zip(targets, repeats, strict=True)) + curve * len(
            targets[0].bed.items
        )
        controls = sum(
            2 * study.control_draws * len(t.bed.items) * n
            for t, n in zip(targets, repeats, strict=True)
            if t.kind in ("main", "transfer")
        )
        scored += raced + steered + (0 if dev.judge else finals + controls)
        generated += (finals + steered + controls if dev.judge else 0) + (0 if dev.has_margins else raced)
    return {
        "task": spec.task,
        "pairs": sum(len(pairs) for _, pairs in material.pair_sets),
        "arms": len(material.origins) * variants,
        "cells an arm": len(cells),
        "texts scored": scored * variants,
        "texts generated": generated * variants,
    }
