"""MATH and MT-Bench: what a steer costs on work that it was not meant to touch."""

import lazy_loader

# The names are listed in __init__.pyi and load on first use, so that loading questions needs no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
