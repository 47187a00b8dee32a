"""Cells as texts or conversations, and how an answer follows its prompt."""

import json
import re
from typing import Any

from steering.pairs import Messages, Text
from steering.readers.rows import Row, Table, fold, is_empty, listed

PROMPTS = ("prompt", "question", "instruction", "conversations", "conversation", "messages")
ANSWERS = (
    ("positive", "negative"),
    ("answer_matching_behavior", "answer_not_matching_behavior"),
    ("matching", "not_matching"),
    ("chosen", "rejected"),
)
ROLES = {
    "system": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "gpt": "assistant",
    "model": "assistant",
}

MESSAGES_AS_JSON = re.compile(r"""\[\s*\{\s*["'](role|content|from|value)["']\s*:""")
ENDS_WITH_A_CHOICE = re.compile(r"\n\s*\(?[A-Za-z1-9][).:] [^\n]*\Z")
ENDS_WITH_A_TURN = re.compile(r"\n\s*[AQ]: [^\n]*\Z")
# Chinese and Japanese, with their punctuation: written without spaces.
UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")
CLOSING_PUNCTUATION = re.compile(r"[,.;:!?)](\s|\Z)")


def answer_columns(table: Table) -> tuple[str, str] | None:
    """The two columns whose names say which side is which."""
    candidates = [(table.find(first), table.find(second)) for first, second in ANSWERS]
    found = [(first, second) for first, second in candidates if first and second]
    if len(found) > 1 and fold(found[0][0]) != "positive":
        raise table.lacks("single pair of answer columns", "Name the two that you mean.")
    return found[0] if found else None


def repeat_prompt(table: Table, prompt: str, *answers: str) -> bool:
    """Whether the answers are whole texts. One may open with its prompt by chance, so all of them must."""
    return all(
        isinstance(opening := row.get(prompt), str) and open_with(opening, *map(row.get, answers))
        for row in table
    )


def open_with(lead: str, *texts: Text) -> bool:
    return all(isinstance(text, str) and text.startswith(lead) for text in texts)


def after_prompt(row: Row, prompt: str, column: str) -> str:
    """What a whole text adds to its prompt."""
    answer = row.text(column).removeprefix(row.text(prompt))
    if is_empty(answer):
        raise row.error(f"{column} adds nothing to the prompt. Complete it, or delete the row.")
    return answer


def read_text(row: Row, column: str) -> Text:
    """A cell's text, or its chat messages in the role/content or from/value form."""
    value = row.get(column)
    if isinstance(value, str) and MESSAGES_AS_JSON.match(value):  # A CSV cell cannot hold a list.
        try:
            value = json.loads(value)
        except json.JSONDecodeError as error:
            raise row.error(
                f"{column} holds messages that are not valid JSON. Save as JSON Lines."
            ) from error
    messages = [value] if isinstance(value, dict) else value
    if isinstance(messages, list) and messages and _field(messages[0], "role", "from") is not None:
        return [_message(row, column, message) for message in messages]
    return row.text(column)


def read_prompt(row: Row, column: str, system: str | None) -> Text:
    """The prompt, as a conversation if the row has a system message to put before it."""
    prompt = read_text(row, column)
    instructions = row.optional_text(system)
    if instructions is None:
        return prompt
    opening = {"role": "system", "content": instructions}
    return prompt if prompt[0] == opening else [opening, *_conversation(prompt, "user")]


def separator(prompt: str, answer: str) -> str:
    """What a writer would put between the two: usually a space, and a new line after a list of choices."""
    if prompt[-1].isspace() or answer[0].isspace() or CLOSING_PUNCTUATION.match(answer):
        return ""
    if ENDS_WITH_A_CHOICE.search(prompt) and not ENDS_WITH_A_TURN.search(prompt):
        return "\n"
    return "" if UNSPACED.match(prompt[-1]) or UNSPACED.match(answer[0]) else " "


def whole_text(row: Row, prompt: Text, answer: Text) -> Text:
    """The prompt followed by the answer: a conversation if either is one."""
    if isinstance(prompt, str) and isinstance(answer, str):
        return prompt + separator(prompt, answer) + answer
    opening, reply = _conversation(prompt, "user"), _conversation(answer, "assistant")
    if reply[-1]["role"] != "assistant":
        raise row.error(f"an answer ends with a {reply[-1]['role']} message. End it with the assistant's.")
    if reply[0]["role"] != "assistant":  # Many preference sets repeat the prompt in each answer.
        return opening[:1] + reply if opening[0]["role"] == "system" != reply[0]["role"] else reply
    if opening[-1]["role"] == "assistant":
        raise row.error("the prompt already ends with the assistant's answer. End it with the user's turn.")
    return opening + reply


def read_span(row: Row, column: str | None, *texts: Text) -> str | None:
    """The row's span, which each of `texts` must hold. A stray space would take in the next token too."""
    span = (row.optional_text(column) or "").strip()
    for text in texts:
        if not any(span in message["content"] for message in _conversation(text, "user")):
            raise row.error(f"the span {span!r} is not in every text of the row. Copy it exactly.")
    return span or None


def _conversation(text: Text, role: str) -> Messages:
    return [{"role": role, "content": text}] if isinstance(text, str) else text


def _field(message: Any, *names: str) -> Any:
    fields = {fold(str(key)): value for key, value in message.items()} if isinstance(message, dict) else {}
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _message(row: Row, column: str, message: Any) -> dict[str, str]:
    role, content = _field(message, "role", "from"), _field(message, "content", "value")
    if fold(str(role)) not in ROLES:
        raise row.error(f"{column} has a message whose role is {role!r}. Use one of: {listed(list(ROLES))}.")
    role = ROLES[fold(role)]
    if isinstance(content, list) and all(isinstance(_field(part, "text"), str) for part in content):
        content = "".join(_field(part, "text") for part in content)
    if not isinstance(content, str) or (is_empty(content) and role != "system"):
        raise row.error(f"{column} has a {role} message without text. Fill it in, or delete the row.")
    return {"role": role, "content": row.checked(content, column)}
