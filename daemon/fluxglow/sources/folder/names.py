"""From files' names to parts and views."""

import re
from pathlib import Path
from typing import NamedTuple

from fluxglow.domain.identity import part_key, visible, without_copy_mark
from fluxglow.domain.source import Request, Sink
from fluxglow.domain.text import printable


class Arrival(NamedTuple):
    request: Request  # with no ticket yet
    path: Path


def _shown(name: str) -> str:
    """A name with nothing that can be seen keeps its escapes, since its part still needs a result."""
    return printable(visible(name)) or name.encode("unicode_escape").decode().replace(" ", "\\x20")


def folder_of(file: Path, root: Path) -> str:
    return "/".join(map(_shown, file.parent.relative_to(root).parts))


def part_and_view(stem: str, folder: str, sink: Sink) -> tuple[str, int]:
    """Where a part has several views, `SN-1042_2` is the second view of `SN-1042`, and so is its copy."""
    stem = _shown(stem)
    match = re.fullmatch(r"(.+)_(\d{1,3})", without_copy_mark(stem))
    return (match[1], int(match[2])) if match and sink.views_of(match[1], folder) > 1 else (stem, 1)


def request_for(file: Path, root: Path, sink: Sink) -> Request:
    """With no ticket. `root` is the inbox, or a claim."""
    folder = folder_of(file, root)
    return Request("", *part_and_view(file.stem, folder, sink), name=printable(file.name), folder=folder)


def part_by_part(files: list[Path], root: Path, sink: Sink) -> list[Arrival]:
    """In their order, but with each part's views together, so that a backlog leaves no part waiting."""
    runs: list[list[Arrival]] = []
    newest: dict[tuple[str, str], tuple[set[int], list[Arrival]]] = {}
    for path in files:
        request = request_for(path, root, sink)
        key = request.folder, part_key(request.part)
        views, run = newest.get(key, ({request.view}, []))
        if request.view in views:
            views, run = newest[key] = set(), []
            runs.append(run)
        views.add(request.view)
        run.append(Arrival(request, path))
    return [file for run in runs for file in run]
