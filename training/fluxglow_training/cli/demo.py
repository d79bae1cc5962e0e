"""`fluxglow demo`."""

import signal
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from fluxglow.app.commands import new_app
from fluxglow_training.demo.line import run_demo

app = new_app()


@app.command()
def demo(
    parts: Annotated[int | None, typer.Option(min=1, help="End after so many parts at each station.")] = None,
) -> None:
    """Run the whole line on simulated parts, until Ctrl-C. It keeps nothing."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), TemporaryDirectory(prefix="fluxglow-demo-") as folder:
        run_demo(Path(folder), parts)
