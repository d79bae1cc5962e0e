"""From files' names to parts and views."""

import re
from pathlib import Path

from fluxglow.domain.disposition import part_key
from fluxglow.domain.source import Sink
from fluxglow.text import printable


def part_and_view(stem: str, sink: Sink) -> tuple[str, int]:
    """Where a part has several views, `SN-1042_2` is the second view of `SN-1042`."""
    stem = printable(stem)
    match = re.fullmatch(r"(.+)_(\d{1,3})", stem)
    return (match[1], int(match[2])) if match and sink.views_of(match[1]) > 1 else (stem, 1)


def part_by_part(files: list[Path], sink: Sink) -> list[tuple[str, int, Path]]:
    """In their order, but with each part's views together, so that a backlog leaves no part waiting."""
    runs: list[list[tuple[str, int, Path]]] = []
    newest: dict[str, tuple[set[int], list[tuple[str, int, Path]]]] = {}
    for path in files:
        part, view = part_and_view(path.stem, sink)
        views, run = newest.get(part_key(part), ({view}, []))
        if view in views:
            views, run = newest[part_key(part)] = set(), []
            runs.append(run)
        views.add(view)
        run.append((part, view, path))
    return [file for run in runs for file in run]
