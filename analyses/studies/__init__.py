"""Studies: a TOML description in, a run folder out."""
