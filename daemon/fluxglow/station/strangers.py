"""Saying which part number a part looks like, when it is not the one that its recipe is for."""

import zipfile
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from pydantic import AliasPath, Field

from fluxglow.acceptance.causes import NOT_THE_DRAWN_PART
from fluxglow.acceptance.recipe import Drawing
from fluxglow.acceptance.zones import is_other_part
from fluxglow.artifacts.model import MANIFEST
from fluxglow.domain.examination import Pose
from fluxglow.domain.finding import Finding
from fluxglow.domain.frame import Pixels
from fluxglow.domain.message import Message
from fluxglow.imaging.decode import decode
from fluxglow.methods.fpi import causes as of_frames
from fluxglow.methods.fpi.identity import PART_CHECKS, locate
from fluxglow.methods.fpi.lookalikes import lookalikes, misfits
from fluxglow.methods.fpi.part import PartTemplate
from fluxglow.methods.fpi.settings import View
from fluxglow.records.archive import verified
from fluxglow.station.causes import LOOKS_LIKE
from fluxglow.station.in_service import Service, Setup

_OF_LIGHT = (of_frames.GLOW_FAINT, of_frames.PART_SOFT)
_OF_SHAPE = (of_frames.WRONG_PART, of_frames.NO_PART, of_frames.OTHER_VIEW, of_frames.OTHER_SIZE)
# The causes that another part number could give.
SUSPICIOUS = frozenset(
    kind.code
    for kind in (NOT_THE_DRAWN_PART, *_OF_SHAPE, *(check.cause for check in PART_CHECKS.values()))
    if kind not in _OF_LIGHT
)
MOST_NAMED = 3


class _Outlines(Message):
    views: list[View] = Field([], validation_alias=AliasPath("settings", "views"))


@lru_cache(128)
def _views(state_dir: Path, model: str) -> list[View]:
    """From the manifest alone: some tens of KB for each view."""
    with zipfile.ZipFile(verified(state_dir, "model", model)) as archive:
        return _Outlines.model_validate_json(archive.read(MANIFEST)).views


def _pose(state_dir: Path, model: str, pixels: Pixels, view: int) -> Pose:
    views = enumerate(_views(state_dir, model))
    own = [PartTemplate(each.part, n) for n, each in views if each.part and each.number in (None, view)]
    return locate(pixels, own).pose


@lru_cache(64)
def _drawn_pose(state_dir: Path, model: str, drawing: Drawing, view: int) -> Pose:
    return _pose(state_dir, model, decode(drawing.data, drawing.name).pixels, view)


def _part_numbers(state_dir: Path, setup: Setup, model: str, pixels: Pixels, view: int) -> list[str]:
    """Those that `model` serves. If they are several, each one's `drawn_on` picture tells them apart."""
    recipes = [each.recipe for each in setup.services.values() if each.model == model and each.recipe]
    if len(recipes) == 1:
        return [recipes[0].part_number]
    pose = _pose(state_dir, model, pixels, view)
    return [
        recipe.part_number
        for recipe in recipes
        if (drawing := recipe.drawings.get(view))
        and not is_other_part(pose, _drawn_pose(state_dir, model, drawing, view))
    ]


def with_lookalike(
    finding: Finding, state_dir: Path, setup: Setup, service: Service, pixels: Pixels, view: int
) -> Finding:
    """`finding` holds the part already. This only adds the likeliest reason, before the others."""
    models = {each.model for each in setup.services.values() if each.model} | {service.model}
    views = {(model, n): each for model in sorted(models) for n, each in enumerate(_views(state_dir, model))}
    own = [key for key in views if key[0] == service.model]
    if any(cause.code == NOT_THE_DRAWN_PART.code for cause in finding.causes):
        alike = [service.model]
    else:
        alike = [model for model, _ in lookalikes(misfits(pixels, view, views, own), own)]
    names = [
        name
        for model in dict.fromkeys(alike)
        for name in _part_numbers(state_dir, setup, model, pixels, view)
    ]
    if not (names and service.recipe):
        return finding
    cause = LOOKS_LIKE(part_number=" or ".join(names[:MOST_NAMED]), wanted=service.recipe.part_number)
    return replace(finding, causes=[cause.in_view(view), *finding.causes])
