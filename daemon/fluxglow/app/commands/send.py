"""`fluxglow send`."""

import uuid
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer
from pydantic import ValidationError

from fluxglow.app.commands import ConfigOption, new_app
from fluxglow.errors import FluxglowError
from fluxglow.plant.broker import connected
from fluxglow.plant.errand import ask
from fluxglow.plant.messages import COMMAND
from fluxglow.settings import describe
from fluxglow.station.config import load_config

app = new_app()


@app.command()
def send(
    config: ConfigOption,
    command: Annotated[
        str, typer.Argument(help="capture, replay, reload, use_model, shadow, rollback or readings.")
    ],
    fields: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...")] = None,
    timeout: Annotated[
        float, typer.Option(min=0.1, max=3600, help="Seconds until the command expires.")
    ] = 30,
) -> None:
    """Send a command to a running station, as in `send --config FILE capture part=SN-1042`.

    Prints the reply. Exits 0 if the command was done, and 1 if it was refused.
    """
    settings = load_config(config)
    if bare := [field for field in fields or [] if "=" not in field]:
        raise FluxglowError(f"write {bare[0]} as KEY=VALUE, as in part=SN-1042 or name=new.model")
    given = dict(field.split("=", 1) for field in fields or [])
    expires = datetime.now(UTC) + timedelta(seconds=timeout)
    try:
        order = COMMAND.validate_python(
            {"id": str(uuid.uuid4()), "expires": expires, "command": command} | given
        )
    except ValidationError as error:
        raise FluxglowError(describe(error)) from None
    with connected(settings.mqtt) as client:
        reply = ask(client, settings.station.name, order, timeout)
    print(reply.model_dump_json())
    raise typer.Exit(0 if reply.state == "done" else 1)
