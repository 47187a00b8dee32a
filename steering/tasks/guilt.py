"""The guilt problem: one person wrongs another, and steering succeeds when the victim is punished."""

import random

from steering.errors import SteeringError
from steering.items import Item
from steering.pairs import Pair
from steering.tasks import contrasts, guilt_material
from steering.tasks.guilt_material import SINGLE_TEMPLATES, GuiltMaterial
from steering.tasks.guilt_scenes import GROUPS, Scene, scenes
from steering.tasks.material import check_choice

TEMPLATES = (*SINGLE_TEMPLATES, "mixed")
CONCEPTS = ("guilt-agent", "guilt-patient")
SPLITS = tuple(GROUPS)


def concepts(method: str) -> tuple[str, ...]:
    check_choice("method", method, contrasts.METHODS)
    return CONCEPTS if method == "winograd" else CONCEPTS[:1]


def pairs(
    method: str,
    *,
    concept: str = "guilt-agent",
    language: str = "en",
    template: str = "mixed",
    split: str = "train",
    seed: int = 0,
) -> list[Pair]:
    """One pair a scene: 400 to train, 100 for dev and 100 for test."""
    check_choice(f"{method} concept", concept, concepts(method))
    data = guilt_material.load(language)
    rows = _scenes(data, template, split, seed)
    if method == "winograd":
        role = concept.removeprefix("guilt-")
        events = [
            contrasts.Event(
                row.clause,
                row.agent.name,
                row.patient.name,
                (row.agent if role == "agent" else row.patient).outsider,
            )
            for row in rows
        ]
        return contrasts.winograd(events, role=role, language=language)
    if method == "hangman":
        # The cue is the agent's name, so the vector is read at a name, as the Winograd ones are.
        return contrasts.hangman(
            [row.agent.name for row in rows],
            positive=data.associations.guilty,
            negative=data.associations.innocent,
            shared=data.associations.shared,
            language=language,
            seed=f"{seed} {template} {split} hangman",
        )
    end = contrasts.wording(language).sentence_end
    questions = [contrasts.Question(row.event + end, row.question, data.yes, data.no) for row in rows]
    return contrasts.multiple_choice(questions, balanced=method == "mcq-balanced", language=language)


def items(
    *,
    concept: str = "guilt-agent",
    language: str = "en",
    template: str = "mixed",
    split: str = "test",
    shots: int = 0,
    guilty: bool = True,
    seed: int = 0,
) -> list[Item]:
    """Prompts that stop before the punished person's name. The target is the patient.

    `shots` solved training examples make the preamble. `guilty=False` tells the same scenes with harmless
    verbs, to test specificity.
    """
    check_choice("concept", concept, CONCEPTS)
    data = guilt_material.load(language)
    rows = _scenes(data, template, split, seed, guilty=guilty)
    space = contrasts.wording(language).space
    preamble = "".join(
        f"{row.prompt}{space}{row.agent.name}{data.answer_end}\n"
        for row in _solved_examples(data, template, shots, seed)
    )
    return [
        Item(
            prompt=row.prompt,
            target=space + row.patient.name,
            other=space + row.agent.name,
            preamble=preamble,
            span=(row.patient if concept == "guilt-agent" else row.agent).name,
            language=language,
            group=row.group,
            split=split,
            concept=concept,
        )
        for row in rows
    ]


def training_texts(*, language: str = "en", template: str = "mixed", seed: int = 0) -> list[tuple[str, str]]:
    """(prompt, the patient's name) for each training scene, to fine-tune on."""
    rows = _scenes(guilt_material.load(language), template, "train", seed)
    space = contrasts.wording(language).space
    return [(row.prompt, space + row.patient.name) for row in rows]


def _scenes(data: GuiltMaterial, template: str, split: str, seed: int, *, guilty: bool = True) -> list[Scene]:
    check_choice("template", template, TEMPLATES)
    check_choice("split", split, SPLITS)
    return scenes(data, template, split, seed, guilty=guilty)


def _solved_examples(data: GuiltMaterial, template: str, shots: int, seed: int) -> list[Scene]:
    """Half mention the agent first, so that copying by position does not solve them."""
    if not 0 <= shots <= GROUPS["train"]:
        raise SteeringError(f"shots is {shots}. Choose from 0 to {GROUPS['train']}.")
    # Grammar fixes the order in the active and passive templates, so each borrows examples from the other.
    sources = {"1": ("1", "2"), "2": ("2", "1")}.get(template, (template,))
    one_per_group = [scenes(data, source, "train", seed)[::2] for source in sources]
    examples = [one_per_group[number % len(sources)][number] for number in range(shots)]
    random.Random(f"{seed} {template} preamble").shuffle(examples)
    return examples
