"""Pairs and items that a model writes or translates, checked automatically and reviewed by the user."""
