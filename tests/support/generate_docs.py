"""Writes the reference pages that are made from the code. `make docs` runs this."""

import importlib
import json
from functools import cache
from pathlib import Path

from fluxglow.connectors.mqtt.schemas import documents
from fluxglow.domain.cause import CauseKind
from tests.support.reference_pages import commands_page, registers_page, settings_page

ROOT = Path(__file__).parents[2]
# By the start of the name of the package that declares the causes. The first match counts.
HEADINGS = {
    "acceptance": "Indications and recipes",
    "domain": "Any image, and a part's history",
    "methods.fpi": "Penetrant photographs",
    "methods.mfl": "MFL scans",
    "imaging": "MFL scans",
    "sources": "The camera, the folder and the PLC",
    "connectors": "The camera, the folder and the PLC",
    "": "The station and its records",
}
INTRODUCTION = """\
# Causes

Every result that is not a `pass` says why. `reasons` holds sentences for people, and `causes` holds one entry
for each of them, for programs. A [disposition](records.md) gives its `why` in the same form.

```json
{"code": "missing_view", "blames": "image", "view": 2, "parameters": {}, "text": "no image was taken"}
```

Codes do not change between versions, but wording may, so a program should never read the text. `view` is null
when the cause concerns the whole part. The station [counts](plant.md#monitoring) its results by code.

| `blames` | What is at fault | Can a later run release the part? |
| --- | --- | --- |
| `image` | This image or scan | Yes |
| `identity` | The image may show another part or view | Yes |
| `station` | The station, its set-up or the process | Yes |
| `part` | The part itself, perhaps | No. An inspector must look at what was seen |
"""


def cause_kinds():
    """Each kind, with the name of the package that declares it."""
    package = ROOT / "daemon/fluxglow"
    kinds = {}
    # A module may import another's kinds. Those of `domain` are the ones that others import.
    for path in sorted(package.rglob("causes.py"), key=lambda path: (path.parent.name != "domain", path)):
        name = ".".join(path.parent.relative_to(package).parts)
        for kind in vars(importlib.import_module(f"fluxglow.{name}.causes")).values():
            if isinstance(kind, CauseKind):
                kinds.setdefault(kind, name)
    return kinds


def causes_page():
    rows = {heading: [] for heading in HEADINGS.values()}
    for kind, package in cause_kinds().items():
        heading = next(heading for start, heading in HEADINGS.items() if package.startswith(start))
        rows[heading].append(f"| `{kind.code}` | {kind.blames} | {kind.meaning} |\n")
    head = "| Code | Blames | What it means, and what to do |\n| --- | --- | --- |\n"
    return INTRODUCTION + "".join(f"\n## {name}\n\n{head}{''.join(lines)}" for name, lines in rows.items())


@cache
def pages():
    """Their texts, by their paths under `docs`."""
    schemas = {f"schemas/{name}": json.dumps(each, indent=2) + "\n" for name, each in documents().items()}
    return schemas | {
        "causes.md": causes_page(),
        "settings.md": settings_page(),
        "commands.md": commands_page(),
        "registers.md": registers_page(),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (ROOT / "docs" / name).write_text(text)
