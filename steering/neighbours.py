"""Keeping other libraries working beside nnsight."""

import importlib
import sys

# The modules whose attribute sets refuse to be defined once every object has a `.save`.
ANYIO_MODULES = ("anyio.abc._sockets", "anyio.streams.tls", "anyio.streams.file")


def load_anyio() -> None:
    """Import anyio out of reach of nnsight's `.save`, which stays, because users' own traces call it."""
    mounted = "nnsight" in sys.modules and hasattr(object, "save")
    if mounted:
        sys.modules["nnsight._c"].unmount("save")
    try:
        for name in ANYIO_MODULES:
            importlib.import_module(name)
    finally:
        if mounted:
            sys.modules["nnsight._c"].mount(sys.modules["nnsight"].save, "save")
