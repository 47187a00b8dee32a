"""`steer doctor`: what is installed, and whether a remote run can work."""

import platform
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from steering.errors import SteeringError

PACKAGES = ("facet-steering", "torch", "transformers", "nnsight")


def doctor(
    model: Annotated[str | None, typer.Option(help="Check that NDIF serves this model.")] = None,
    remote: Annotated[bool, typer.Option("--remote", help="Check the NDIF server and the key.")] = False,
    host: Annotated[str | None, typer.Option(help="The NDIF server, instead of NDIF_HOST.")] = None,
) -> None:
    """Show versions and the device, and check NDIF: the server, the key, its versions and a model."""
    from steering.checkpoints import default_device, default_dtype, free_memory
    from steering.remote.checks import check_versions, find_model
    from steering.remote.server import OutageError, Server, is_configured

    show("python", platform.python_version())
    for package in PACKAGES:
        show(package, version(package))
    device = default_device()
    show("device", f"{device}, {str(default_dtype(device)).removeprefix('torch.')}")
    show("free memory", f"{free_memory() / 1e9:.1f} GB")
    asked = bool(model or remote or host)
    if not asked and not is_configured():
        show("NDIF", "not checked. Pass --remote or --model NAME.")
        return

    server = Server(host)
    show("NDIF", server.host)
    checks: dict[str, Callable[[], str]] = {
        "server": lambda: check_versions(server),
        "key": server.check_key,
    }
    if model:
        checks["model"] = lambda: f"{model} is {find_model(server, model, None).state}"
    failed = False
    for label, check in checks.items():
        try:
            show(label, check())
        except SteeringError as error:
            show(label, f"Problem: {error}")
            failed = True
            if isinstance(error, OutageError):
                break
    if failed and asked:
        raise typer.Exit(1)


def show(label: str, text: str) -> None:
    typer.echo(f"{label:<16}{text}")
