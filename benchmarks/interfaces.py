"""Each feature through the library, the command line and NDIF: `python -m benchmarks.interfaces [--remote]`."""

import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import analyses
import steering
from analyses.judges import EmbeddingJudge
from steering.tasks import guilt, polysemy

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STEER = Path(sys.executable).with_name("steer")
SIZES = {
    "pairs": (10, 100_000),
    "extract": (10, 200),
    "generate": (1, 32),
    "sweep": (24, 96),
    "judge": (10, 1000),
}


def write_rows(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def pairs_file(count):
    """Other pairs than the speed table's, numbered once they run out."""
    pairs = [pair for noun in polysemy.nouns() for pair in polysemy.pairs("winograd", noun)]
    rows = (
        {
            side: f"{at // len(pairs) or ''} {getattr(pairs[at % len(pairs)], side)}".strip()
            for side in ("positive", "negative")
        }
        for at in range(count)
    )
    return write_rows(f"pairs-{count}.jsonl", rows)


def some_items(count):
    return random.Random(2).sample(guilt.items(split="test"), count)


def features(model, vectors, judge):
    """Each feature's name, its library call (of a model, where it needs one), and its command."""
    for count in SIZES["pairs"]:
        file = pairs_file(count)
        yield f"Read {count:,} pairs", lambda file=file: steering.read_pairs(file), ["pairs", file], False
    for count in SIZES["extract"]:
        file = pairs_file(count)
        yield (
            f"Extract from {count} pairs",
            lambda file=file: steering.extract(model, steering.read_pairs(file)),
            ["extract", file, "--model", MODEL, "-o", f"{count}.nc"],
            True,
        )
    for count in SIZES["generate"]:
        prompts = [item.prompt for item in some_items(count)]
        yield (
            f"Generate 32 tokens for {count}, without and with a steer",
            lambda prompts=prompts: [model.generate(prompts, s) for s in (None, steering.Steer(vectors, 20))],
            ["generate", "vectors.nc", *prompts, "--layer", "20"],
            True,
        )
    for count in SIZES["sweep"]:
        rows = ({"prompt": i.prompt, "target": i.target, "other": i.other} for i in some_items(count))
        file, layers = write_rows(f"items-{count}.jsonl", rows), range(15, 30, 120 // count)

        def choose_and_test(file=file, layers=layers):
            dev, test = analyses.split_items(analyses.read_items(file))
            return analyses.evaluate(model, analyses.search(model, vectors, dev, layers, [1, 2]).steer, test)

        grid = ["--layers", ",".join(map(str, layers)), "--strengths", "1,2"]
        name = f"Choose among {2 * len(layers)} cells and test, {count} items"
        yield name, choose_and_test, ["sweep", "vectors.nc", file, *grid, "-o", "run", "--overwrite"], True
    yield "Write the report", lambda: analyses.write_report("run"), ["report", "run"], False
    for count in SIZES["judge"]:
        texts = [pair.positive for pair in steering.read_pairs(pairs_file(count))]
        senses = {"target": "an animal", "other": "a machine"}
        file = write_rows(f"texts-{count}.jsonl", ({"text": text, **senses} for text in texts))
        items = [steering.Item("It", target_description=senses["target"], other_description=senses["other"])]
        yield (
            f"Judge {count:,} texts",
            lambda texts=texts, items=items: judge(texts, items * len(texts)),
            ["judge", file, "-o", f"verdicts-{count}.jsonl"],
            False,
        )
    yield (
        "Export to GGUF",
        lambda: steering.export_vectors(vectors, "library.gguf", layer=20),
        ["export", "vectors.nc", "--layer", "20", "-o", "command.gguf"],
        False,
    )


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return f"{time.perf_counter() - start:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--remote", action="store_true", help="Run on the NDIF server at NDIF_HOST.")
    remote = parser.parse_args().remote
    if remote and "NDIF_HOST" not in os.environ:
        parser.error("--remote needs NDIF_HOST, so that it never loads the public service unasked.")
    model, judge = steering.Model(MODEL, remote=remote), EmbeddingJudge()
    vectors = steering.extract(model, polysemy.pairs("hangman", "bank"))
    steering.save_vectors(vectors, "vectors.nc")
    print("| Work | Library (s) | Command (s) |\n|---|---|---|")
    for name, call, command, runs_model in features(model, vectors, judge):
        if runs_model or not remote:
            command = [STEER, *command, *["--remote"] * remote]
            by_command = seconds(
                lambda command=command: subprocess.run(command, check=True, capture_output=True)
            )
            print(f"| {name} | {seconds(call)} | {by_command} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
