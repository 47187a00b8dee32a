"""The paper's seven findings, tested on stored results. docs/claims.md gives the rules."""

from analyses.claims.table import claims_table

__all__ = ["claims_table"]
