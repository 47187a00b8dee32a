"""Contrast pairs, steering vectors, and the models that they steer."""

import warnings

import lazy_loader

# In a notebook without ipywidgets tqdm draws text bars, which do as well.
warnings.filterwarnings("ignore", "IProgress not found")

# The names are listed in __init__.pyi and load on first use, so that light commands start at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
