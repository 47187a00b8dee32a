"""Blind ratings of a run's generations by people."""

from analyses.ratings.summary import human_summary

__all__ = ["human_summary"]
