"""Options that `evaluate` and `pod` share."""

from pathlib import Path
from typing import Annotated

import typer

from fluxglow.errors import FluxglowError


def _html_file(path: Path | None) -> Path | None:
    # Checked before the work starts, and so that a slip cannot overwrite a model or a table.
    if path and (path.is_dir() or path.suffix.lower() not in (".html", ".htm")):
        raise FluxglowError(f"--report {path}: name a file that ends in .html")
    return path


AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as one JSON object.")]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", callback=_html_file, help="Write a report with plots.")
]
