"""A language model behind an OpenAI-compatible URL, for drafting, judging and grading."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

from tqdm.auto import tqdm

from steering.errors import SteeringError
from steering.pairs import Text

KEY_VARIABLE = "FACET_STEERING_API_KEY"
_PLAIN_HEADERS = {"accept", "content-type", "user-agent"}

logger = logging.getLogger(__name__)

Case = TypeVar("Case")
Answer = TypeVar("Answer")


class EndpointError(SteeringError):
    """A request gave no complete reply."""


class UnusableEndpointError(EndpointError):
    """The URL, model or key is wrong, so other requests would fail too."""


class Endpoint:
    """`model` at `url`, such as http://localhost:8000/v1. The key, if any, is in FACET_STEERING_API_KEY."""

    def __init__(
        self, url: str, model: str, *, workers: int = 8, retries: int = 5, timeout: float = 300
    ) -> None:
        import openai

        _check_url(url)
        if not model or not model.strip():
            raise SteeringError("The endpoint needs a model. Give the name that the server lists for it.")
        if workers < 1:
            raise SteeringError(f"An endpoint needs at least 1 worker, not {workers}.")
        self.url, self.model, self.workers = url.rstrip("/"), model, workers
        self._key = _read_key()
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key=self._key or "unused",  # Given none, the client would take OPENAI_API_KEY.
            max_retries=retries,
            timeout=timeout,
            # A redirect would hand the text to a host that the user never named.
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )
        # The client fills headers from OPENAI_* variables, which were not set for this host.
        self._headers: dict[str, Any] = {
            name: openai.Omit() for name in self._client.default_headers if name.lower() not in _PLAIN_HEADERS
        }
        self._headers["Authorization"] = f"Bearer {self._key}" if self._key else openai.Omit()

    def __repr__(self) -> str:
        return f"Endpoint({self.url!r}, {self.model!r})"

    def complete(self, messages: Text, *, temperature: float = 0) -> str:
        """The whole reply to a message list, or to one user message. Anything less raises `EndpointError`."""
        import openai

        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        try:
            response = self._client.chat.completions.create(
                model=self.model,
                messages=cast(Any, messages),
                temperature=temperature,
                extra_headers=self._headers,
            )
        except (openai.OpenAIError, ValueError) as error:
            # Not chained: servers quote a rejected key, and a traceback would show it.
            raise self._explain(error) from None
        return self._reply_in(response)

    def complete_many(self, prompts: Sequence[Text]) -> list[str | None]:
        """One reply a prompt, as `each` gives them."""
        return self.each(self.complete, prompts)

    def each(self, ask: Callable[[Case], Answer], cases: Sequence[Case]) -> list[Answer | None]:
        """`ask` on each case, in order, `workers` at a time. A failure is None, and its cause is logged.

        The first case goes alone, and raises `UnusableEndpointError` if the URL, model or key is wrong.
        """

        def attempt(case: Case) -> Answer | EndpointError:
            try:
                return ask(case)
            except EndpointError as error:
                return error

        if not cases:
            return []
        first = attempt(cases[0])
        if isinstance(first, UnusableEndpointError):
            raise first
        pool = ThreadPoolExecutor(self.workers)
        try:
            rest = pool.map(attempt, cases[1:])
            results = [first, *tqdm(rest, f"Asking {self.model}", len(cases) - 1, leave=False, delay=2)]
        finally:
            pool.shutdown(cancel_futures=True)  # so that Ctrl-C pays for no more requests
        if causes := Counter(str(result) for result in results if isinstance(result, EndpointError)):
            [(commonest, _)] = causes.most_common(1)
            logger.warning("%d of %d requests failed. %s", causes.total(), len(results), commonest)
        return [None if isinstance(result, EndpointError) else result for result in results]

    def _reply_in(self, response: Any) -> str:
        try:
            choice = response.choices[0]
            content, finish_reason = choice.message.content, choice.finish_reason
        except (AttributeError, LookupError, TypeError):
            raise self._not_a_completion() from None
        if finish_reason == "length":
            raise EndpointError(
                f"{self.model}'s reply was cut off. Raise the server's limit, or ask for less."
            )
        if finish_reason in ("content_filter", "abort", "error"):
            raise EndpointError(f"{self.model}'s reply was stopped ({finish_reason}). Try another model.")
        if not isinstance(content, str) or not content.strip():
            raise EndpointError(f"{self.model}'s reply was empty. Try again, or use another model.")
        return self._without_key(content)

    def _explain(self, error: Exception) -> EndpointError:
        import openai

        if isinstance(error, openai.APITimeoutError):
            return EndpointError(f"{self.url} did not answer in time. Use fewer workers or a longer timeout.")
        if isinstance(error, openai.APIConnectionError):
            return UnusableEndpointError(
                f"Cannot reach {self.url}. Check the URL, and that the server is up."
            )
        if not isinstance(error, openai.APIStatusError):
            return self._not_a_completion()
        status = error.status_code
        if status in (401, 403):  # The body is left out, since it may quote part of the key.
            return UnusableEndpointError(
                f"{self.url} refused access ({status}). Set {KEY_VARIABLE} to its key."
            )
        if status < 400:
            return UnusableEndpointError(f"{self.url} redirects ({status}). Give the URL that it leads to.")
        if status == 429:
            return EndpointError(
                f"{self.url} kept limiting the rate. Check your quota, or use fewer workers."
            )
        detail = " ".join(self._without_key(error.message).split())[:300]
        if status in (404, 405):
            return UnusableEndpointError(
                f"{self.url} does not serve {self.model} ({detail}). Check the model, and the URL's /v1."
            )
        return EndpointError(f"{self.url} failed the request: {detail}")

    def _not_a_completion(self) -> EndpointError:
        return EndpointError(f"{self.url} did not send a chat completion. Check the URL: most end in /v1.")

    def _without_key(self, text: str) -> str:
        # Local servers take placeholders such as "x" or "EMPTY", and blanking those would damage replies.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _check_url(url: str) -> None:
    # These messages leave the URL out, since a bad one may hold a secret.
    try:
        parts = urlsplit(url or "")
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url:
        raise SteeringError("The endpoint needs a full http or https URL, such as http://localhost:8000/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise SteeringError(
            f"Reports record the URL, so it takes no password or query. Put the key in {KEY_VARIABLE}."
        )


def _read_key() -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise SteeringError(
            f"{KEY_VARIABLE} has a line break or a non-ASCII character. Set it to the key alone."
        )
    return key
