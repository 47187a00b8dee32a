"""Figures from stored results. Each function returns a matplotlib Figure, and none touches pyplot."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
