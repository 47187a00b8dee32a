"""From a study to its vectors and arms."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import xarray as xr

from analyses.arms import Arm, Target
from analyses.judges import Judge
from analyses.selection import grid
from analyses.settings import Setting, known_layers, vectors_for
from analyses.studies.material import SENSES, Guilt, Material, Origin, Polysemy
from analyses.studies.own_files import OwnFiles
from analyses.studies.spec import Study
from steering.errors import SteeringError
from steering.extraction import extract_many
from steering.model import Model
from steering.vectors import one_vector, select


def checked_materials(study: Study, model: Model, judge: Judge) -> list[Material]:
    """Each experiment's material, after whatever can fail on the inputs alone. No weights load."""
    kinds: dict[str, type[Material]] = {"guilt": Guilt, "polysemy": Polysemy}
    materials = [kinds.get(spec.task, OwnFiles)(spec, model, judge, study.seed) for spec in study.experiments]
    for material in materials:
        _check(study, model, material)
    return materials


def resolved(study: Study, model: Model, materials: Sequence[Material]) -> Study:
    """The study with what its defaults came to, so that it means the same on another day or machine."""
    study = study.model_copy(deep=True)
    if all(material.vectors is None for material in materials):
        study.layers = study_layers(study, range(model.n_layers))
    if not model.remote and not Path(model.name).is_dir():
        study.revision = model.revision
    for spec, material in zip(study.experiments, materials, strict=True):
        spec.methods = list(dict.fromkeys(origin.method for origin in material.origins))
        if isinstance(material, Guilt | Polysemy):
            spec.languages = material.languages
        if isinstance(material, Polysemy):
            spec.nouns = material.nouns
    return study


def study_layers(study: Study, layers: Sequence[int]) -> list[int]:
    """The study's layers among those that exist: its list, or else the middle one of every `layer_step`."""
    if study.layers is None:
        return list(layers[min(study.layer_step, len(layers)) // 2 :: study.layer_step])
    if wrong := [layer for layer in study.layers if layer not in layers]:
        raise SteeringError(f"There is no layer {wrong[0]}. Choose from {layers[0]} to {layers[-1]}.")
    return study.layers


def cells_of(study: Study, material: Material, layers: Sequence[int], operator: str) -> list[Setting]:
    spec = material.experiment
    return grid(study_layers(study, layers), spec.strengths or study.strengths, spec.positions, operator)


def targets_of(material: Material, origin: Origin) -> list[Target]:
    spec = material.experiment

    def target(kind: str, where: Origin, guilty: bool = True) -> Target:
        return Target(kind, where.language, where.template, material.testbed(where, "test", guilty))

    return [
        target("main", origin),
        *(
            target("template", origin._replace(template=t))
            for t in spec.test_templates
            if t != origin.template
        ),
        *(
            target("transfer", origin._replace(language=name))
            for name in material.languages
            if spec.transfer and name != origin.language
        ),
        *([target("specificity", origin, guilty=False)] if spec.specificity else []),
    ]


def _check(study: Study, model: Model, material: Material) -> None:
    cells_of(study, material, range(model.n_layers), "add")
    beds = [target.bed for origin in material.origins for target in targets_of(material, origin)]
    beds += [material.testbed(origin, "dev") for origin in material.origins]
    for bed in {id(bed): bed for bed in beds}.values():
        for item in bed.items:
            encoded = model.encode(item, extra=bed.max_new_tokens if bed.judge else 1)
            for positions in material.experiment.positions:
                encoded.steered(positions, 0)


def extract_vectors(study: Study, model: Model, materials: Sequence[Material]) -> list[xr.Dataset]:
    """Each experiment's vectors. The template and the aggregator are dims where the study varies them."""
    templates = {origin.template for material in materials for origin in material.origins} - {"none"}
    aggregators = {name for material in materials for name in material.experiment.aggregators}
    datasets = []
    for material in materials:
        spec = material.experiment
        sets = [
            (
                {
                    key: label
                    for key, label in origin._asdict().items()
                    if key != "template" or len(templates) > 1
                },
                pairs,
            )
            for origin, pairs in material.pair_sets
        ]
        aggregator = spec.aggregators if len(aggregators) > 1 else spec.aggregators[0]
        datasets.append(
            extract_many(model, sets, aggregator=aggregator, read=spec.read, chat=spec.chat, seed=study.seed)
            if material.vectors is None
            else material.vectors
        )
    return datasets


def merged(datasets: Sequence[xr.Dataset]) -> xr.Dataset:
    try:
        return xr.merge(datasets, join="outer", compat="no_conflicts") if len(datasets) > 1 else datasets[0]
    except xr.MergeError as error:
        raise SteeringError(
            "Two experiments give different vectors the same labels, or different models. Make them separate studies."
        ) from error


def arms_of(study: Study, material: Material, vectors: xr.Dataset) -> list[Arm]:
    spec, arms = material.experiment, []
    stored = material.vectors is not None and "aggregator" in vectors.dims
    aggregators = [str(name) for name in vectors["aggregator"].values] if stored else spec.aggregators
    for origin, aggregator, operator in product(material.origins, aggregators, spec.operators):
        labels = {"task": spec.task, **origin._asdict(), "aggregator": aggregator, "operator": operator}
        own = select(
            vectors,
            **{dim: label for dim, label in labels.items() if dim in vectors.dims and label != SENSES},
        )
        if "aggregated_by" in own.coords:  # a user's file says for itself how it was made
            labels["aggregator"] = next(
                (n for n in own["aggregated_by"].values.flat if isinstance(n, str)), aggregator
            )
        dev, targets = material.testbed(origin, "dev"), targets_of(material, origin)
        chosen = (
            vectors_for(own, [*dev.items, *targets[0].bed.items])
            if origin.concept == SENSES
            else one_vector(own)
        )
        arms.append(
            Arm(
                labels,
                chosen,
                cells_of(study, material, known_layers(chosen), operator),
                dev,
                targets,
                spec.curves,
            )
        )
    return arms
