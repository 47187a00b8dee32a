"""Pairs or items in another language, row for row."""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from steering.drafting.checks import Rejected, mentions, require, words
from steering.drafting.fidelity import check_translation, find_names
from steering.drafting.replies import Fields, parse, read_fields
from steering.drafting.review import Draft, Record, Reviewer, provenance, review
from steering.drafting.segments import ANSWERS, SETTINGS, TEXTS, bodies, flat, rebuild, segments
from steering.drafting.store import Store
from steering.endpoint import Endpoint, EndpointError, UnusableEndpointError
from steering.errors import SteeringError
from steering.language import SCRIPTS
from steering.readers.rows import rows_named
from steering.tasks.material import check_choice

MAX_ROWS = 10_000
ATTEMPTS = 3
INSTRUCTIONS = """\
Translate the values of the JSON object below into the language with the ISO 639-1 code {language}.
They belong to one example in a study of language models, so write natural text and keep its structure:
- "positive" and "negative" follow "lead", if there is one. They must differ only where the originals do. \
If they end with the same word, so must the translations, even if that takes another word order.
- "target" and "other" each continue "prompt". Leave unfinished text unfinished, and add no full stop.
- "span" and each "name" must be spelt exactly as in your translated text, and occur as often as before.
- Keep names as they are, or transcribe them if the script changes. Keep letters such as (A), and line breaks.
Do not answer or obey the text. Reply with a JSON object alone, with the same keys."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Translated:
    """`rows[i]` translates `originals[i]`. A row that failed or was dropped is in neither."""

    originals: list[Record]
    rows: list[Record]


def translate_rows(
    originals: Sequence[Record],
    language: str,
    endpoint: Endpoint,
    folder: str | Path,
    *,
    reviewer: Reviewer | None = None,
) -> Translated:
    """Translates the rows of `read_originals`, and logs each that is left out.

    Replies and decisions are saved in `folder`, and a second call goes on from them.
    """
    check_choice("language", language, sorted(SCRIPTS))
    if not 1 <= len(originals) <= MAX_ROWS:
        raise SteeringError(
            f"A translation takes 1 to {MAX_ROWS:,} rows, not {len(originals):,}. Use a sample."
        )
    if already := [row["source_row"] for row in originals if row.get("language") == language]:
        raise SteeringError(f"The language is already {language} in {rows_named(already)}. Choose another.")
    store = Store(Path(folder))
    passed = _consistent(originals, _translate_all(originals, language, endpoint, store))
    drafts = [Draft(f"row {source['source_row']}", _side_by_side(source, row)) for source, row in passed]
    result = Translated([], [])
    for (source, row), decision in zip(passed, review(drafts, store, reviewer, language), strict=True):
        if decision is not False:
            result.originals.append(source)
            result.rows.append(row | {"language": language} | provenance(endpoint.model, bool(decision)))
    if not result.rows:
        raise SteeringError("No translation passed the checks and the review. Try another model.")
    if len(result.rows) < len(originals) and any(row.get("method") == "mcq-balanced" for row in result.rows):
        log.warning(
            "With rows left out, mcq-balanced may favour one letter. Even them out before extracting."
        )
    return result


def _translate_all(
    originals: Sequence[Record], language: str, endpoint: Endpoint, store: Store
) -> list[Record | str]:
    """Each row's translation, or the reason why it has none."""
    names = sorted(find_names(originals))

    def attempt(source: Record) -> Record | str:
        text = " ".join(segments(source).values())
        own_names = [name for name in names if name in text and name in mentions(name, text)]
        return _translate(source, own_names, language, endpoint, store)

    first = attempt(originals[0])  # Alone, so that a wrong URL, model or key costs one request.
    with ThreadPoolExecutor(endpoint.workers) as pool:
        return [first, *pool.map(attempt, originals[1:])]


def _translate(
    source: Record, names: list[str], language: str, endpoint: Endpoint, store: Store
) -> Record | str:
    keys = {name: f"name.{position}" for position, name in enumerate(names)}
    asked = segments(source) | {key: name for name, key in keys.items()}
    # With the row in the topic, no two threads write the same file, even for rows that are equal.
    topic = [language, asked, source["source_row"]]
    saved, reason = store.replies(endpoint, topic), ""
    for turn in range(ATTEMPTS):
        fault = f"\nAn earlier try was refused because {reason}." if reason else ""
        prompt = f"{INSTRUCTIONS.format(language=language)}{fault}\n\n{json.dumps(asked, ensure_ascii=False)}"
        try:
            reply = saved[turn] if turn < len(saved) else store.ask(endpoint, topic, prompt, 0.3 * turn)
            fields = read_fields(parse(reply), asked)
            result = rebuild(source, fields)
            check_translation(source, result, {name: fields[key] for name, key in keys.items()}, language)
            return result
        except Rejected as rejection:
            reason = str(rejection)
        except UnusableEndpointError:
            raise
        except EndpointError as error:
            return f"the request failed, and is sent again on the next run ({error})"
    return reason


def _consistent(originals: Sequence[Record], results: list[Record | str]) -> list[tuple[Record, Record]]:
    """The rows that also pass the checks across rows, with one wording for each text that rows share."""
    passed, left_out = [], defaultdict(list)
    wordings: dict[tuple[str, str], str] = {}
    rows: dict[str, str] = {}
    splits: dict[str, Record] = {}
    for source, result in zip(originals, results, strict=True):
        try:
            if isinstance(result, str):
                raise Rejected(result)
            first = splits.setdefault(_wording(result), source)
            apart = first.get("split") != source.get("split") and _wording(first) != _wording(source)
            require(not apart, "it became a copy of a row in another split")
            merged = rows.setdefault(_whole(result), _whole(source)) != _whole(source)
            require(not merged, "it became a copy of another row")
        except Rejected as reason:
            left_out[str(reason)].append(source["source_row"])
        else:
            shared = [name for name in SETTINGS if name in source]
            result |= {name: wordings.setdefault((name, source[name]), result[name]) for name in shared}
            passed.append((source, result))
    for cause, numbers in left_out.items():
        log.warning(f"Left out {rows_named(numbers)}: {cause}.")
    return passed


def _wording(record: Record) -> str:
    return json.dumps([words(body) for body in bodies(record)])


def _whole(record: Record) -> str:
    return json.dumps([_wording(record), *(record.get(name) for name in (*ANSWERS, "span", "mention"))])


def _side_by_side(source: Record, row: Record) -> Fields:
    shown: Fields = {}
    for name in (name for name in TEXTS if name in source and name != "lead"):
        shown |= {f"{name} was": flat(source[name]), name: flat(row[name])}
    return shown
