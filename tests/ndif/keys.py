"""The made-up keys that server/api.py accepts."""

KEYS = {"trusted": "00000000-0000-4000-8000-000000000001", "sandbox": "00000000-0000-4000-8000-000000000002"}
