"""What must hold before a job is worth sending. `steer doctor` checks the same."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

from packaging.version import Version

from steering.errors import SteeringError
from steering.remote.server import Server

LEVELS = {"HOT": "running", "WARM": "loaded on request", "COLD": "loaded on request"}
LOOPBACK = ("127.0.0.1", "localhost", "::1")
MOST_NAMES_SHOWN = 12


@dataclass(frozen=True)
class Served:
    """A model as the server spells it: another spelling would ask for a second deployment."""

    name: str
    revision: str | None
    state: str


def check_versions(server: Server) -> str:
    """The server's versions, if this client's traces can run there."""
    packages = server.get("/env").get("packages", {})
    if not {"nnsight", "transformers"} <= packages.keys():
        raise SteeringError(f"{server.host} lists no nnsight or no transformers. Check NDIF_HOST.")
    ours, theirs = Version(version("nnsight")), Version(packages["nnsight"])
    # A trace travels as nnsight's own objects, which change between its minor releases.
    if ours.release[:2] != theirs.release[:2]:
        raise SteeringError(
            f"The NDIF server at {server.host} runs nnsight {theirs}, and this machine has {ours}. Use a "
            f"server with nnsight {ours.major}.{ours.minor}, or a facet-steering release made for {theirs}."
        )
    if Version(packages["transformers"]).major < 5:
        raise SteeringError(
            f"The NDIF server at {server.host} runs transformers {server.quote(packages['transformers'])}. "
            "Use a server with transformers 5."
        )
    return server.quote(f"nnsight {theirs}, transformers {packages['transformers']}")


def find_model(server: Server, name: str, revision: str | None) -> Served:
    """The server's own list settles the spelling, so the Hugging Face Hub is not asked."""
    is_folder = Path(name).is_dir()
    wanted = str(Path(name).resolve()) if is_folder else name
    entries = server.get("/status").get("deployments", {}).values()
    listed = [
        e for level in LEVELS for e in entries if e.get("deployment_level") == level and e.get("repo_id")
    ]
    matches = [entry for entry in listed if entry["repo_id"].casefold() == wanted.casefold()]
    spelling = matches[0]["repo_id"] if matches and not is_folder else wanted
    for entry in matches:
        if (entry.get("revision") or "main") == (revision or "main"):
            return Served(spelling, entry.get("revision"), LEVELS[entry["deployment_level"]])
    if matches or (is_folder and urlsplit(server.host).hostname in LOOPBACK):
        return Served(spelling, revision, LEVELS["COLD"])
    if is_folder:
        raise SteeringError(
            f"{name} is a folder on this machine, which the NDIF server at {server.host} cannot read. "
            "Give a Hugging Face id that it serves, or run locally."
        )
    names = list(dict.fromkeys(server.quote(entry["repo_id"]) for entry in listed))
    shown = ", ".join(names[:MOST_NAMES_SHOWN]) + (" and more" if names[MOST_NAMES_SHOWN:] else "")
    raise SteeringError(
        f"The NDIF server at {server.host} does not serve {name}. Ask its operator to deploy it, "
        + (f"or use one of: {shown}." if names else "or run locally.")
    )
