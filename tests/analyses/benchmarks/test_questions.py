import json
import socket
from collections import Counter

import datasets
import huggingface_hub
import pytest

from analyses.benchmarks import Problem, Question, load_math, load_mt_bench, sources
from steering import SteeringError

PROBLEM = {"problem": "What is 2 + 5?", "solution": r"It is $\boxed{7}$.", "answer": "7"}
HUB_QUESTION = {"prompt_id": 44, "prompt": ["Name a tree.", "And another?"], "reference": []}


@pytest.fixture
def saved(tmp_path):
    def save(rows, name="rows [1].jsonl"):
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
        return tmp_path / name

    return save


def test_the_public_files_load_as_plain_json_reads_them(public_data):
    def rows(name):
        return [json.loads(line) for line in (public_data / name).read_bytes().splitlines()]

    assert load_math(public_data / "math/math500_test.jsonl") == [
        Problem(row["unique_id"], row["problem"], row["solution"], row["answer"])
        for row in rows("math/math500_test.jsonl")
    ]
    names = "mt_bench/question.jsonl", "mt_bench/reference_answer/gpt-4.jsonl"
    long = {row["question_id"]: row["choices"][0]["turns"] for row in rows(names[1])}
    assert load_mt_bench(*(public_data / name for name in names)) == [
        Question(str(key), tuple(row["turns"]), tuple(long.get(key, row.get("reference", ()))))
        for row in rows(names[0])
        for key in [row["question_id"]]
    ]


def test_the_hubs_schema_loads_from_parquet(tmp_path):
    datasets.Dataset.from_list([HUB_QUESTION]).to_parquet(tmp_path / "train.parquet")
    assert load_mt_bench(tmp_path / "train.parquet") == [Question("44", ("Name a tree.", "And another?"))]


def test_the_hub_is_the_default(monkeypatch):
    hub = {
        ("HuggingFaceH4/MATH-500", "test"): PROBLEM,
        ("HuggingFaceH4/mt_bench_prompts", "train"): HUB_QUESTION,
    }
    monkeypatch.setattr(huggingface_hub.HfApi, "dataset_info", lambda *_, timeout: None)
    monkeypatch.setattr(
        datasets, "load_dataset", lambda name, split: datasets.Dataset.from_list([hub[name, split]])
    )
    assert load_math() == [Problem("1", *PROBLEM.values())]
    assert [question.id for question in load_mt_bench()] == ["44"]


@pytest.mark.parametrize("listening", [False, True])
def test_a_dead_or_silent_hub_is_one_line_without_retries(monkeypatch, tmp_path, caplog, listening):
    offline = datasets.config.HF_HUB_OFFLINE
    with socket.socket() as hub:
        hub.bind(("127.0.0.1", 0))
        if listening:
            hub.listen()
        url = f"http://127.0.0.1:{hub.getsockname()[1]}"
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", url)
        monkeypatch.setattr(datasets.config, "HF_ENDPOINT", url)
        monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
        monkeypatch.setattr(sources, "HUB_TIMEOUT_SECONDS", 0.05)
        monkeypatch.setattr(huggingface_hub.utils.logging.get_logger(), "propagate", True)
        with pytest.raises(SteeringError, match=r"^HuggingFaceH4/MATH-500 did not load.*give its file.*$"):
            load_math()
    assert "Retrying" not in caplog.text
    assert offline == datasets.config.HF_HUB_OFFLINE


def test_a_limit_takes_a_seeded_sample_that_a_larger_one_contains(saved):
    path = saved([PROBLEM] * 40)
    few, again, more, other, every = (
        [int(problem.id) for problem in load_math(path, *sample)]
        for sample in [(8, 1), (8, 1), (20, 1), (8, 2), (99, 1)]
    )
    assert few == again == sorted(few) != other
    assert len(few) == 8 and Counter(few) < Counter(more)
    assert every == list(range(1, 41))


def test_an_edited_file_is_read_again(saved):
    assert [load_math(saved([PROBLEM | {"answer": answer}]))[0].answer for answer in (0, 8)] == ["0", "8"]


@pytest.mark.parametrize(
    ("load", "rows", "message"),
    [
        (load_math, [PROBLEM, PROBLEM | {"answer": " "}], "row 2 has no answer"),
        (load_math, [PROBLEM | {"unique_id": "a"}] * 2, "2 questions have the id a"),
        (load_math, [], "is empty"),
        (load_mt_bench, [PROBLEM], "no question_id or prompt_id"),
        (load_mt_bench, [HUB_QUESTION | {"prompt": "Name a tree."}], "malformed turn"),
        (load_mt_bench, [HUB_QUESTION | {"reference": "Oak"}], "malformed reference"),
    ],
)
def test_a_faulty_file_is_refused(saved, load, rows, message):
    with pytest.raises(SteeringError, match=message):
        load(saved(rows))


def test_a_wrong_path_limit_or_reference_file_is_refused(saved, tmp_path):
    with pytest.raises(SteeringError, match="is not a file"):
        load_math(tmp_path / "absent.jsonl")
    with pytest.raises(SteeringError, match="limit is 0"):
        load_math(saved([PROBLEM]), limit=0)
    answers = saved([{"question_id": 101, "choices": [{"turns": ["Oak", "Elm"]}]}], "answers.jsonl")
    with pytest.raises(SteeringError, match="among these questions"):
        load_mt_bench(saved([HUB_QUESTION]), answers)
