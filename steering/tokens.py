"""Text to tokens, with the positions that are preamble, prompt and span."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from steering.errors import SteeringError
from steering.items import Item
from steering.pairs import Messages

POSITIONS = ("all", "prompt", "last", "generated", "span")
# Llama 3.2's template would print today's date, and so change every result overnight. This is Llama 3.1's.
CHAT_DATE = "26 Jul 2024"
_MARKER = "\ue000"
# A letter of a script that puts spaces between words, so not Thai, kana, Han or Hangul.
_SPACED_LETTER = r"[^\W\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af]"


@dataclass(frozen=True)
class Encoded:
    tokens: tuple[int, ...]
    start: int
    """The first token after the preamble; 0 where there is none."""
    first: int
    """The first token that overlaps the prompt's text, so never a BOS."""
    span: tuple[int, ...] | None
    moved: str = ""
    """Trailing spaces that were taken off, and belong before a continuation."""

    def steered(self, positions: str, length: int) -> Sequence[int]:
        """The steered positions once the sequence has grown to `length` tokens."""
        end = len(self.tokens)
        if positions != "span":
            starts = {"all": self.start, "prompt": self.first, "last": end - 1, "generated": end - 1}
            return range(starts[positions], length if positions in ("all", "generated") else end)
        if self.span is None:
            raise SteeringError('positions="span" needs the words to steer. Give each Item a span.')
        return self.span


def encode(tokenizer: Any, item: Item, *, content_only: bool = False, trim: bool = False) -> Encoded:
    """An item's preamble and prompt as one string of tokens.

    `content_only` stops before a chat template's closing tokens, and `trim` before trailing spaces.
    """
    if isinstance(item.prompt, str):
        text = item.preamble + item.prompt
        contents = [(len(item.preamble), len(text))]
    elif not isinstance(item.prompt, Sequence):
        raise SteeringError(f"{excerpt(item.prompt)} is neither text nor a list of messages. Give text.")
    else:
        system = [{"role": "system", "content": item.preamble}] if item.preamble else []
        text, contents = _render(tokenizer, [*system, *item.prompt], content_only)
    begin, whole = contents[0][0], text
    text = text.rstrip(" ") if trim else text
    if not any(text[start:end].strip() for start, end in contents):
        raise SteeringError("A prompt is empty. Remove it, or give it some text.")

    has_bos = bool(tokenizer.bos_token) and text.startswith(tokenizer.bos_token)
    encoding = tokenizer(text, add_special_tokens=not has_bos, return_offsets_mapping=True, verbose=False)
    offsets = encoding["offset_mapping"]
    first = next(index for index, (_, end) in enumerate(offsets) if end > begin)
    span = None
    if item.span is not None:
        mentions = _mentions(text, contents, item)
        span = tuple(
            i for i, (a, b) in enumerate(offsets) if any(a < end and start < b for start, end in mentions)
        )
    return Encoded(tuple(encoding["input_ids"]), first if begin else 0, first, span, whole[len(text) :])


def as_chat(item: Item) -> Item:
    """The item with a raw prompt as the user's turn. The template's own line break then opens the reply."""
    if not isinstance(item.prompt, str):
        return item
    target, other = (text and text.lstrip("\n") for text in (item.target, item.other))
    return replace(item, prompt=[{"role": "user", "content": item.prompt}], target=target, other=other)


def excerpt(text: object) -> str:
    return repr(text) if len(repr(text)) <= 70 else repr(text)[:67] + "..."


def _render(tokenizer: Any, messages: Messages, content_only: bool) -> tuple[str, list[tuple[int, int]]]:
    """The chat as text, and where the contents after the system message lie in it."""
    if not tokenizer.chat_template:
        raise SteeringError("This model has no chat template. Give raw text, or use an instruct model.")
    if not all(isinstance(m, dict) and isinstance(m.get("content"), str) and "role" in m for m in messages):
        raise SteeringError(
            f"{excerpt(messages)} is neither text nor a list of messages with role and content."
        )
    spoken = [index for index, message in enumerate(messages) if message["role"] != "system"]
    if not spoken:
        raise SteeringError("A chat has no user message. Remove it, or add one.")
    unfinished = content_only or messages[-1]["role"] == "assistant"

    def render(chat: Messages) -> str:
        return tokenizer.apply_chat_template(
            chat, tokenize=False, add_generation_prompt=not unfinished, date_string=CHAT_DATE
        )

    # Templates may trim or wrap a content, so find it by what stands around a marker in its place.
    text, contents = render(messages), []
    for index in spoken:
        marked = [{**m, "content": _MARKER} if i == index else m for i, m in enumerate(messages)]
        before, _, after = render(marked).partition(_MARKER)
        contents.append((len(before), len(text) - len(after)))
    return text[: contents[-1][1]] if unfinished else text, contents


def _mentions(text: str, contents: list[tuple[int, int]], item: Item) -> list[tuple[int, int]]:
    """Whole-word mentions, so that "rice" is not found in "price"."""
    words = (item.span or "").strip()
    before = f"(?<!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, words[:1]) else ""
    after = f"(?!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, words[-1:]) else ""
    pattern = re.compile(before + re.escape(words) + after)
    found = [
        (start + m.start(), start + m.end())
        for start, end in contents
        for m in pattern.finditer(text[start:end])
    ]
    if not words or not found:
        raise SteeringError(
            f"The span {item.span!r} is not in the prompt {excerpt(item.prompt)}. It must match whole words, case too."
        )
    if item.mention is None:
        return found
    if not -len(found) <= item.mention < len(found):
        raise SteeringError(
            f"{excerpt(item.prompt)} mentions {words!r} {len(found)} time(s), so it has no mention {item.mention}. "
            "Mentions count from 0."
        )
    return [found[item.mention]]
