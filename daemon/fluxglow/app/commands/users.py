"""`fluxglow users`. A running console takes up each change at once."""

import sys
from typing import Annotated

import typer

from fluxglow.app.commands import ConfigOption, new_app
from fluxglow.console.users import add_user, read_users, remove_user
from fluxglow.progress import say
from fluxglow.station.config import load_config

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
    view_only: Annotated[bool, typer.Option("--view-only", help="May not decide; for Prometheus.")] = False,
) -> None:
    """Add a login, or change its password. The password comes from a prompt, or from standard input."""
    new = add_user(load_config(config).station.state_dir, name, _password(), view_only=view_only)
    say(f"Added {name}" if new else f"Changed the login of {name}")


@app.command()
def remove(config: ConfigOption, name: Name) -> None:
    """Remove a login. Its decisions stay in the records."""
    remove_user(load_config(config).station.state_dir, name)
    say(f"Removed {name}")


@app.command("list")
def list_users(config: ConfigOption) -> None:
    """List the logins."""
    for user in read_users(load_config(config).station.state_dir).values():
        print(f"{user.name}{' (view only)' if user.view_only else ''}")
