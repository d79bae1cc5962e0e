"""The pages of settings, commands and registers. A meaning is the docstring under its key or register."""

import ast
import inspect
import itertools
import json
import typing
from importlib.metadata import entry_points

from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from typer.main import get_command

from fluxglow.acceptance.recipe import Recipe
from fluxglow.app.config import Config
from fluxglow.connectors.modbus.registers import FromPlc, PartAnswer, PartFacts, Refusal, ToPlc
from fluxglow.domain.health import Fault
from fluxglow_training.datasets.folder import FpiFacts, MflFacts
from fluxglow_training.qualification.plan import Plan

FILES = {
    "The station's file": Config,
    "A recipe": Recipe,
    "A qualification plan": Plan,
    "dataset.toml for FPI": FpiFacts,
    "dataset.toml for MFL": MflFacts,
}
NOT_SETTINGS = {"kind", "drawn_on_sha256"}  # the first names its table, and the second is added on loading
SETTINGS = """\
# Settings

Every file is TOML, and an unknown key is an error. Paths are relative to the file; put one with backslashes
in `'single quotes'`. `deploy/examples/` has whole files.
"""
COMMANDS = """\
# Commands

`fluxglow COMMAND --help` explains each option. A command exits 2, and says why, if it cannot use its input.

"""
REGISTERS = """\
# Modbus registers

All are holding registers, counted from 0 (register 0 is 40001), under any unit id. A level is 0 or 1.
[The PLC](plc.md) has the steps of the handshake.
"""


def meanings(owner):
    """The docstrings under the attributes of a class and its bases, by name."""
    found = {}
    for each in reversed([each for each in owner.__mro__ if each.__module__.startswith("fluxglow")]):
        for above, below in itertools.pairwise(ast.parse(inspect.getsource(each)).body[0].body):
            if isinstance(above, ast.Assign | ast.AnnAssign) and isinstance(below, ast.Expr):
                target = above.targets[0] if isinstance(above, ast.Assign) else above.target
                found[target.id] = " ".join(below.value.value.split())
    return found


def table(heads, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [heads, ["---"] * len(heads), *rows])


def _within(annotation):
    yield annotation
    for each in typing.get_args(annotation):
        yield from _within(each)


def _default(field):
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.default)
    return "" if value in (None, "", [], {}) else f"`{json.dumps(value)}`"


def _settings(model, heading=""):
    """A row for each key, and then those of each table in it. A table that has a docstring is one key."""
    told, tables = meanings(model), []
    for key, field in model.model_fields.items():
        kinds = list(_within(field.annotation))
        models = [each for each in kinds if inspect.isclass(each) and issubclass(each, BaseModel)]
        if key in told:
            words = [
                word for each in kinds if typing.get_origin(each) is typing.Literal for word in each.__args__
            ]
            unnamed = any(word not in told[key] for word in words)
            choices = f" One of {', '.join(f'`{word}`' for word in words)}." if unnamed else ""
            yield [heading, f"`{key}`", _default(field), told[key] + choices]
            heading = ""
        elif key not in NOT_SETTINGS:
            assert models, f"write a docstring under {model.__name__}.{key}"
            name = f"`[[{key}]]`" if typing.get_origin(field.annotation) is list else f"`[{key}]`"
            for each in models:
                kind = each.model_fields.get("kind")
                tables.append((each, name + (f' with `kind = "{kind.default}"`' if kind else "")))
    for each, name in tables:
        yield from _settings(each, name)


def settings_page():
    heads = ["Table", "Key", "Default", "Meaning"]
    return SETTINGS + "".join(
        f"\n## {name}\n\n{table(heads, _settings(each))}" for name, each in FILES.items()
    )


def _commands(name, command):
    if inner := getattr(command, "commands", None):
        for word, each in inner.items():
            yield from _commands(f"{name} {word}", each)
        return
    words, options = [name], []
    for each in command.params:
        if not each.opts[0].startswith("-"):
            word = (each.metavar or each.name.upper()).replace("|", r"\|")
            words.append(word if each.required or "[" in word else f"[{word}]")
        elif each.required:
            words.append(f"{each.opts[0]} {each.metavar or each.name.upper()}")
        elif "completion" not in each.name:
            options.append(f"`{each.opts[0]}`")
    yield [f"`{' '.join(words)}`", " ".join(command.help.split()), " ".join(options)]


def commands_page():
    commands = sorted(entry_points(group="fluxglow.commands"), key=lambda each: each.name)
    rows = [row for each in commands for row in _commands(each.name, get_command(each.load()))]
    return COMMANDS + table(["`fluxglow`", "What it does", "Options"], rows)


def _members(*kinds):
    for kind in kinds:
        for each in kind:
            if each.name != "NONE":
                yield [str(each.value), each.name.replace("_", " ").capitalize(), meanings(kind)[each.name]]


def registers_page():
    groups = {
        "Written by the PLC": [FromPlc, PartFacts],
        "Read by the PLC": [ToPlc, PartAnswer],
        "Fault (101), if not 0": [Fault],
        "Trigger refused (104), if not 0": [Refusal],
    }
    tables = [table([name, "Name", "Meaning"], _members(*kinds)) for name, kinds in groups.items()]
    return "\n".join([REGISTERS, *tables])
