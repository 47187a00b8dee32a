"""Time the public API beside the same work done the usual way: `python -m benchmarks.speed`."""
