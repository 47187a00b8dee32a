"""Rows: token sequences under steers, in the form that scoring and generation traces take."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from steering.calls import Call
from steering.items import Item
from steering.steer import Steer
from steering.tokens import Encoded

if TYPE_CHECKING:
    from steering.model import Model

Request = tuple[Item, Steer | None]


@dataclass(frozen=True)
class Row:
    """Equal rows have equal results, so each is computed once."""

    prompt: Encoded
    continuation: tuple[int, ...]
    steer: Steer | None
    seed: int = 0

    @property
    def length(self) -> int:
        return len(self.prompt.tokens) + len(self.continuation)

    @property
    def layer(self) -> int:
        """The first steered layer, or -1."""
        return self.steer.layers[0] if self.steer else -1

    @property
    def steered(self) -> Sequence[int]:
        # One past the end, which tells generation whether to go on steering.
        return self.prompt.steered(self.steer.positions, self.length + 1) if self.steer else ()

    def cost(self, n_layers: int) -> float:
        """Tokens through the whole model that this row adds to the unsteered trunk."""
        changed = self.length - self.steered[0] if self.steer else 0
        return changed * (n_layers - self.layer) / n_layers


def effective(steer: Steer | None) -> Steer | None:
    """Strength 0 is the unsteered model, exactly."""
    return steer if steer is not None and steer.strength else None


def check_steers(model: "Model", requests: Iterable[Request]) -> None:
    for vector in {steer.vector for _, steer in requests if steer is not None}:
        model.check(vector)


def run_rows(
    model: "Model", parts: Sequence[Sequence[Row]], call: Callable[[Sequence[Row]], Call], description: str
) -> dict[Row, dict[str, Any]]:
    """Each row's share of the results, from one call for each part."""
    found, suspects = {}, []
    for index, result in model.run([call(part) for part in parts], description):
        columns = {name: values.tolist() for name, values in result.items() if name != "dtype"}
        for at, row in enumerate(parts[index]):
            found[row] = {name: values[at] for name, values in columns.items()}
            if len(parts[index]) > 1 and not found[row]["finite"]:
                suspects.append([row])
    # No attention mask hides a NaN, so one row's overflow spreads to the rows that it was packed with.
    return found | run_rows(model, suspects, call, description) if suspects else found


def trunk_cost(rows: Iterable[Row]) -> int:
    """Tokens in the rows' unsteered trunk, counting each preamble once."""
    prompts = {row.prompt for row in rows}
    preambles = {prompt.tokens[: prompt.start] for prompt in prompts}
    return sum(len(prompt.tokens) - prompt.start for prompt in prompts) + sum(map(len, preambles))


def row_arguments(rows: Sequence[Row]) -> tuple[list[Row], dict[str, Any]]:
    """One unsteered row for each distinct sequence, and the arguments that describe `rows` to a trace."""
    sequences: dict[Row, int] = {}
    steers: dict[Steer, int] = {}
    described = [
        (
            sequences.setdefault(Row(row.prompt, row.continuation, None, row.seed), len(sequences)),
            steers.setdefault(row.steer, len(steers)) if row.steer else -1,
            row.steered,
        )
        for row in rows
    ]
    return list(sequences), {
        "sequences": [row.prompt.tokens + row.continuation for row in sequences],
        "rows": described,
        "steers": [steer.edits() for steer in steers],
    }
