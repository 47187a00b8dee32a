"""The nnsight tracing contexts that save and edit activations, here or on NDIF.

This code travels to the server as source. It therefore holds only functions, passes only tensors and
primitives, and imports its type names for checking alone.
"""

from traces.edits import edit_trace
from traces.generation import generate
from traces.reading import promoted_tokens, read_differences, read_projections
from traces.scoring import score

__all__ = ["edit_trace", "generate", "promoted_tokens", "read_differences", "read_projections", "score"]
