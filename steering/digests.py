"""Naming stored work by what it depends on."""

import hashlib
import json
from collections.abc import Callable
from typing import Any


def digest(value: object, plain: Callable[[Any], object] = repr) -> str:
    """32 hex digits. `plain` stands in for whatever JSON cannot hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=plain).encode()).hexdigest()[:32]
