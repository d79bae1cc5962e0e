"""The manual names what the product has, and links to nothing that is missing."""

import re
from importlib.metadata import entry_points
from pathlib import Path

import pytest
from typer.main import get_command

from tests.support.generate_docs import cause_kinds, pages

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("name", pages())
def test_the_generated_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text() == pages()[name], "run `make docs`"


def test_every_cause_has_a_code_of_its_own():
    kinds = cause_kinds()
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
