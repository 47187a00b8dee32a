"""A scripted OpenAI-compatible server on loopback.

    with serve(["first reply", Reply(status=429), "second reply"]) as server:
        Endpoint(server.url, "any-model").complete("Hello")
        server.requests[0].prompt

The script is a list of replies, whose last one repeats, or a function from a `Request` to a reply.
A reply is a string or a `Reply`.
"""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    content: str | None = ""
    """The model's text, or the error message where the status is not 200."""
    status: int = 200
    finish_reason: str = "stop"
    headers: dict = field(default_factory=dict)
    raw: bytes | None = None
    """Sent in place of the JSON body."""

    def body(self):
        if self.raw is not None:
            return self.raw
        if self.status != 200:
            return json.dumps({"error": {"message": self.content}}).encode()
        message = {"role": "assistant", "content": self.content}
        choice = {"index": 0, "message": message, "finish_reason": self.finish_reason}
        return json.dumps({"id": "1", "object": "chat.completion", "choices": [choice]}).encode()


@dataclass
class Request:
    path: str
    headers: dict
    """Names are in lower case."""
    body: dict

    @property
    def prompt(self):
        """The text of every message."""
        return "\n".join(message["content"] for message in self.body["messages"])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.answer(Request(self.path, headers, body))
        payload = reply.body()
        self.send_response(reply.status)
        # The client obeys retry-after-ms, so retries cost the tests no waiting.
        defaults = {"Content-Type": "application/json", "Content-Length": len(payload), "retry-after-ms": 1}
        for name, value in (defaults | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = script
        self.requests = []
        self.lock = threading.Lock()

    def answer(self, request):
        with self.lock:
            turn = len(self.requests)
            self.requests.append(request)
        script = self.script
        reply = script(request) if callable(script) else script[min(turn, len(script) - 1)]
        return Reply(reply) if isinstance(reply, str) else reply


@contextmanager
def serve(script):
    with Server(script) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
