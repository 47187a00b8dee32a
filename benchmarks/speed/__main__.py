"""Print the speed table as Markdown, and progress on stderr. Exits with 1 if any results disagree."""

import argparse
import sys
from dataclasses import replace

import torch

from benchmarks.speed.inputs import QUICK, Sizes
from benchmarks.speed.runner import HEADER, describe_setup, race, table_rows
from benchmarks.speed.workloads import WORKLOADS, Bench
from steering.errors import SteeringError

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SCALED = (
    "(scaled): every cell of that baseline is the same forward pass, so a few were timed and the time "
    "multiplied up to the grid. `--every-cell` times them all."
)


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3, metavar="N")
    parser.add_argument("--quick", action="store_true", help="A tiny scale, whose ratios mean nothing.")
    parser.add_argument("--every-cell", action="store_true", help="Time the longest baselines in full.")
    parser.add_argument("--model", default=MODEL, help="A hub id or a folder.")
    parser.add_argument("--dtype", help="To time in, instead of this machine's default.")
    options = parser.parse_args(arguments)
    if options.repeats < 1:
        parser.error("--repeats must be 1 or more.")
    sizes = QUICK if options.quick else Sizes()
    sizes = replace(sizes, timed_cells=None) if options.every_cell else sizes

    timed = Bench(options.model, sizes, options.dtype)
    exact = timed
    if timed.model.backend.dtype != torch.float32:
        exact = Bench(options.model, replace(sizes, batch_sizes=(32,)), "float32")
    rows, all_agreed = [], True
    for name in options.only:
        print(name, file=sys.stderr)
        checked = workload = WORKLOADS[name](timed)
        seconds, results = race(workload, options.repeats)
        if exact is not timed:
            checked = WORKLOADS[name](exact)
            results = {contender: run() for contender, run in checked.contenders.items()}
        agreed, closeness = checked.check(results)
        all_agreed &= agreed
        for row in table_rows(workload, seconds, agreed, closeness):
            rows.append(row)
            print(row, file=sys.stderr)  # A run that is stopped keeps its finished rows.
    print("\n".join([HEADER, *rows, "", describe_setup(timed.model, options.repeats)]))
    if any("(scaled)" in row for row in rows):
        print(f"\n{SCALED}")
    if options.quick:
        print("\nThis was --quick, a smoke test: the ratios mean nothing.")
    return int(not all_agreed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SteeringError as error:
        sys.exit(f"Error: {error}")
