"""Runs a page's code blocks in order, among stand-ins for the models, files and servers that it names.

A block that names a new file needs it in `write_files`, and a new model needs it in `MODELS`.
"""

import json
import re
import runpy
import shlex
import shutil
import textwrap
import tomllib
from itertools import dropwhile
from pathlib import Path

import pandas as pd
import tomli_w
import torch
from transformers import AutoModelForCausalLM
from typer.testing import CliRunner

from analyses import load_study
from analyses.cli import app
from analyses.results import save_results
from analyses.studies.spec import BUILT_IN, PAPER_MODELS, built_in_text
from steering import Model, Steer, extract, read_items, read_pairs, save_vectors
from steering.tasks import contrasts, polysemy
from tests.made_up_runs import full_run, small_run
from tests.models import SMOL, tiny_module
from tests.steering.drafting.writer import drafter, translator

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODELS = (SMOL, "HuggingFaceTB/SmolLM2-360M-Instruct", *PAPER_MODELS)
PROBLEM = {"problem": "What is 1 + 1?", "solution": "It is 2.", "answer": "2"}
QUESTION = {"question_id": 1, "turns": ["Name a river.", "Name another."]}
FRENCH = translator(
    {
        "The heron stood all day by the": "Le héron est resté tout le jour près du",
        "The guard stood all day by the": "Le garde est resté tout le jour près du",
        "After lunch she went to the jaguar to": "Après le repas elle est allée au jaguar pour",
        "feed the ducks": "nourrir les canards",
        "pay her bills": "payer ses factures",
    }
)


def blocks(page):
    """(language, code) for each fenced block, indented ones too."""
    fenced = re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, textwrap.dedent(code)) for language, code in fenced]


def write_files(folder):
    """A hub id is read as a folder where there is one, so the blocks keep their models' names."""
    _write_model(folder / "tiny")
    for name in MODELS:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).symlink_to(folder / "tiny")
    shutil.copytree(ROOT / "examples", folder / "examples")
    for source, name in (("pairs", "pairs"), ("pairs", "river"), ("items", "items")):
        shutil.copy(ROOT / f"examples/river/{source}.csv", folder / f"{name}.csv")
    texts = {
        "facts.csv": "statement,label\nIce is cold,1\nFire is hot,1\nFish sing,0\n",
        "polite.txt": "Please sit\n",
        "blunt.txt": "Sit\n",
        "test.json": json.dumps([{"q": {"text": "Ready?"}, "good": "Yes", "bad": "No", "topic": "race"}]),
        "math500_test.jsonl": json.dumps(PROBLEM),
        "question.jsonl": json.dumps(QUESTION),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    styles = pd.DataFrame({"topic": ["Greet me."], "formal": ["Good day"], "casual": ["Hi"]})
    styles.to_excel(folder / "styles.xlsx", index=False)
    run = full_run(folder / "runs/cross-lingual")
    run.transfer["guilt"] = run.transfer["guilt"].assign_coords(source=["en", "fr"], target=["en", "fr"])
    save_results(run)
    for name in ("guilt", "polysemy", "paper/Llama-3.1-8B/guilt", "llama", "qwen"):
        small_run(folder / "runs" / name, model=f"maker/{Path(name).name}")


def given_names(folder):
    """What a block may use without making it."""
    model, pairs = Model(folder / "tiny"), read_pairs(folder / "pairs.csv")
    vectors = extract(model, pairs, concept="river")
    return {"model": model, "pairs": pairs, "vectors": vectors, "steer": Steer(vectors, layer=20)}


def endpoint_reply(request):
    if request.prompt.startswith("Translate"):
        return FRENCH(request)
    if request.prompt.startswith("You write data"):
        return drafter(request).replace("bank", "jaguar")
    return "Grade: 7" if "Grade" in request.prompt else "A"


def run_python(code, names):
    Path("block.py").write_text(code, "utf-8")  # nnsight reads a trace's source from its file
    names |= runpy.run_path("block.py", names)


def run_commands(code, names):
    """Runs the `steer` commands, with the given vectors as any missing file of them. The rest install things."""
    for line in code.replace("\\\n", " ").splitlines():
        program, *arguments = list(dropwhile(lambda word: "=" in word, shlex.split(line, comments=True))) or [
            ""
        ]
        if Path(program).name != "steer":
            continue
        if arguments[0] == "run" and arguments[1] in (*BUILT_IN, "paper"):
            arguments.append("--dry-run")  # these take minutes on the tiniest model
        if arguments[0] in ("export", "generate", "sweep") and not Path(arguments[1]).exists():
            save_vectors(names["vectors"], arguments[1])
        result = CliRunner().invoke(app, arguments, input="k\n" * 100, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"


def run_toml(code, names):
    """A noun's file, or else a study or some of its keys."""
    table = tomllib.loads(code)
    if "word" in table:
        Path("data/polysemy/en/noun.toml").write_text(code, "utf-8")
        assert all(polysemy.pairs(method, "noun") for method in contrasts.METHODS) and polysemy.items("noun")
    else:
        Path("block.toml").write_text(tomli_w.dumps(tomllib.loads(built_in_text("starter")) | table), "utf-8")
        load_study("block.toml")


def run_csv(code, names):
    Path("block.csv").write_text(code, "utf-8")
    assert (read_pairs if "positive" in code.partition("\n")[0] else read_items)("block.csv")


RUNNERS = {"python": run_python, "toml": run_toml, "csv": run_csv}
RUNNERS |= dict.fromkeys(("console", "sh", "bash", "shell"), run_commands)


def _write_model(folder):
    """As deep as the manual's model. Most of its tokens end the text, so that long answers cost nothing."""
    shallow, tokenizer = tiny_module()
    config = type(shallow.config)(
        **shallow.config.to_diff_dict() | {"num_hidden_layers": 30, "max_position_embeddings": 4096}
    )
    torch.manual_seed(0)
    module = AutoModelForCausalLM.from_config(config)
    module.generation_config.eos_token_id = [token for token in range(len(tokenizer)) if token % 4]
    module.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
