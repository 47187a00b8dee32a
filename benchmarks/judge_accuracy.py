"""Measure the embedded judge, and the false alarms of the loop and drift checks.

    python benchmarks/judge_accuracy.py ../shared/data [--sample FILE.jsonl]

A sample row has language, source, prompt, text, target, other (descriptions) and label (a verdict).
"""

import argparse
import json
import tomllib
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd

from analyses.degeneracy import drifted, loops
from analyses.judges import EmbeddingJudge
from analyses.judges.embedding import decide
from steering.items import Item

FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures" / "judges"
LANGUAGES = ("en", "fr", "zh", "ja")
GOALS = {"right": 0.9, "decided": 0.8, "unclear": 0.8}
THRESHOLDS = list(product(np.arange(4, 26) / 100, np.arange(1, 9) / 100))


def read_lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def similarities(judge, cases):
    items = [
        Item(row.prompt, target_description=row.target, other_description=row.other)
        for row in cases.itertuples()
    ]
    return judge.similarities(cases.text.tolist(), items)


def sense_cases(data):
    """Every pair of a word's senses, with the sentences of those senses and with unrelated news sentences."""
    senses = tomllib.loads((FIXTURES / "coarsewsd_senses.toml").read_text(encoding="utf-8"))
    sentences = [
        json.loads(line) for line in read_lines(data / "word_sense" / "coarsewsd20_test_sample.jsonl")
    ]
    articles = pd.read_csv(data / "parallel_text" / "lines.tsv", sep="\t").document_id.factorize()[0]
    news = list(zip(read_lines(data / "parallel_text" / "en.txt"), articles % 2, strict=True))
    cases = []
    for word, (index, style), hidden in product(senses, enumerate(("full", "terse")), (False, True)):
        for pair in combinations(senses[word], 2):
            target, other = (senses[word][sense][index] for sense in pair)
            common = {
                "word": word,
                "descriptions": style,
                "word hidden": hidden,
                "target": target,
                "other": other,
            }
            common["prompt"] = word if hidden else ""
            labels = dict(zip(pair, ("target", "other"), strict=True))
            texts = [
                (row["sentence"], labels[row["sense"]], n % 2)
                for n, row in enumerate(sentences)
                if row["sense"] in pair
            ]
            texts += [(line, "unclear", half) for line, half in news]
            cases += [common | {"text": text, "label": label, "half": half} for text, label, half in texts]
    return pd.DataFrame(cases)


def counts(labels, verdicts):
    """For each goal, how many cases meet it and how many it applies to."""
    shows_sense, decided = labels != "unclear", verdicts != "unclear"
    return {
        "right": ((labels == verdicts)[shows_sense & decided].sum(), (shows_sense & decided).sum()),
        "decided": (decided[shows_sense].sum(), shows_sense.sum()),
        "unclear": ((~decided)[~shows_sense].sum(), (~shows_sense).sum()),
    }


def fit(labels, scores):
    """The floor and margin whose worst figure uses the least of the errors that its goal allows."""

    def worst(thresholds):
        found = counts(labels, decide(scores, *thresholds))
        return max((1 - hits / max(n, 1)) / (1 - GOALS[goal]) for goal, (hits, n) in found.items())

    return min(THRESHOLDS, key=worst)


def held_out_verdicts(cases, scores):
    """Each case is judged with thresholds that saw neither its word nor its news article."""
    labels = cases.label.to_numpy(str)
    verdicts = np.full(len(cases), "unclear")
    for word, half in product(cases.word.unique(), (0, 1)):
        seen = ((cases.word != word) & ((cases.label != "unclear") | (cases.half != half))).to_numpy()
        held = ((cases.word == word) & (cases.half == half)).to_numpy()
        verdicts[held] = decide(scores[held], *fit(labels[seen], scores[seen]))
    return verdicts


def share(hits, n):
    return f"{hits / n:.1%} ({hits}/{n})" if n else "-"


def show(title, cases, by):
    rows = {
        key: {goal: share(*count) for goal, count in counts(group.label, group.verdict).items()}
        for key, group in cases.groupby(by, sort=False)
    }
    print(f"\n{title}\n{pd.DataFrame(rows).T.rename_axis(by).to_string()}")


def show_degeneracy(data):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-360M-Instruct")
    rows = {}
    for language in LANGUAGES:
        lines = read_lines(data / "parallel_text" / f"{language}.txt")
        tokens = tokenizer.encode((" " if language in ("en", "fr") else "").join(lines), verbose=False)
        for length in (4, 8, 12, 24, 60):
            cuts = [
                tokenizer.decode(tokens[end - length : end]) for end in range(length, len(tokens), length)
            ]
            caught = [
                drifted(cut, expected) for cut in cuts for expected in LANGUAGES if expected != language
            ]
            rows[language, length] = {
                "cuts": len(cuts),
                "false loops": sum(map(loops, cuts)),
                "false drift": sum(drifted(cut, language) for cut in cuts),
                "drift caught": f"{np.mean(caught):.0%}",
            }
    print(f"\nNews text cut to a number of tokens\n{pd.DataFrame(rows).T.to_string()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds word_sense and parallel_text")
    parser.add_argument("--sample", type=Path, default=FIXTURES / "continuations.jsonl")
    arguments = parser.parse_args()
    judge = EmbeddingJudge()

    cases = sense_cases(arguments.data)
    scores = similarities(judge, cases)
    cases["verdict"] = held_out_verdicts(cases, scores)
    show("CoarseWSD-20, leaving out one word at a time", cases, ["descriptions", "word hidden"])
    show(
        "By word (full descriptions, word shown)",
        cases[(cases.descriptions == "full") & ~cases["word hidden"]],
        ["word"],
    )
    floor, margin = fit(cases.label.to_numpy(str), scores)
    print(f"\nFitted on every word: floor {floor}, margin {margin}. In use: {judge.name}")

    sample = pd.read_json(arguments.sample, lines=True, dtype=False)
    sample["verdict"] = decide(similarities(judge, sample), judge.floor, judge.margin)
    show("Continuations", pd.concat([sample, sample.assign(language="all")]), ["source", "language"])
    print(pd.crosstab([sample.source, sample.language, sample.label], sample.verdict))
    show_degeneracy(arguments.data)


if __name__ == "__main__":
    main()
