import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from steering import checkpoints, save_vectors

OLD, NEW = "a" * 40, "b" * 40
# The hub's client reads its address once, so the commands share one process of their own.
COMMANDS = """
import json, sys
from analyses.cli import main
endings = []
for sys.argv[1:] in json.loads(sys.argv[1]):
    try:
        main()
    except SystemExit as stop:
        endings.append(stop.code)
print(json.dumps(endings))
"""


class Hub(BaseHTTPRequestHandler):
    """Refuses maker/gated and maker/misspelt, and hangs up on any other model."""

    def do_HEAD(self):
        for name, code in (("gated", "GatedRepo"), ("misspelt", "RepoNotFound")):
            if name in self.path:
                self.send_response(401)
                self.send_header("X-Error-Code", code)
                self.end_headers()

    do_GET = do_HEAD


@pytest.fixture
def hub():
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_cached_model_needs_no_hub_and_other_models_get_a_reason(hub, tiny_folder, tiny_vectors, tmp_path):
    cached = tmp_path / "cache" / "models--maker--cached"
    for commit in (OLD, NEW):
        shutil.copytree(tiny_folder, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(NEW)
    save_vectors(tiny_vectors.assign_coords(model="maker/cached", revision=OLD), tmp_path / "v.nc")

    generate = ["generate", "v.nc", "He", "--layer", "1", "--max-new-tokens", "1", "--model"]
    commands = [[*generate, f"maker/{name}"] for name in ("cached", "uncached", "gated", "misspelt")]
    settings = {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(cached.parent)}
    done = subprocess.run(
        [sys.executable, "-c", COMMANDS, json.dumps(commands)],
        cwd=tmp_path,
        env=os.environ | settings | {"HF_HUB_OFFLINE": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "Retry" not in done.stderr, done.stderr
    at_the_vectors_commit, uncached, gated, misspelt = json.loads(done.stdout.splitlines()[-1])
    assert at_the_vectors_commit == 0
    assert "is not cached" in uncached
    assert "is gated" in gated
    assert "neither a folder nor a model" in misspelt


@pytest.mark.parametrize(
    ("membership", "folder", "file", "unlimited"),
    [
        ("0::/job/step", "job", "memory.max", "max"),
        ("5:cpu:/other\n4:memory:/job/step", "memory/job", "memory.limit_in_bytes", 2**63 - 4096),
    ],
    ids=["cgroup 2", "cgroup 1"],
)
def test_free_memory_heeds_a_jobs_limit(tmp_path, monkeypatch, membership, folder, file, unlimited):
    monkeypatch.setattr(checkpoints, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(checkpoints, "OWN_CGROUPS", tmp_path / "own")
    assert checkpoints.free_memory() > 2e8
    (tmp_path / "own").write_text(membership)
    (tmp_path / folder / "step").mkdir(parents=True)
    (tmp_path / folder / "step" / file).write_text(f"{unlimited}\n")
    (tmp_path / folder / file).write_text(f"{psutil.Process().memory_info().rss + 10**8}\n")
    assert checkpoints.free_memory() == pytest.approx(1e8, rel=0.1)
