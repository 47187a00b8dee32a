"""A conversation as a prompt: through the chat template, or as plain text for a model without one."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

from steering.items import Item

ROLES = ("user", "assistant")


def dialogue_item(tokenizer: Any, said: Sequence[str]) -> Item:
    """The prompt for the next answer. `said` alternates user and assistant, and ends with the user."""
    messages = [{"role": role, "content": text} for role, text in zip(cycle(ROLES), said)]
    if tokenizer.chat_template:
        return Item(messages)
    return Item("".join(f"{m['role'].title()}: {m['content']}\n\n" for m in messages) + "Assistant:")


def own_answer(tokenizer: Any, text: str) -> str:
    """A base model goes on to write the user's next turn too, which is no part of its answer."""
    return (text if tokenizer.chat_template else text.partition("\nUser:")[0]).strip()
