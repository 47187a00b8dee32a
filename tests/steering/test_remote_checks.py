"""What is refused before any job, and `steer doctor`, against a scripted loopback server."""

import json
import socket

import pytest
from typer.testing import CliRunner

from analyses.cli import app
from steering import Model
from steering.errors import SteeringError
from steering.remote.checks import Served, find_model
from steering.remote.server import Server
from tests.ndif.scripted import KEY, ScriptedServer, impatient_model

DEPLOYMENTS = {
    "cold": {"deployment_level": "COLD", "repo_id": "Lab/Small"},
    "hot": {"deployment_level": "HOT", "repo_id": "Lab/Large", "revision": "main"},
    "dead": {"application_state": "UNHEALTHY"},
}


@pytest.fixture
def server(tiny_folder, monkeypatch):
    with ScriptedServer(tiny_folder) as server:
        monkeypatch.setattr("nnsight.CONFIG.API.APIKEY", None)
        monkeypatch.setenv("NDIF_API_KEY", KEY)
        monkeypatch.setenv("NDIF_HOST", server.url)
        server.deployments = DEPLOYMENTS
        yield server


def refusal(server, folder):
    with pytest.raises(SteeringError) as caught:
        Model(folder, remote=True).score(["He"], [" paid"])
    assert not server.jobs
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_making_a_remote_model_sends_nothing(server, tiny_folder):
    assert Model(tiny_folder, remote=True).backend.server.host == server.url
    assert not server.requests


@pytest.mark.parametrize(
    ("key", "problem"),
    [("", "needs an API key"), ("wrong-key", "refused the API key"), ("wröng", "characters")],
)
def test_a_missing_or_wrong_key_is_named_but_never_shown(server, tiny_folder, monkeypatch, key, problem):
    monkeypatch.setenv("NDIF_API_KEY", key)
    message = refusal(server, tiny_folder)
    assert problem in message
    assert "NDIF_API_KEY" in message
    assert not key or key not in message


def test_a_server_without_keys_needs_none(server, monkeypatch):
    server.key = None
    monkeypatch.delenv("NDIF_API_KEY")
    assert Server().check_key() == "not needed"
    assert not server.jobs


def test_a_job_names_its_model_and_the_result_link_gets_no_key(server, tiny_folder):
    impatient_model(tiny_folder, server).score(["He"], [" paid"])
    assert json.loads(server.jobs[0]["model_key"].partition(":")[2])["repo_id"] == str(tiny_folder.resolve())
    assert [path for path, key in server.requests if key != KEY] == ["/result/0"]


@pytest.mark.parametrize(("package", "version"), [("nnsight", "0.5.15"), ("transformers", "4.57.1")])
def test_a_server_with_other_versions_is_refused(server, tiny_folder, package, version):
    server.packages[package] = version
    assert f"runs {package} {version}" in refusal(server, tiny_folder)


def test_a_servers_own_version_gate_is_quoted(server, tiny_folder):
    server.refusal = "Client python version 3.11 is below the minimum supported 3.12. Please update python."
    assert server.refusal in refusal(server, tiny_folder)


def test_a_server_that_is_down_is_reported_at_once(server, tiny_folder, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NDIF_HOST", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        assert "down or out of reach" in refusal(server, tiny_folder)


def test_an_address_with_no_ndif_behind_it_is_named(server, tiny_folder, monkeypatch):
    monkeypatch.setenv("NDIF_HOST", f"{server.url}/elsewhere")
    assert "does not answer as an NDIF server" in refusal(server, tiny_folder)


@pytest.mark.parametrize(
    "host", ["local", "127.0.0.1:8001", "http://me:secret@127.0.0.1", "http://127.0.0.1:x"]
)
def test_a_malformed_address_is_refused_and_not_repeated(host):
    with pytest.raises(SteeringError, match="must look like") as caught:
        Server(host)
    assert host not in str(caught.value)


def test_the_servers_list_settles_a_models_spelling(server):
    assert find_model(Server(), "lab/large", None) == Served("Lab/Large", "main", "running")
    assert find_model(Server(), "lab/large", "v2") == Served("Lab/Large", "v2", "loaded on request")
    assert find_model(Server(), "Lab/Small", None) == Served("Lab/Small", None, "loaded on request")
    with pytest.raises(SteeringError, match=r"does not serve Lab/Other.*Lab/Large, Lab/Small"):
        find_model(Server(), "Lab/Other", None)


def test_a_folder_is_refused_for_a_server_on_another_machine(server, tiny_folder, monkeypatch):
    monkeypatch.setattr("steering.remote.checks.LOOPBACK", ())
    assert "is a folder on this machine" in refusal(server, tiny_folder)


def test_doctor_reports_a_served_model(server):
    done = CliRunner().invoke(app, ["doctor", "--model", "Lab/Large"])
    assert done.exit_code == 0
    assert all(text in done.output for text in ("torch", "device", "accepted", "Lab/Large is running"))
    assert KEY not in done.output


def test_doctor_lists_every_problem_and_fails_only_if_asked_about_ndif(server):
    server.key, server.packages["nnsight"] = "another", "0.5.15"
    done = CliRunner().invoke(app, ["doctor", "--model", "Lab/Other"])
    assert (done.exit_code, done.output.count("Problem")) == (1, 3)
    done = CliRunner().invoke(app, ["doctor"])
    assert (done.exit_code, done.output.count("Problem")) == (0, 2)


def test_doctor_leaves_ndif_alone_when_nothing_names_it(server, monkeypatch):
    monkeypatch.setattr("nnsight.CONFIG.API.HOST", server.url)
    monkeypatch.delenv("NDIF_HOST")
    monkeypatch.delenv("NDIF_API_KEY")
    assert "not checked" in CliRunner().invoke(app, ["doctor"]).output
    assert not server.requests
