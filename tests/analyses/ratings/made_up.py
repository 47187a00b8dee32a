"""A small run with known texts and verdicts."""

import numpy as np
import pandas as pd

from analyses.results import Results, save_results
from steering.storage import save_vectors
from steering.vectors import build_vectors

RIVER, MONEY = "the side of a river", "a place for money"


def outcome(item, text, verdict="target", **changes):
    return {
        "trial": 0,
        "condition": "steered",
        "draw": -1,
        "item": item,
        "group": f"g{item // 2}",
        "prompt": f"Prompt {item}",
        "target": None,
        "other": None,
        "target_description": RIVER,
        "other_description": MONEY,
        "text": text,
        "verdict": verdict,
        "degenerate": False,
    } | changes


def made_up_run(folder, outcomes):
    """Trial 0 is main, 1 a baseline and 2 a point of the layer curve. Saving again is a rerun."""
    trials = pd.DataFrame(
        {"trial": [0, 1, 2], "kind": ["main", "baseline", "layer"], "method": "hangman", "judge": "embedding"}
    )
    labels = {"concept": "river", "method": "hangman", "language": "en"}
    vectors = build_vectors([(labels, {"direction": (("layer", "hidden"), np.ones((1, 2)))})], [0], "m", "r")
    results = Results(folder, {}, {}, vectors, trials, pd.DataFrame(outcomes), pd.DataFrame())
    save_vectors(vectors, folder / "vectors.nc", overwrite=True)
    (folder / "study.toml").write_text("")
    save_results(results)
    return results
