"""The frozen inputs. Change none of them to suit the engine."""

import random
import re
from dataclasses import dataclass

from analyses.benchmarks import Problem
from steering.tasks import guilt, polysemy

SEED = 0


@dataclass(frozen=True)
class Sizes:
    """A grid is (layers, strengths)."""

    winograd_pairs: int = 200
    hangman_pairs: int = 100
    unshared_pairs: int = 50
    vector_pairs: int = 16
    scored_grid: tuple[int, int] = (10, 4)
    scored_items: int = 16
    generated_grid: tuple[int, int] = (5, 4)
    generated_prompts: int = 8
    generated_tokens: int = 16
    search_grid: tuple[int, int] = (30, 5)
    search_items: int = 100
    single_tokens: int = 64
    math_problems: int = 4
    math_steers: int = 3
    math_tokens: int = 32
    batch_sizes: tuple[int, ...] = (16, 32, 64, 128, 256)
    """What each extraction baseline chooses its best from."""
    timed_cells: int | None = 3
    """Of the two longest baselines, whose every cell is the same forward pass. None times them all."""


QUICK = Sizes(
    winograd_pairs=3,
    hangman_pairs=2,
    unshared_pairs=2,
    vector_pairs=2,
    scored_grid=(2, 2),
    scored_items=2,
    generated_grid=(2, 1),
    generated_prompts=2,
    generated_tokens=3,
    search_grid=(3, 2),
    search_items=4,
    single_tokens=4,
    math_problems=2,
    math_steers=1,
    math_tokens=3,
    timed_cells=2,
)


def spread(values, count):
    """The middle one of each of `count` equal stretches."""
    count = min(count or len(values), len(values))
    return [values[(2 * place + 1) * len(values) // (2 * count)] for place in range(count)]


def grid(model, shape):
    return spread(range(model.n_layers), shape[0]), [float(step + 1) for step in range(shape[1])]


def guilt_pairs(method, count):
    return [(pair.positive, pair.negative) for pair in random.Random(SEED).sample(guilt.pairs(method), count)]


def paper_shaped_hangman_pairs(count):
    """As in the paper's table 6: one of five long instructions, then eight words of which one differs."""
    rng, noun = random.Random(SEED), polysemy.load("bank")
    rules = (
        " Pick one English word, do not say it, and write eight other words that people connect with it."
        " Give away no letters, and use no synonym.\nAssociations: "
    )
    hosts = ("a quiz host", "a puzzle writer", "a teacher", "a party guest", "a librarian")
    pairs = []
    for number in range(count):
        words, at = rng.sample(noun.shared, 7), rng.randrange(8)
        lead = f"You are {hosts[number % 5]} who runs a guessing game.{rules}"
        sides = (rng.choice(sense.associations) for sense in (noun.target, noun.other))
        pairs.append(tuple(lead + ", ".join([*words[:at], word, *words[at:]]) for word in sides))
    return pairs


def guilt_items(count, shots=0):
    return random.Random(SEED).sample(guilt.items(split="dev", shots=shots), count)


def bank_pairs(count):
    return polysemy.pairs("winograd", "bank")[:count]


def bank_items(count):
    return [item for split in ("dev", "test") for item in polysemy.items("bank", split=split)][:count]


def unshared_pairs(tokenizer, count):
    """Texts of 8 to 32 random one-token words, no two with the same first word."""
    rng = random.Random(SEED)
    pieces = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    words = sorted({piece for piece in pieces if re.fullmatch(" [a-z]{3,}", piece)})
    texts = [
        first + "".join(rng.choices(words, k=rng.randint(7, 31))) for first in rng.sample(words, 2 * count)
    ]
    return list(zip(texts[::2], texts[1::2], strict=True))


def math_problems(count):
    """Model-written sums in MATH's format, so that the benchmark needs no data set."""
    rng, problems = random.Random(SEED), []
    for number in range(count):
        a, b, c = (rng.randint(3, 40) for _ in range(3))
        question, working, answer = [
            (f"Solve ${a}x + {b} = {a * c + b}$ for $x$.", f"Subtract {b}, then divide by {a}", c),
            (
                f"A hall has {a} rows of {b} chairs. A porter brings {c} more. How many are there now?",
                f"The rows hold {a * b}, and we add {c}",
                a * b + c,
            ),
            (f"Let $f(n) = n^2 - {b}n$. Evaluate $f({a})$.", f"It is ${a * a} - {a * b}$", a * a - a * b),
            (
                f"An arithmetic sequence starts at {a} and grows by {b} at each step. Find term {c}.",
                f"That is {c - 1} steps of {b} after {a}",
                a + b * (c - 1),
            ),
        ][number % 4]
        problems.append(Problem(str(number), question, f"{working}: $\\boxed{{{answer}}}$.", str(answer)))
    return problems
