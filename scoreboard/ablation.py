"""Switching off one rule or check, by loosening its limit in a copy of the model file."""

import json
import zipfile
from pathlib import Path

from fluxglow.artifacts.model import MANIFEST
from fluxglow.methods.fpi.identity import PART_CHECKS
from fluxglow.methods.fpi.usability import CHECKS

NEVER = 1e30
GUARDS = {"conspicuous": None, "fine_line": None, "suspicion": None, "harmless": [[NEVER, NEVER]]}
RULES = [*GUARDS, "proposals", *CHECKS, *PART_CHECKS]


def write_without(rule: str, model: Path, out: Path) -> None:
    with zipfile.ZipFile(model) as source, zipfile.ZipFile(out, "w") as copy:
        manifest = json.loads(source.read(MANIFEST))
        settings = manifest["settings"]
        if rule in GUARDS:
            settings["thresholds"][rule] = GUARDS[rule]
        if rule == "proposals" and settings.get("network"):
            settings["network"]["most_proposals"] = 0
        for ranges in (view["usable"]["ranges"] for view in settings["views"]):
            if rule in ranges:
                ranges[rule] = [-NEVER, NEVER]
        for name in source.namelist():
            copy.writestr(name, json.dumps(manifest) if name == MANIFEST else source.read(name))
