"""Refusals, a killed client and a server that goes away, against the real server."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from steering import Model
from steering.errors import SteeringError
from steering.remote.ledger import Ledger
from tests.ndif.naps import naps, numbers

pytestmark = pytest.mark.parametrize("mode", ["trusted"], indirect=True)

CLIENT = """
import sys
from steering import Model
from tests.ndif.naps import naps
model = Model(sys.argv[1], remote=True)
model.backend.limits.job_tokens = 2
with model.storing(sys.argv[2]):
    list(model.run(naps(8, 0.5), ""))
"""


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("", "needs an API key"),
        ("not-a-uuid", "refused"),
        ("00000000-0000-4000-8000-000000000009", "refused"),
    ],
)
def test_a_missing_or_wrong_key_stops_before_any_job(tiny_folder, mode, monkeypatch, key, message):
    monkeypatch.setenv("NDIF_API_KEY", key)
    monkeypatch.setattr("nnsight.CONFIG.API.APIKEY", None)
    model = Model(tiny_folder, remote=True)
    with pytest.raises(SteeringError, match=message) as caught:
        model.score(["He"], [" paid"])
    assert model.backend.usage["jobs"] == 0
    assert not key or key not in str(caught.value)


def test_doctor_tells_a_served_model_from_another(mode):
    steer = Path(sys.executable).with_name("steer")
    done = subprocess.run([steer, "doctor", "--model", "nobody/nothing"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "accepted" in done.stdout
    assert "does not serve nobody/nothing" in done.stdout
    assert "SmolLM2-135M-Instruct" in done.stdout


def test_a_fault_in_a_trace_is_one_line_and_is_not_sent_again(remote):
    with pytest.raises(SteeringError, match="ValueError: sleep length") as caught:
        list(remote.run(naps(1, -1), ""))
    assert "Traceback" not in str(caught.value)
    assert remote.backend.usage["jobs"] == 1


def test_a_killed_client_collects_its_jobs_and_submits_only_the_rest(remote, tiny_folder, tmp_path):
    with subprocess.Popen([sys.executable, "-c", CLIENT, tiny_folder, tmp_path]) as client:
        while len(Ledger(tmp_path).jobs) < 3 and client.poll() is None:
            time.sleep(0.02)
        client.kill()
    assert client.returncode == -signal.SIGKILL
    assert len(list(tmp_path.glob("*.safetensors"))) < 6

    with remote.storing(tmp_path):
        assert numbers(remote.run(naps(8, 0.5), "")) == list(range(8))
    sent = [key for job in json.loads((tmp_path / "jobs.json").read_text()) for key in job["calls"]]
    assert len(sent) == len(set(sent)) == 8
    assert remote.backend.usage["jobs"] == 4
    assert not any(os.environ["NDIF_API_KEY"].encode() in path.read_bytes() for path in tmp_path.iterdir())


def test_a_run_outlasts_a_server_that_dies_and_loses_its_queue(remote):
    limits, states = remote.backend.limits, []
    limits.job_tokens, limits.silence_after_outage, limits.first_backoff, limits.longest_pause = 1, 3, 0, 1
    results = remote.backend.run(naps(5, 1), None, states.append)
    first = next(results)
    os.killpg(int((Path(os.environ["NDIF_LOGS"]) / "api.pid").read_text()), signal.SIGKILL)
    with subprocess.Popen([Path(__file__).parent / "server" / "start-api"]):
        assert numbers([first, *results]) == list(range(5))
    assert any("not answering" in state for state in states)
    assert any("queued" in state for state in states)
