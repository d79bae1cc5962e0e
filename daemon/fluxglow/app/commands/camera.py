"""`fluxglow camera`."""

import json
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from fluxglow.app.commands import new_app
from fluxglow.app.config import load_config
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.text import printable
from fluxglow.runtime.files import write_atomic
from fluxglow.sources.camera.camera import Camera
from fluxglow.sources.camera.config import CameraConfig
from fluxglow.sources.camera.process import gphoto_process
from fluxglow.sources.camera.trial import measure_trial
from fluxglow.sources.folder.config import FolderConfig
from fluxglow.sources.genicam.camera import GenICamera, aravis_process
from fluxglow.sources.genicam.config import GenICamConfig

app = new_app()

StationOption = Annotated[
    Path | None, typer.Option("--config", help="A camera station's configuration file.")
]
JsonOption = Annotated[bool, typer.Option("--json")]


def _source(path: Path | None) -> CameraConfig | GenICamConfig:
    source = load_config(path).source if path else CameraConfig()
    if isinstance(source, FolderConfig):
        raise FluxglowError(f"{path} is a folder station's; it has no camera")
    return source


def _bodies(source: CameraConfig | GenICamConfig) -> list[dict[str, Any]]:
    with TemporaryDirectory() as folder:
        home = Path(folder)
        process = gphoto_process(source, home) if isinstance(source, CameraConfig) else aravis_process(source)
        with closing(process):
            bodies: list[dict[str, Any]] = process.call("list")[0]["bodies"]
    if not bodies:
        raise FluxglowError("no camera was found; check its power and cable, and that its Wi-Fi is off")
    return bodies


def _describe(body: dict[str, Any]) -> list[str]:
    if "problem" in body:
        return [f"{body['model']} at {body['port']}: {body['problem']}"]
    facts = [f"{key} {body[key]}" for key in ("serial", "battery", "lens") if body.get(key)]
    lines = [", ".join([f"{body['model']} at {body['port']}", *facts])]
    for name, setting in body["settings"].items():
        choices = " | ".join(each for each in setting["choices"] if not each.startswith("Unknown value"))
        lines += [f'  {name} = "{setting["value"]}"']
        lines += [f"      {choices}"] if choices else []
    return lines


@app.callback(invoke_without_command=True)
def camera(context: typer.Context, config: StationOption = None, as_json: JsonOption = False) -> None:
    """List the cameras on this host, or take a trial shot. With no command, it lists."""
    if context.invoked_subcommand is None:
        list_cameras(config, as_json)
    elif config or as_json:
        raise FluxglowError(f"write the options after `{context.invoked_subcommand}`")


@app.command("list")
def list_cameras(config: StationOption = None, as_json: JsonOption = False) -> None:
    """Each body's name and serial number, and its settings with their choices. It changes nothing."""
    for body in _bodies(_source(config)):
        print(json.dumps(body) if as_json else "\n".join(map(printable, _describe(body))))


@app.command()
def shot(
    config: StationOption = None,
    serial: Annotated[str | None, typer.Option(help="Which body, if there is no --config.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=LABEL", help="As in --set iso=400.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Save the frame, under the camera's own suffix.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Take a trial shot, and measure its focus and exposure. No station may be holding the camera."""
    if bare := [each for each in settings or [] if "=" not in each]:
        raise FluxglowError(f"write --set {bare[0]} as NAME=LABEL, as in --set iso=400")
    source = _source(config)
    given = dict(each.split("=", 1) for each in settings or [])
    changes: dict[str, object] = {
        "serial": serial or source.serial,
        "settings": source.settings | given,
        "power_cycle": [],
    }
    if not (config or serial):
        usable = [body for body in _bodies(source) if "problem" not in body]
        changes["model"] = usable[0]["model"] if len(usable) == 1 else None
        if len(usable) > 1:
            raise FluxglowError("there are several cameras; choose one with --serial")
    source = source.model_copy(update=changes)
    with TemporaryDirectory() as folder:
        home = Path(folder)
        body = Camera(source, home) if isinstance(source, CameraConfig) else GenICamera(source, home)
        with closing(body):
            body.expose(lambda: True)
            name, data, doubt = body.download()
    saved = out and out.with_suffix(Path(name).suffix.lower())
    if saved:
        write_atomic(saved, data)
    trial = measure_trial(name, data, [doubt.text] if doubt else [])
    lines = [
        ", ".join([str(saved or name), "{}x{}".format(*trial.size_px), *trial.settings]),
        f"focus {trial.focus:.1f}; mean {trial.level:.0%}, peak {trial.peak:.0%}, white {trial.clipped:.1%}",
        *trial.advice,
    ]
    print(trial.model_dump_json() if as_json else "\n".join(map(printable, lines)))
