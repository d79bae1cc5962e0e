"""`fluxglow send`."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from fluxglow.app.commands import ConfigOption, new_app
from fluxglow.app.config import load_config
from fluxglow.connectors.mqtt.broker import connected
from fluxglow.connectors.mqtt.local import ask_locally
from fluxglow.connectors.mqtt.proof import KEY_FILE, proof_of, read_key
from fluxglow.connectors.mqtt.request import ask
from fluxglow.domain.commands import new_command
from fluxglow.domain.errors import FluxglowError
from fluxglow.runtime.settings import describe

app = new_app()


@app.command()
def send(
    config: ConfigOption,
    command: Annotated[
        str,
        typer.Argument(
            help="capture, replay, reload, use_model, shadow, rollback, "
            "readings, clear, answer_miss, reconcile or trial_shot."
        ),
    ],
    fields: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...")] = None,
    timeout: Annotated[
        float, typer.Option(min=0.1, max=3600, help="Seconds until the command expires.")
    ] = 30,
    key: Annotated[
        Path | None, typer.Option(help="On another host, a copy of the station's command.key.")
    ] = None,
) -> None:
    """Send a command to a running station, as in `send --config FILE capture part=SN-1042`.

    Prints the reply. Exits 0 if the command was done, and 1 if it was refused.
    """
    settings = load_config(config)
    if bare := [field for field in fields or [] if "=" not in field]:
        raise FluxglowError(f"write {bare[0]} as KEY=VALUE, as in part=SN-1042 or name=new.model")
    given = dict(field.split("=", 1) for field in fields or [])
    # This command waits, and so holds the part, until the reply or the timeout.
    hold = {"hold_s": timeout} if command == "capture" else {}
    try:
        order = new_command(command, hold | given, timeout)
    except ValidationError as error:
        raise FluxglowError(describe(error)) from None
    if order.loosens or not settings.mqtt:
        try:
            secret = read_key(key or settings.station.state_dir / KEY_FILE)
        except FluxglowError as error:
            raise FluxglowError(
                f"{error}. This command needs the key that the station makes when it first starts; send it "
                "as the station's user, or give a copy with --key"
            ) from None
        proof = proof_of(order.model_dump(mode="json"), settings.station.name, secret)
        order = order.model_copy(update={"proof": proof})
    if settings.mqtt:
        with connected(settings.mqtt) as client:
            reply = ask(client, settings.station.name, order, timeout)
    else:
        reply = ask_locally(settings.station.state_dir, order, timeout)
    print(reply.model_dump_json())
    raise typer.Exit(0 if reply.state == "done" else 1)
