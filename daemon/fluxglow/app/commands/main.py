"""The `fluxglow` command. A subcommand's code loads only when it is called."""

import gc
import io
import os
import sys
from importlib.metadata import EntryPoint, entry_points, version
from typing import Annotated

import typer

from fluxglow.app.commands import new_app
from fluxglow.domain.errors import FluxglowError
from fluxglow.runtime.progress import say

SUMMARIES = {
    "demo": "Run the whole line on simulated parts.",
    "dataset": "Import, preview and split a data set.",
    "simulate": "Write a simulated data set.",
    "train": "Train a model and export it to ONNX.",
    "evaluate": "Measure a model on a labelled data set.",
    "qualify": "Judge a model against a plan, and write its qualification record.",
    "study": "Rerun a paper's experiments on a data set.",
    "pod": "Fit a probability-of-detection curve.",
    "inspect": "Inspect image files, or folders of them.",
    "scale": "Derive mm per pixel from a photographed target.",
    "run": "Run a station.",
    "check": "Tell whether a station is ready.",
    "camera": "List the cameras, or take a trial shot.",
    "send": "Send a command to a running station.",
    "watch": "Follow the plant's stations over MQTT.",
    "archive": "Print results from the plant's archive.",
    "records": "List, show, export, replay and verify a station's records.",
    "bundle": "Report on a bundle of tubes, with its plugging list.",
    "users": "Manage the console's logins.",
}


def _overview() -> typer.Typer:
    app = new_app()

    @app.callback(invoke_without_command=True, no_args_is_help=True)
    def fluxglow(show_version: Annotated[bool, typer.Option("--version")] = False) -> None:
        """Crack inspection at the line: fluorescent penetrant and magnetic flux leakage."""
        if show_version:
            print(version("fluxglow"))

    for name, summary in SUMMARIES.items():
        app.command(name, help=summary)(lambda: None)
    return app


def _load(command: EntryPoint) -> typer.Typer:
    """Modules make no garbage. Searching them for it would slow the start, and later hold up a part."""
    gc.disable()
    app: typer.Typer = command.load()
    gc.freeze()
    gc.enable()
    return app


def _dispatch(words: list[str]) -> None:
    commands = entry_points(group="fluxglow.commands")
    if not words or words[0] not in commands.names:
        _overview()(words, prog_name="fluxglow")
        return
    command = commands[words[0]]
    try:
        _load(command)(words[1:], prog_name=f"fluxglow {command.name}")
    except ModuleNotFoundError as error:
        if not command.module.startswith("fluxglow_training"):
            raise
        extra = "demo" if command.name == "demo" else "training"
        raise FluxglowError(
            f"`fluxglow {command.name}` needs the {extra} extra ({error.name} is missing). "
            f'In the source folder, run: pip install ".[{extra}]"'
        ) from None


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a part's name may not fit the terminal's encoding
    try:
        _dispatch(sys.argv[1:])
    except BrokenPipeError:
        os._exit(141)  # the reader has gone, as with `| head`, and flushing would fail again
    except FluxglowError as error:
        say(f"fluxglow: {error}")
        sys.exit(2)
    except OSError as error:
        say(f"fluxglow: {error.filename}: {error.strerror}" if error.filename else f"fluxglow: {error}")
        sys.exit(2)
