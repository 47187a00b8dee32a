"""A report travels to other people, so it names the user's files without the folders that hold them."""

import re
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

from analyses.results import Results
from analyses.studies.spec import PATH_KEYS


def without_folders(path: str) -> str:
    """An absolute path's last part. A hub id or a relative path stays whole."""
    parsed = PureWindowsPath(path)  # reads POSIX paths too, so a run may come from either kind of machine
    return parsed.name if parsed.root else path


def shareable(run: Results) -> Results:
    """A copy whose study, model and notes hold no absolute path."""
    names: dict[str, str] = {}

    def shortened(value: Any, is_path: bool = False) -> Any:
        if isinstance(value, dict):
            return {key: shortened(inner, is_path or key in PATH_KEYS) for key, inner in value.items()}
        if isinstance(value, list):
            return [shortened(inner) for inner in value]
        if is_path and isinstance(value, str) and without_folders(value) != value:
            return names.setdefault(value, without_folders(value))
        return value

    study, facts = shortened(run.study), shortened(run.facts)
    if names:
        paths = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
        facts["notes"] = [paths.sub(lambda path: names[path[0]], note) for note in facts.get("notes", [])]
    return replace(run, study=study, facts=facts)
