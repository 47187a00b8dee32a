"""The nnsight tracing contexts that save and edit activations, here or on NDIF."""
