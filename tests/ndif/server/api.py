"""NDIF's API with its real key checks, reading two made-up keys from a dict instead of Postgres."""

from types import SimpleNamespace

from ndif.services.api import auth
from ndif.services.api.app import app

__all__ = ["app"]

# A key's tag decides whether its jobs run beside the model or in the sandbox.
TAGS = {"00000000-0000-4000-8000-000000000001": "trusted", "00000000-0000-4000-8000-000000000002": None}


async def fetch(_query, key):
    return (
        [{"user_id": 1, "email": "test@example.org", "user_tag": TAGS[str(key)]}] if str(key) in TAGS else []
    )


auth.PostgresProvider = SimpleNamespace(enabled=lambda: True, fetch=fetch)
