"""Contrast pairs, steering vectors, and the models that they steer."""

import lazy_loader

# The names are listed in __init__.pyi and load on first use, so that light commands start at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
