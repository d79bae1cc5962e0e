"""`fluxglow users`. A running console takes up each change at once."""

import sys
from typing import Annotated

import typer

from fluxglow.app.commands import ConfigOption, new_app
from fluxglow.app.config import load_config
from fluxglow.console.users import add_user, key_of, read_users, remove_user
from fluxglow.runtime.progress import say

app = new_app()

Name = Annotated[str, typer.Argument(help="As it will stand in the records.")]


@app.callback(no_args_is_help=True)
def users() -> None:
    """Manage the console's logins."""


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
) -> None:
    """Add a login, or change its password. The password comes from a prompt, or from standard input."""
    state_dir = load_config(config).station.state_dir
    done = "Changed the login of" if key_of(name) in read_users(state_dir) else "Added"
    user = add_user(state_dir, name, _password(), view_only=view_only, level=level)
    say(f"{done} {user.name}, who may {'only view' if user.view_only else 'decide parts'}")


@app.command()
def remove(config: ConfigOption, name: Name) -> None:
    """Remove a login. Its decisions stay in the records."""
    remove_user(load_config(config).station.state_dir, name)
    say(f"Removed {name}")


@app.command("list")
def list_users(config: ConfigOption) -> None:
    """List the logins."""
    for user in read_users(load_config(config).station.state_dir).values():
        print(user.name + " (view only)" * user.view_only + f" (Level {user.level})" * bool(user.level))
