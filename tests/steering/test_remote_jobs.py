"""Sending, collecting and retrying jobs, against a scripted loopback server."""

import random

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import traces
from analyses import load_results
from analyses.cli import app
from steering import Model, Steer, extract
from steering.calls import Call
from steering.errors import SteeringError
from steering.remote.payload import unpack_results
from tests.ndif.naps import naps, numbers
from tests.ndif.scripted import KEY, ScriptedServer, impatient_model, saved

EVICTED = "Replica was evicted while processing your request. Please try again later."
TIMED_OUT = "Your job exceeded the execution timeout of 120s."
NO_MEMORY = 'Traceback:\n  File "x.py", line 1\n    f()\ntorch.OutOfMemoryError: CUDA out of memory.'


@pytest.fixture
def server(tiny_folder, monkeypatch):
    monkeypatch.setenv("NDIF_API_KEY", KEY)
    with ScriptedServer(tiny_folder) as server:
        yield server


def sent(server):
    return [[arguments["number"] for _, arguments in job["calls"]] for job in server.jobs]


def test_vectors_scores_and_text_equal_the_local_ones(server, tiny_folder):
    remote, local = impatient_model(tiny_folder, server), server.model
    pairs, prompts = [("He walked", "She paid"), ("the river", "the money")], ["He walked to", "She"]
    vectors = extract(remote, pairs)
    np.testing.assert_allclose(vectors["direction"], extract(local, pairs)["direction"], atol=1e-4)
    steer = Steer(vectors, 1, 2)
    found, expected = (model.score(prompts, [" the bank", " paid"], steer) for model in (remote, local))
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    assert remote.generate(prompts, steer, max_new_tokens=3) == local.generate(
        prompts, steer, max_new_tokens=3
    )
    assert remote.dtypes_used == {"float32"}
    assert remote.backend.usage == {
        "jobs": 3,
        "bytes_sent": sum(job["bytes"] for job in server.jobs),
        "bytes_received": sum(len(job["content"]) for job in server.jobs),
    }


def test_a_vector_travels_once_in_a_job(server, tiny_folder):
    calls = [Call(traces.promoted_tokens, {"direction": torch.ones(32), "count": n}, 1) for n in (1, 2)]
    list(impatient_model(tiny_folder, server).run(calls, ""))
    (_, first), (_, second) = server.jobs[0]["calls"]
    assert first["direction"] is second["direction"]


def test_jobs_are_full_with_three_in_flight_and_show_their_place_in_the_queue(server, tiny_folder):
    states = []
    backend = impatient_model(tiny_folder, server, job_tokens=2).backend
    assert numbers(backend.run(naps(7, 0), None, states.append)) == list(range(7))
    assert sent(server) == [[0, 1], [2, 3], [4, 5], [6]]
    assert "NDIF: 3 queued at position 7" in states


def test_a_later_client_collects_earlier_jobs_although_it_asks_for_other_calls(server, tiny_folder, tmp_path):
    calls, first = naps(9, 0), impatient_model(tiny_folder, server, job_tokens=2)
    with first.storing(tmp_path):
        next(first.run(calls, ""))
    second = impatient_model(tiny_folder, server)
    with second.storing(tmp_path):
        assert numbers(second.run([calls[8], calls[3], calls[3], calls[0]], "")) == [8, 3, 3, 0]
        assert numbers(second.run(calls, "")) == list(range(9))
    assert sent(server) == [[0, 1], [2, 3], [4, 5], [8], [6, 7]]
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.iterdir())


def test_a_finished_folder_needs_no_server_and_keeps_its_usage(server, tiny_folder, tmp_path):
    first, second = impatient_model(tiny_folder, server), impatient_model(tiny_folder, server)
    for model in (first, second):
        server.requests.clear()
        with model.storing(tmp_path):
            assert numbers(model.run(naps(2, 0), "")) == [0, 1]
    assert not server.requests
    assert second.backend.usage == first.backend.usage
    assert second.backend.usage["jobs"] == 1


@pytest.mark.parametrize("fate", ["lost", "expired", EVICTED])
def test_a_job_that_may_yet_succeed_is_sent_again_but_not_for_ever(server, tiny_folder, fate):
    model = impatient_model(tiny_folder, server, unknown=0, attempts=2)
    server.fates = [fate, None, fate, fate]
    assert numbers(model.run(naps(2, 0), "")) == [0, 1]
    with pytest.raises(SteeringError, match="failed 2 times"):
        list(model.run(naps(1, 0), ""))
    assert sent(server) == [[0, 1], [0, 1], [0], [0]]


def test_a_job_that_times_out_is_split_until_it_is_one_call(server, tiny_folder):
    model = impatient_model(tiny_folder, server)
    server.fates = [TIMED_OUT, None, None, TIMED_OUT]
    assert numbers(model.run(naps(4, 0), "")) == [0, 1, 2, 3]
    with pytest.raises(SteeringError, match="already a single call"):
        list(model.run(naps(1, 0), ""))
    assert sent(server) == [[0, 1, 2, 3], [0, 1], [2, 3], [0]]


def test_running_out_of_memory_halves_the_pack_for_later_jobs_too(server, tiny_folder):
    model = impatient_model(tiny_folder, server)
    server.fates = [NO_MEMORY, NO_MEMORY]
    assert numbers(model.run(naps(1, 0), "")) == numbers(model.run(naps(1, 0), "")) == [0]
    assert [job["pack_tokens"] for job in server.jobs] == [1024, 512, 256, 256]


def test_generation_out_of_memory_halves_its_rows_down_to_one(server, tiny_folder):
    server.fates = [NO_MEMORY] * 3
    with pytest.raises(SteeringError, match=r"CUDA out of memory\. Its pack cannot shrink"):
        impatient_model(tiny_folder, server).generate(["He", "She", "Bob", "Emma"], max_new_tokens=1)
    assert [job["pack_tokens"] for job in server.jobs] == [1024, 4, 2]


@pytest.mark.parametrize(
    "fate",
    ["ModuleNotFoundError: No module named 'x'. Please try again later.", "Could not deploy this model."],
)
def test_a_job_that_cannot_succeed_is_sent_once(server, tiny_folder, fate):
    server.fates = [f"{fate}\n{KEY}"]
    with pytest.raises(SteeringError, match=fate) as caught:
        list(impatient_model(tiny_folder, server).run(naps(2, 0), ""))
    assert len(server.jobs) == 1
    assert KEY not in str(caught.value)
    assert "\n" not in str(caught.value)


def test_an_outage_is_waited_out_and_a_long_one_loses_no_job(server, tiny_folder, tmp_path):
    with pytest.raises(SteeringError, match="down or out of reach"):
        run_into_outage(impatient_model(tiny_folder, server, outage=0), server, tmp_path)
    server.outage = 0
    assert run_into_outage(impatient_model(tiny_folder, server), server, tmp_path) == [0, 1]
    assert len(server.jobs) == 1


def test_a_job_that_an_outage_left_standing_is_sent_again(server, tiny_folder):
    server.fates = ["stuck"]
    model = impatient_model(tiny_folder, server, silence_after_outage=0)
    assert run_into_outage(model, server, None, state="queued") == [0, 1]
    assert len(server.jobs) == 2


def run_into_outage(model, server, folder, state=""):
    """The server fails three requests once the client first shows `state`."""
    coming = [3]

    def report(shown):
        if coming and state in shown:
            server.outage = coming.pop()

    return numbers(model.backend.run(naps(2, 0), folder, report))


def test_a_queue_that_never_moves_ends_the_wait_and_the_rerun_submits_afresh(server, tiny_folder, tmp_path):
    server.fates = ["stuck"]
    with pytest.raises(SteeringError, match="No job has moved"):
        list(impatient_model(tiny_folder, server, silence=0.05).backend.run(naps(1, 0), tmp_path, len))
    assert numbers(impatient_model(tiny_folder, server).backend.run(naps(1, 0), tmp_path, len)) == [0]


@pytest.mark.parametrize("seed", range(3))
def test_each_call_gets_its_own_result_once_whatever_befalls_the_jobs(server, tiny_folder, seed):
    draw = random.Random(seed)
    server.fates = draw.choices([None, None, "lost", "expired", EVICTED, NO_MEMORY], k=6)
    model = impatient_model(tiny_folder, server, job_tokens=draw.randint(2, 5), unknown=0, attempts=7)
    assert numbers(model.run(naps(9, 0), "")) == list(range(9))


@pytest.mark.parametrize(
    "content", [saved({"results": [random.Random()]}), saved({"results": []}), b"<html>"], ids=range(3)
)
def test_a_result_that_is_not_the_tensors_asked_for_is_refused(content):
    with pytest.raises(SteeringError, match="other than the tensors"):
        unpack_results(content, 1)


def test_a_damaged_record_of_jobs_names_the_way_out(server, tiny_folder, tmp_path):
    (tmp_path / "jobs.json").write_text("[{")
    with pytest.raises(SteeringError, match=r"jobs\.json is damaged"):
        list(Model(tiny_folder, remote=server.url).backend.run(naps(1, 0), tmp_path, len))


def test_steer_run_remote_records_its_jobs_and_no_key(server, tiny_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("NDIF_HOST", server.url)
    (tmp_path / "s.toml").write_text(
        "model = 'named below'\nstrengths = [1]\ncontrol_draws = 1\nunrelated_texts = 2\n[[experiments]]\n"
        "task = 'guilt'\nmethods = ['hangman']\nbaselines = ['fine-tuning']\n"
        "max_pairs = 2\nmax_dev = 2\nmax_test = 2\nmax_new_tokens = 2\n"
    )
    command = ["run", tmp_path / "s.toml", "--model", tiny_folder, "--remote", "-o", tmp_path / "run"]
    assert CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False).exit_code == 0
    facts = load_results(tmp_path / "run").facts
    assert (facts["remote"], facts["usage"]["jobs"]) == (True, len(server.jobs))
    assert facts["notes"][0].startswith("Fine-tuning was not run")
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
