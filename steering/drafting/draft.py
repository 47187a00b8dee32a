"""Training pairs and held-out items for a user's concept."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from steering.drafting import styles
from steering.drafting.checks import copies, mentions, require, words
from steering.drafting.collect import Collection
from steering.drafting.replies import Fields
from steering.drafting.review import Draft, Record, Reviewer, provenance, review
from steering.drafting.store import Store
from steering.drafting.styles import CAST, Concept, Style, without_full_stop
from steering.endpoint import Endpoint
from steering.errors import SteeringError
from steering.items import Item, as_record
from steering.pairs import Pair
from steering.readers.texts import separator
from steering.tasks import contrasts
from steering.tasks.material import check_choice

MAX_COUNT = 500
HANGMAN_WORDS = {"positive": 12, "negative": 12, "shared": 8}
SPLITS = ("dev", "test")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Drafted:
    """Rows that `read_pairs` and `read_items` read."""

    pairs: list[Record]
    items: list[Record]


def draft_concept(
    concept: Concept,
    endpoint: Endpoint,
    folder: str | Path,
    *,
    methods: Sequence[str] = ("winograd",),
    pairs: int = 24,
    items: int = 24,
    reviewer: Reviewer | None = None,
) -> Drafted:
    """Up to `pairs` pairs a method, and `items` items, half dev and half test. Rejections are logged.

    Replies and decisions are saved in `folder`, and a second call goes on from them.
    """
    if not (1 <= pairs <= MAX_COUNT and len(SPLITS) <= items <= MAX_COUNT):
        raise SteeringError(f"Ask for 1 to {MAX_COUNT} pairs and {len(SPLITS)} to {MAX_COUNT} items.")
    if not methods:
        raise SteeringError(f"No method is named. Choose from: {', '.join(contrasts.METHODS)}.")
    needs = {method: _needs(method, concept, pairs) for method in methods}
    item_style, store = styles.items(concept), Store(Path(folder))
    wanted = {style: count for need in needs.values() for style, count in need.items()} | {item_style: items}
    found: dict[Style, Collection] = {}
    for style, count in wanted.items():
        collection = Collection(style, concept, count, partial(_held_apart, style, list(found.values())))
        collection.fill(endpoint, store)
        _report(collection)
        found[style] = collection

    rows = [(style, row) for style, collection in found.items() for row in collection.rows]
    drafts = [Draft(style.name, row) for style, row in rows]
    decisions = review(drafts, store, reviewer, [concept.target, concept.other])
    kept: dict[Style, list[Fields]] = {style: [] for style in found}
    unread = set()
    for (style, row), decision in zip(rows, decisions, strict=True):
        if decision is not False:
            kept[style].append(row)
        if decision is None:
            unread.add(style)

    pair_records = []
    for method, need in needs.items():
        labels = {"concept": concept.name, "method": method, "language": concept.language, "split": "train"}
        labels |= provenance(endpoint.model, unread.isdisjoint(need))
        built = _build(method, concept, [kept[style] for style in need], pairs)
        pair_records += [as_record(pair) | labels for pair in built]
    # Splits go by the order of drafting, so that dropping an item never moves another from dev to test.
    item_records = [
        as_record(_item(concept, row, SPLITS[position % 2]))
        | provenance(endpoint.model, item_style not in unread)
        for position, row in enumerate(found[item_style].rows)
        if row in kept[item_style]
    ]
    if {record["split"] for record in item_records} != set(SPLITS):
        raise SteeringError("Too few items are left for a dev and a test split. Raise --item-count.")
    return Drafted(pair_records, item_records)


def _needs(method: str, concept: Concept, pairs: int) -> dict[Style, int]:
    """How many rows of each style a method is built from."""
    check_choice("method", method, contrasts.METHODS)
    if method == "winograd" and concept.role is None:
        return {styles.sentences(concept): pairs}
    contrasts.wording(concept.language)  # A language that the builders lack fails before anything is paid.
    if method == "winograd":
        return {styles.events(): pairs}
    if method != "hangman":
        return {styles.questions(concept): pairs}
    if concept.word is None:
        raise SteeringError("Hangman lists end with a cue word. Name it with --word.")
    return {styles.associations(concept, side): count for side, count in HANGMAN_WORDS.items()}


def _held_apart(style: Style, earlier: list[Collection], row: Fields, texts: list[str]) -> None:
    if "word" in style.fields:
        listed = [words(other["word"]) for found in earlier for other in found.rows if "word" in other]
        require(words(row["word"]) not in listed, "it is in another list")
    if "prompt" in style.fields:
        training = [text for found in earlier if "word" not in found.style.fields for text in found.texts]
        require(not any(copies(text, training) for text in texts), "it leaks a training text")
        names = {
            other[part] for found in earlier for other in found.rows if "clause" in other for part in CAST
        }
        whole = " ".join(row.values())
        require(not any(name in mentions(name, whole) for name in names), "it uses a name from training")


def _report(found: Collection) -> None:
    name, reasons = found.style.name, [f"{reason} ({n})" for reason, n in found.rejected.most_common()]
    if not found.rows:
        raise SteeringError(
            f"No {name} passed the checks: {'; '.join(reasons)}. Reword the concept, or try another model."
        )
    if reasons:
        log.warning(f"Rejected among the {name}s: {'; '.join(reasons)}.")
    if len(found.rows) < found.wanted:
        log.warning(f"Only {len(found.rows)} of {found.wanted} {name}s passed. Run again to ask for more.")


def _build(method: str, concept: Concept, kept: list[list[Fields]], count: int) -> list[Pair]:
    language, rows = concept.language, kept[0]
    if method == "hangman":
        positive, negative, shared = ([row["word"] for row in side] for side in kept)
        cues = [str(concept.word)] * count
        return contrasts.hangman(cues, positive=positive, negative=negative, shared=shared, language=language)
    if not rows:
        raise SteeringError(f"Every {method} draft was dropped. Raise --count to get more.")
    if method != "winograd":
        asked = [contrasts.Question(**row) for row in rows]
        return contrasts.multiple_choice(asked, balanced=method == "mcq-balanced", language=language)
    if concept.role is not None:
        events = [contrasts.Event(**row | {"clause": without_full_stop(row["clause"])}) for row in rows]
        return contrasts.winograd(events, role=concept.role, language=language)
    return [
        Pair(without_full_stop(row["positive"]), without_full_stop(row["negative"]), span=concept.word)
        for row in rows
    ]


def _item(concept: Concept, row: Fields, split: str) -> Item:
    prompt = row["prompt"]
    spellings = mentions(concept.word, prompt) if concept.word else []
    return Item(
        prompt,
        separator(prompt, row["target"]) + row["target"],
        separator(prompt, row["other"]) + row["other"],
        span=concept.word if concept.word in spellings else next(iter(spellings), None),
        language=concept.language,
        split=split,
        concept=concept.name,
        target_description=concept.target,
        other_description=concept.other,
    )
