"""What a vector has to beat: an instruction, and fine-tuning."""

from collections.abc import Iterator
from dataclasses import replace

from analyses.arms import Target, Trial, new_trial
from analyses.evaluation import assemble, full_ask
from analyses.items import Testbed
from analyses.measuring import measure
from analyses.studies.design import targets_of
from analyses.studies.material import SENSES, Material, Origin
from analyses.studies.side_effects import SideEffects
from analyses.studies.spec import Study
from steering.errors import SteeringError
from steering.items import Item
from steering.model import Model


def baseline_trials(
    study: Study, model: Model, material: Material, side_effects: SideEffects
) -> Iterator[Trial]:
    """One baseline of each kind for each language and template, on the same items as the vectors."""
    spec = material.experiment
    for origin in {(origin.language, origin.template): origin for origin in material.origins}.values():
        targets = [target for target in targets_of(material, origin) if target.kind in ("main", "template")]
        if "prompting" in spec.baselines:
            bed = targets[0].bed
            instructed = bed.with_items(
                [_instructed(item, spec.instruction or material.instruction) for item in bed.items]
            )
            yield _trial(model, model, material, origin, "prompting", targets[0], instructed)
        if "fine-tuning" in spec.baselines and not model.remote:
            from steering.finetuning import fine_tuned

            texts = material.training_texts(origin)
            with fine_tuned(model, texts, **study.fine_tuning.model_dump(), seed=study.seed) as tuned:
                trials = [_trial(model, tuned, material, origin, "fine-tuning", t, t.bed) for t in targets]
                side_effects.measure(tuned, trials[:1])
            yield from trials


def _instructed(item: Item, instruction: str) -> Item:
    for field in ("span", "target_description", "other_description"):
        if f"{{{field}}}" in instruction:
            if not getattr(item, field):
                raise SteeringError(
                    f"The prompting baseline's instruction needs a {field}. Set `instruction`."
                )
            instruction = instruction.replace(f"{{{field}}}", getattr(item, field))
    return replace(item, preamble=item.preamble + instruction)


def _trial(
    base: Model, treated: Model, material: Material, origin: Origin, method: str, target: Target, bed: Testbed
) -> Trial:
    nothing = [None] * len(bed.items)
    (table,) = measure(treated, [full_ask(bed, nothing, fluency=False)])
    (unsteered,) = measure(base, [full_ask(target.bed, nothing, fluency=False)])
    labels = {"task": material.experiment.task, **origin._asdict(), "aggregator": "none", "operator": "none"}
    labels |= {"method": method, "concept": SENSES if origin.concept == SENSES else "none"}
    return new_trial(
        labels,
        "baseline",
        target,
        assemble(target.bed, [("steered", -1), ("unsteered", -1)], [table, unsteered]),
    )
