import threading
import traceback

import pytest

from steering.endpoint import KEY_VARIABLE, Endpoint, EndpointError, UnusableEndpointError
from steering.errors import SteeringError
from tests.endpoint_server import Reply, serve

KEY = "made-up-key-for-tests"


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)


def test_messages_and_settings_reach_the_named_url():
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "河"}]
    with serve(["river"]) as server:
        assert Endpoint(server.url, "m").complete(messages, temperature=0.5) == "river"
    [request] = server.requests
    assert request.path == "/v1/chat/completions"
    assert request.body == {"model": "m", "messages": messages, "temperature": 0.5}


@pytest.mark.parametrize("key", ["", KEY])
def test_openai_variables_send_nothing_anywhere(monkeypatch, key):
    with serve(["named"]) as named, serve(["ambient"]) as ambient:
        monkeypatch.setenv(KEY_VARIABLE, key)
        monkeypatch.setenv("OPENAI_BASE_URL", ambient.url)
        for variable in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
            monkeypatch.setenv(variable, "private")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Bearer private\nX-Gateway: private")
        assert Endpoint(named.url, "m").complete("hi") == "named"
    assert not ambient.requests
    assert "private" not in str(named.requests)
    assert named.requests[0].headers.get("authorization") == (f"Bearer {key}" if key else None)


def test_a_redirect_is_not_followed():
    with serve(["elsewhere"]) as elsewhere:
        moved = Reply(status=307, headers={"Location": f"{elsewhere.url}/chat/completions"})
        with serve([moved]) as server, pytest.raises(UnusableEndpointError, match="redirects"):
            Endpoint(server.url, "m").complete("hi")
    assert not elsewhere.requests


@pytest.mark.parametrize(
    "url", [None, "", "localhost:8000", "http://[", "http://127.0.0.1:x", "http://me:secret@127.0.0.1/v1"]
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(SteeringError, match="URL") as failure:
        Endpoint(url, "m")
    assert "secret" not in str(failure.value)


def test_rate_limits_are_retried_and_then_given_up():
    with serve([Reply(status=429), Reply(status=503), "at last", Reply(status=429)]) as server:
        endpoint = Endpoint(server.url, "m", retries=2)
        assert endpoint.complete("hi") == "at last"
        with pytest.raises(EndpointError, match="rate"):
            endpoint.complete("hi")
    assert len(server.requests) == 6


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply("half a", finish_reason="length"), "cut off"),
        (Reply("half a", finish_reason="content_filter"), "stopped"),
        (Reply(" \n"), "empty"),
        (Reply(None), "empty"),
        (Reply(raw=b'{"choices": []}'), "chat completion"),
        (Reply(raw=b"{not json"), "chat completion"),
        (Reply(raw=b"<html>", headers={"Content-Type": "text/html"}), "chat completion"),
    ],
)
def test_anything_less_than_a_whole_reply_is_a_failure(reply, cause):
    with serve([reply]) as server, pytest.raises(EndpointError, match=cause):
        Endpoint(server.url, "m").complete("hi")


@pytest.mark.parametrize("status", [200, 400, 401, 404, 500])
def test_a_key_that_the_server_quotes_reaches_no_message(monkeypatch, status):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    with serve([Reply(f"You sent {KEY}", status=status)]) as server:
        try:
            shown = Endpoint(server.url, "m", retries=0).complete("hi")
        except EndpointError:
            shown = traceback.format_exc()
    assert KEY in server.requests[0].headers["authorization"]
    assert KEY not in shown


def test_many_prompts_run_together_and_keep_their_order(caplog):
    together = threading.Barrier(3, timeout=20)

    def script(request):
        if request.prompt != "a":
            together.wait()
        return Reply("too long", status=400) if request.prompt == "c" else request.prompt.upper()

    with serve(script) as server:
        assert Endpoint(server.url, "m", workers=3).complete_many(list("abcd")) == ["A", "B", None, "D"]
    assert "1 of 4 requests failed" in caplog.text
    assert "too long" in caplog.text


def test_a_wrong_key_stops_a_batch_at_its_first_request():
    with serve([Reply(status=401)]) as server, pytest.raises(UnusableEndpointError, match=KEY_VARIABLE):
        Endpoint(server.url, "m").complete_many(["hi"] * 20)
    assert len(server.requests) == 1


def test_a_server_that_has_stopped_is_named():
    with serve(["hi"]) as server:
        endpoint = Endpoint(server.url, "m", retries=0)
    with pytest.raises(UnusableEndpointError, match=f"Cannot reach {server.url}"):
        endpoint.complete_many(["hi"])
