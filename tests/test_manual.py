"""The manual names what the product has, and links to nothing that is missing."""

import importlib
import re
from importlib.metadata import entry_points
from pathlib import Path

import pytest
from typer.main import get_command

from fluxglow.domain.cause import CauseKind

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def cause_kinds():
    paths = (path.relative_to(ROOT / "daemon") for path in (ROOT / "daemon").rglob("causes.py"))
    modules = (importlib.import_module(".".join(path.with_suffix("").parts)) for path in paths)
    return {kind for module in modules for kind in vars(module).values() if isinstance(kind, CauseKind)}


def test_every_cause_is_listed_under_a_code_of_its_own():
    listed = re.findall(r"^\| `(\w+)` \| (.*) \|$", (ROOT / "docs/causes.md").read_text(), re.MULTILINE)
    kinds = cause_kinds()
    assert set(listed) == {(kind.code, kind.meaning) for kind in kinds}
    assert len({kind.code for kind in kinds}) == len(kinds)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_that_it_shows_have_those_options(page):
    commands = entry_points(group="fluxglow.commands")
    for name, rest in re.findall(r"(?:^ *|[$&] |`)fluxglow ([a-z]+)\b([^`#&|\n]*)", page.read_text(), re.M):
        if name in commands.names:
            command = get_command(commands[name].load())
            parts = [command, *(c for n, c in getattr(command, "commands", {}).items() if n in rest.split())]
            known = {option for part in parts for p in part.params for option in (*p.opts, *p.secondary_opts)}
            assert set(re.findall(r" (--[\w-]+)", rest)) <= known | {"--help"}, f"fluxglow {name}{rest}"
