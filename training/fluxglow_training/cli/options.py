"""Options that `evaluate`, `qualify` and `pod` share."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from fluxglow.domain.errors import FluxglowError


def _html_file(path: Path | None) -> Path | None:
    # Checked before the work starts, and so that a slip cannot overwrite a model or a table.
    if path and (path.is_dir() or path.suffix.lower() not in (".html", ".htm")):
        raise FluxglowError(f"--report {path}: name a file that ends in .html")
    return path


def command_line() -> str:
    """As it was typed, so that a report shows every option."""
    return shlex.join(["fluxglow", *sys.argv[1:]])


Model = Annotated[Path, typer.Argument(help="A model from `fluxglow train`.")]
Datasets = Annotated[list[Path], typer.Argument(metavar="DATASET...", help="Folders, taken together.")]
Panels = Annotated[
    list[Path] | None,
    typer.Option(metavar="DATASET", help="FPI: flat crack panels, whose flaws are reported apart."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as one JSON object.")]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", callback=_html_file, help="Write a report with plots.")
]
