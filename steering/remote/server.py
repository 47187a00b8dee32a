"""One NDIF server's HTTP interface. Only this file sees the API key."""

import os
import sys
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import httpx
from nnsight import CONFIG

from steering.errors import SteeringError

TIMEOUT = httpx.Timeout(120, connect=10)
GET_A_KEY = "Set NDIF_API_KEY to a key from https://login.ndif.us, or from the server's operator."
LONGEST_QUOTE = 300


class OutageError(SteeringError):
    """The server cannot answer now, but may later."""


def is_configured() -> bool:
    """Whether the user has named a server or a key."""
    return bool(os.environ.get("NDIF_HOST") or os.environ.get("NDIF_API_KEY") or CONFIG.API.APIKEY)


class Server:
    """Making one sends nothing."""

    def __init__(self, host: str | None = None) -> None:
        self.host = _checked_host(host or os.environ.get("NDIF_HOST") or CONFIG.API.HOST)
        self._key = (os.environ.get("NDIF_API_KEY") or CONFIG.API.APIKEY or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise SteeringError(f"The NDIF API key holds characters that no key has. {GET_A_KEY}")
        self._client = httpx.Client(timeout=TIMEOUT)

    def get(self, path: str) -> dict[str, Any]:
        return self._json(self._ask("GET", path))

    def check_key(self) -> str:
        """How the server takes the key, or the lack of one."""
        if self.get("/whoami").get("email"):
            return "accepted"
        # A bad key and a server that needs none look alike there. A request with no payload tells them
        # apart without making a job, because the key is checked first.
        response = self._ask("POST", "/request", {"data": '{"model_key": ""}'})
        if response.status_code != HTTPStatus.UNPROCESSABLE_ENTITY:
            self._json(response)
        return "not needed"

    def submit(self, envelope: str, payload: bytes) -> str:
        """The new job's id."""
        return self._json(self._ask("POST", "/request", {"data": envelope}, payload))["id"]

    def job_state(self, job_id: str) -> dict[str, Any] | None:
        """None for a job that is unknown, or too new to have a state."""
        response = self._ask("GET", f"/response/{job_id}")
        return None if response.status_code == HTTPStatus.NOT_FOUND else self._json(response)

    def download(self, link: str) -> bytes | None:
        """None once the link has expired. It leads to another host, which does not get the key."""
        response = self._send(self._client.build_request("GET", link))
        return response.content if response.is_success else None

    def quote(self, text: object) -> str:
        """The server's words as one short line without the key, which some of its messages repeat."""
        line = str(text).replace(self._key, "<key>") if self._key else str(text)
        return "".join(filter(str.isprintable, " ".join(line.split())))[:LONGEST_QUOTE].rstrip(".")

    def _ask(
        self, method: str, path: str, form: dict[str, str] | None = None, payload: bytes | None = None
    ) -> httpx.Response:
        headers = {"nnsight-version": version("nnsight"), "python-version": " ".join(sys.version.split())}
        if self._key:
            headers["ndif-api-key"] = self._key
        files = None if payload is None else {"blob": ("request", payload, "application/octet-stream")}
        return self._send(
            self._client.build_request(method, self.host + path, headers=headers, data=form, files=files)
        )

    def _send(self, request: httpx.Request) -> httpx.Response:
        try:
            response = self._client.send(request)
        except httpx.RequestError as error:
            cause = self.quote(error) or type(error).__name__
        else:
            if not response.is_server_error and response.status_code != HTTPStatus.TOO_MANY_REQUESTS:
                return response
            cause = f"HTTP {response.status_code}"
        raise OutageError(
            f"The NDIF server at {self.host} is down or out of reach ({cause}). "
            "Check NDIF_HOST and the network, or try again later."
        )

    def _json(self, response: httpx.Response) -> dict[str, Any]:
        try:
            body = response.json()
        except ValueError:
            body = None
        if not isinstance(body, dict) or response.status_code == HTTPStatus.NOT_FOUND:
            raise SteeringError(
                f"{self.host} does not answer as an NDIF server does (HTTP {response.status_code}). "
                "Check NDIF_HOST."
            )
        if response.is_success:
            return body
        detail = self.quote(body.get("detail"))
        if "API key" in detail or response.status_code == HTTPStatus.UNAUTHORIZED:
            problem = "refused the API key" if self._key else "needs an API key"
            raise SteeringError(f"The NDIF server at {self.host} {problem}. {GET_A_KEY}")
        raise SteeringError(f"The NDIF server at {self.host} refused the request: {detail}.")


def _checked_host(host: str) -> str:
    try:
        url = httpx.URL(host)
    except httpx.InvalidURL:
        url = httpx.URL()
    # The address is shown and stored, so it must not hold a secret, nor be repeated here.
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise SteeringError(
            "The NDIF server's address must look like https://host or http://host:port. "
            "Correct it, and put any key in NDIF_API_KEY."
        )
    return host.rstrip("/")
