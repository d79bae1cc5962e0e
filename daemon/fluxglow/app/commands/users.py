"""`fluxglow users`. A running console takes up each change at once."""

import sys
from datetime import date
from typing import Annotated

import typer

from fluxglow.app.commands import ConfigOption, new_app
from fluxglow.app.config import load_config
from fluxglow.console.users import add_user, certify_user, remove_user
from fluxglow.domain.errors import FluxglowError
from fluxglow.records.users import User, key_of, read_users
from fluxglow.runtime.progress import say

app = new_app()

Name = Annotated[str, typer.Argument(help="As it will stand in the records.")]
Expires = Annotated[
    str | None,
    typer.Option(
        metavar="DATE", help="The last day of the certification, or of the eye test if that is earlier."
    ),
]


@app.callback(no_args_is_help=True)
def users() -> None:
    """Manage the console's logins."""


def _day(text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text.strip())
    except ValueError:
        raise FluxglowError(f"{text!r} could be misread; write the year first, as in 2027-01-04") from None


def _rights(user: User) -> str:
    lapse = f", since the certification ran out on {user.expires}" * bool(user.lapse)
    acts = "decide parts" + " and teach part numbers" * (user.level == 3)
    return f"{user.name}, who may {acts if user.may_act else 'only view'}{lapse}"


def _password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.buffer.readline(4096).decode("utf-8-sig", "replace").rstrip("\r\n")


@app.command()
def add(
    config: ConfigOption,
    name: Name,
    view_only: Annotated[
        bool | None,
        typer.Option(
            "--view-only/--inspector",
            help="A view-only login cannot decide; it suits a wall screen or Prometheus. "
            "With neither, a login keeps its rights, and a new one is an inspector's.",
            show_default=False,
        ),
    ] = None,
    level: Annotated[
        int | None,
        typer.Option(min=0, max=3, help="Of certification, or 0 for none. A Level 3 may teach part numbers."),
    ] = None,
    expires: Expires = None,
) -> None:
    """Add a login, or change its password. The password comes from a prompt, or from standard input."""
    state_dir, last_day = load_config(config).station.state_dir, _day(expires)
    done = "Changed the login of" if key_of(name) in read_users(state_dir) else "Added"
    user = add_user(state_dir, name, _password(), view_only=view_only, level=level, expires=last_day)
    say(f"{done} {_rights(user)}")


@app.command()
def certify(
    config: ConfigOption,
    name: Name,
    level: Annotated[int | None, typer.Option(min=1, max=3, help="Of certification.")] = None,
    expires: Expires = None,
) -> None:
    """Set or renew a login's certification. Once that has lapsed, the login may only view."""
    if not (level or expires):
        raise FluxglowError("give --level, --expires or both")
    user = certify_user(load_config(config).station.state_dir, name, level, _day(expires))
    say(user.lapse or f"{user.name}: {user.certification}")


@app.command()
def remove(config: ConfigOption, name: Name) -> None:
    """Remove a login. Its decisions stay in the records."""
    remove_user(load_config(config).station.state_dir, name)
    say(f"Removed {name}")


@app.command("list")
def list_users(config: ConfigOption) -> None:
    """List the logins."""
    for user in read_users(load_config(config).station.state_dir).values():
        notes = [user.view_only and "view only", user.certification, user.lapse and "lapsed"]
        print(user.name + "".join(f" ({note})" for note in notes if note))
