"""Timing contenders in turn, checking that they agree, and the table."""

import platform
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

OURS = "ours"
TOLERANCE = 1e-4
HEADER = (
    "| Work | Tokens in common | Against | Theirs (s) | Ours (s) | Ratio | Target (aim) | In float32 |\n"
    "|---|---|---|---|---|---|---|---|"
)


@dataclass(frozen=True)
class Comparison:
    rivals: tuple[str, ...]
    """Contenders, of which the fastest counts."""
    target: tuple[float, float] | None = None
    """The ratio to reach, and the one to aim for."""


@dataclass(frozen=True)
class Workload:
    title: str
    sequences: list[tuple[int, ...]]
    """The tokens of its texts, or of one cell's prompts."""
    contenders: dict[str, Callable[[], object]]
    comparisons: list[Comparison]
    check: Callable[[dict[str, object]], tuple[bool, str]]
    """From each contender's result: whether they agree, and how closely."""
    scales: dict[str, float] = field(default_factory=dict)
    """What a contender's time is multiplied by, where it ran only some of the cells."""


def share_in_common(sequences):
    """The share of tokens that repeat the start of another sequence."""
    prefixes = {tokens[:end] for tokens in sequences for end in range(1, len(tokens) + 1)}
    return 1 - len(prefixes) / sum(map(len, sequences))


def close(*compared):
    """For (ours, theirs) arrays: the largest difference in a row, relative to that row's largest value."""
    worst = np.max([(abs(ours - theirs).max(-1) / abs(theirs).max(-1)).max() for ours, theirs in compared])
    return bool(worst <= TOLERANCE), f"{worst:.0e} relative"


def same_texts(ours, theirs):
    equal = sum(one == other for one, other in zip(ours, theirs, strict=True))
    return equal == len(ours), f"{equal} of {len(ours)} texts equal"


def race(workload, repeats):
    """Each contender's median seconds, and its last result. They take turns, in alternating order."""
    times, results = {name: [] for name in workload.contenders}, {}
    for repeat in range(repeats):
        for name in list(times)[:: -1 if repeat % 2 else 1]:
            start = time.perf_counter()
            results[name] = workload.contenders[name]()
            times[name].append(time.perf_counter() - start)
            print(f"  {name}: {times[name][-1]:.2f} s", file=sys.stderr)
    medians = {name: statistics.median(taken) * workload.scales.get(name, 1) for name, taken in times.items()}
    return medians, results


def table_rows(workload, seconds, agreed, closeness):
    common = f"{share_in_common(workload.sequences):.0%} of {sum(map(len, workload.sequences)):,}"
    for comparison in workload.comparisons:
        rival, *slower = sorted(comparison.rivals, key=seconds.get)
        ratio, target = seconds[rival] / seconds[OURS], "none"
        if comparison.target:
            reach, aim = comparison.target
            target = f"{reach:g}x ({aim:g}x): {'met' if ratio >= reach else 'missed'}"
        cells = [
            workload.title,
            common,
            "; ".join([rival, *(f"{name} took {seconds[name]:.1f} s" for name in slower)]),
            f"{seconds[rival]:.1f}{' (scaled)' * (workload.scales.get(rival, 1) != 1)}",
            f"{seconds[OURS]:.1f}",
            f"{ratio:.2f}x",
            target,
            closeness if agreed else f"DISAGREES: {closeness}",
        ]
        yield f"| {' | '.join(cells)} |"


def describe_setup(model, repeats):
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    hardware = named[1] if named else platform.processor() or platform.machine()
    if model.backend.device.startswith("cuda"):
        hardware = torch.cuda.get_device_name()
    versions = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", "nnsight"))
    return (
        f"{model.name} in {str(model.backend.dtype).removeprefix('torch.')} on {hardware} "
        f"({model.backend.device}); threads: {torch.get_num_threads()}; {versions}. "
        f"Medians of interleaved runs; repeats: {repeats}."
    )
