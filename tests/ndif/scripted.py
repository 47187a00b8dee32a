"""A loopback stand-in for NDIF, for quick tests. It runs each job, then gives it a scripted fate."""

import email
import io
import json
import linecache
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version

import torch
import zstandard
from nnsight.schema.request import RequestModel
from nnsight.tracing.tracer import dec, inc

from steering import Model

KEY = "a-made-up-key"


class ScriptedServer(HTTPServer):
    """`fates` holds one entry for each coming job: None, "lost", "expired", "stuck", or an error's text."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.model = Model(folder, dtype="float32", device="cpu")
        self.key, self.refusal, self.outage, self.deployments = KEY, None, 0, {}
        self.packages = {name: version(name) for name in ("nnsight", "transformers")}
        self.fates, self.jobs, self.requests = [], [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def execute(self, payload):
        tracer = RequestModel.deserialize(payload, self.model.nnsight._remoteable_persistent_objects(), True)
        variables = tracer.info.frame.f_locals
        sent = {"calls": variables["calls"], "pack_tokens": variables["pack_tokens"]}
        inc()
        try:
            with torch.no_grad():
                tracer.execute(tracer.info.code)
        finally:
            dec()
            linecache.cache.pop(tracer.info.frame.f_code.co_filename)  # the client shares this cache
        return {**sent, "content": saved({"results": tracer.info.frame.f_locals["results"]})}

    def answer(self, path, key, form):
        if self.outage:
            self.outage -= 1
            return 503, {"detail": "reconnecting"}
        match path.split("/")[1:]:
            case ["whoami"]:
                return 200, {"email": "test@example.org" if key and key == self.key else None}
            case ["env"]:
                return 200, {"packages": self.packages}
            case ["status"]:
                return 200, {"deployments": self.deployments}
            case ["request"]:
                return self.receive(key, form)
            case ["response", number]:
                return self.state(int(number))
            case ["result", number]:
                job = self.jobs[int(number)]
                return (403, b"") if job["fate"] == "expired" else (200, job["content"])
        return 404, {"detail": "Not Found"}

    def receive(self, key, form):
        if self.key and key != self.key:
            return (
                (400, {"detail": f"Invalid API key format: '{key}'."})
                if key
                else (401, {"detail": "Missing"})
            )
        if "blob" not in form:
            return 422, {"detail": []}
        if self.refusal:
            return 400, {"detail": self.refusal}
        job = {"fate": self.fates.pop(0) if self.fates else None, "polls": 0, "bytes": len(form["blob"])}
        self.jobs.append({**job, **json.loads(form["data"]), **self.execute(form["blob"])})
        return 200, {"id": str(len(self.jobs) - 1), "status": "RECEIVED"}

    def state(self, number):
        job = self.jobs[number]
        job["polls"] += 1
        if job["fate"] == "lost":
            return 404, {"detail": "No response"}
        if job["fate"] == "stuck" or job["polls"] == 1:
            return 200, {"status": "QUEUED", "description": "Added to Queue at position 7."}
        if job["fate"] in (None, "expired"):
            return 200, {"status": "COMPLETED", "data": f"{self.url}/result/{number}"}
        return 200, {"status": "ERROR", "description": job["fate"]}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply({})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        message = email.message_from_bytes(
            f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body
        )
        parts = message.get_payload() if message.is_multipart() else []
        self.reply(
            {p.get_param("name", header="Content-Disposition"): p.get_payload(decode=True) for p in parts}
        )

    def reply(self, form):
        key = self.headers["ndif-api-key"]
        self.server.requests.append((self.path, key))
        status, body = self.server.answer(self.path, key, form)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


def saved(value):
    buffer = io.BytesIO()
    torch.save(value, buffer)
    return zstandard.compress(buffer.getvalue())


def impatient_model(folder, server, **limits):
    model = Model(folder, remote=server.url)
    vars(model.backend.limits).update(first_pause=0.001, longest_pause=0.01, first_backoff=0, **limits)
    return model
