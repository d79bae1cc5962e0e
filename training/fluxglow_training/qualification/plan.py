"""The criteria that a model must meet, written down before it is tried, and how it did on each."""

import hashlib
from collections.abc import Iterator, Sequence
from math import ceil
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from fluxglow.artifacts.qualification import Criterion, Qualification
from fluxglow.domain.errors import SettingsError
from fluxglow.domain.strict import Strict
from fluxglow.runtime.files import read_limited
from fluxglow.runtime.settings import MAX_BYTES, parse_settings
from fluxglow_training.inspections import inspections
from fluxglow_training.qualification.assessment import Assessment
from fluxglow_training.qualification.flaws import physical_flaws

# Strict, so that `true` is not taken for 1.
Count = Annotated[int, Field(ge=0, strict=True)]
Size = Annotated[float, Field(gt=0, strict=True)]
# Of `min_flaws`, unless the plan says otherwise. Flaws that the recipe allows cannot show a wrong pass.
_REJECTABLE_SHARE = 0.25


class Plan(Strict):
    """Holding every part gives no wrong pass, and nor does a trial with no flaws, so both need a limit."""

    approver: str = Field("", max_length=100)
    """Who signs the model off. It is required, unless `--approver` gives it."""
    min_flaws: int = Field(ge=1, strict=True)
    """The least number of physical flaws in the data."""
    max_held_up_percent: float = Field(ge=0, le=100, strict=True)
    """Of the sound parts, those that fail or go to review in any view."""
    min_rejectable_flaws: int | None = Field(None, ge=1, strict=True)
    """The least on parts that the recipe rejects, since only they can pass wrongly. By default, a quarter
    of `min_flaws`."""
    min_sound_parts: int = Field(1, ge=1, strict=True)
    """The least number of specimens with no flaw in any image."""
    max_wrong_passes: Count = 0
    """Images that pass although the recipe rejects a flaw in them."""
    max_a90_95_mm: Size | None = None
    """The size that is found 90% of the time, at 95% confidence: length for FPI, and depth for MFL."""
    max_a90_95_px: Size | None = None
    """The same, for data with no scale."""
    max_sizing_rmse_mm: dict[Literal["length", "width", "depth"], Size] = {}
    """The sizing error in length, width or depth, as in `{ depth = 0.2 }`. FPI has only `length`."""
    max_challenge_passes: Count | None = None
    """For FPI, the drawn-in cracks that may pass."""

    _source: bytes = PrivateAttr(b"")

    @model_validator(mode="after")
    def _one_unit(self) -> Self:
        if self.max_a90_95_mm and self.max_a90_95_px:
            raise ValueError("give either max_a90_95_mm or max_a90_95_px")
        return self

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self._source).hexdigest()

    @property
    def silent_on(self) -> list[str]:
        limits = {
            "a90/95": self.max_a90_95_mm or self.max_a90_95_px,
            "sizing error": self.max_sizing_rmse_mm,
            "the drawn-in challenge": self.max_challenge_passes is not None,
        }
        return [name for name, limit in limits.items() if not limit]


def load_plan(path: Path) -> Plan:
    data = read_limited(path, MAX_BYTES, SettingsError)
    plan = parse_settings(data, Plan, path)
    plan._source = data
    return plan


def _criterion(name: str, required: str, measured: str, met: bool) -> Criterion:
    return Criterion(name=name, required=required, measured=measured, met=met)


def _sound_parts(of: Assessment) -> tuple[int, list[bool]]:
    """How many specimens show no flaw at all, and for each sound run of a part, whether it was held up."""
    outcomes = {image.image: image for image in of.evaluation.images}
    images, part = [outcomes[sample.image] for sample in of.dataset.samples], of.parts
    flawed = {part[sample.specimen] for sample in of.dataset.samples if outcomes[sample.image].cracked}
    runs = ([images[index] for index in run] for run in inspections(of.dataset.samples, part))
    held = [
        any(each.verdict != "pass" for each in run) for run in runs if not any(each.cracked for each in run)
    ]
    return len({part[sample.specimen] for sample in of.dataset.samples} - flawed), held


def _at_least(name: str, least: int, count: int) -> Criterion:
    return _criterion(name, f"at least {least}", str(count), count >= least)


def _verdicts(plan: Plan, of: Assessment) -> Iterator[Criterion]:
    rejectable = {image.image: image for image in of.evaluation.images if image.cracked and not image.allowed}
    on_rejects = physical_flaws(
        of.dataset, (c for c in of.evaluation.cracks if c.image in rejectable), of.parts
    )
    parts, held = _sound_parts(of)
    yield _at_least("Physical flaws", plan.min_flaws, len(of.flaws))
    least = plan.min_rejectable_flaws or ceil(_REJECTABLE_SHARE * plan.min_flaws)
    yield _at_least("Flaws on parts that the recipe rejects", least, len(on_rejects))
    yield _at_least("Sound parts", plan.min_sound_parts, parts)
    wrong = sum(image.wrong_pass for image in rejectable.values())
    measured = f"{wrong} of {len(rejectable)} images with a rejectable flaw"
    met = bool(rejectable) and wrong <= plan.max_wrong_passes
    yield _criterion("Wrong passes", f"at most {plan.max_wrong_passes}", measured, met)
    measured = f"{np.mean(held):.1%} ({sum(held)} of {len(held)})" if held else "there is no sound image"
    met = bool(held) and 100 * sum(held) <= plan.max_held_up_percent * len(held)
    yield _criterion("Sound parts held up", f"at most {plan.max_held_up_percent:g}%", measured, met)


def _detection(limit: float, unit: str, of: Assessment) -> Criterion:
    pod, own = of.hit_miss, of.evaluation.size_unit
    size = pod.a90_95 or pod.demonstrated
    measured = f"none. {pod.why_none}"
    if size:
        measured = f"{size:.3g} {own}{'' if pod.a90_95 else ', by a run of hits'}"
    if own != unit:
        measured = f"the data's sizes are in {own}"
    met = own == unit and size is not None and size <= limit
    return _criterion(f"a90/95 by {of.dimension}", f"at most {limit:g} {unit}", measured, met)


def _sizing(dimension: str, limit: float, of: Assessment) -> Criterion:
    cracks = of.evaluation.cracks
    errors = [
        crack.sizes[dimension][1] - crack.sizes[dimension][0] for crack in cracks if dimension in crack.sizes
    ]
    if not errors and dimension == of.dimension and of.evaluation.size_unit == "mm":
        errors = [crack.response - crack.size for crack in cracks if crack.response and crack.size]
    rmse = float(np.sqrt(np.mean(np.square(errors)))) if errors else np.inf
    measured = (
        f"{rmse:.3g} mm over {len(errors)} readings" if errors else "none is both labelled and measured in mm"
    )
    return _criterion(f"Sizing error of {dimension} (RMSE)", f"at most {limit:g} mm", measured, rmse <= limit)


def criteria(plan: Plan, of: Assessment) -> Iterator[Criterion]:
    """Whatever could not be measured is not met."""
    yield _criterion(
        "Overlap with the training data", "none", " ".join(of.overlaps) or "none", not of.overlaps
    )
    yield _criterion("Model, recipe and data agree", "yes", " ".join(of.misfits) or "yes", not of.misfits)
    yield from _verdicts(plan, of)
    if limit := plan.max_a90_95_mm or plan.max_a90_95_px:
        yield _detection(limit, "mm" if plan.max_a90_95_mm else "px", of)
    yield from (_sizing(dimension, limit, of) for dimension, limit in plan.max_sizing_rmse_mm.items())
    if (most := plan.max_challenge_passes) is not None:
        assert of.challenge is not None
        drawn, passed = len(of.challenge.trials), len(of.challenge.passed)
        measured = f"{passed} of {drawn}" if drawn else f"none was drawn: {of.challenge.hindrance}"
        yield _criterion("Drawn-in cracks passed", f"at most {most}", measured, drawn > 0 and passed <= most)


def caveats(plan: Plan, of: Assessment, earlier: Sequence[Qualification]) -> Iterator[str]:
    """What the approver should know, though it fails no criterion."""
    yield from of.warnings[: of.simulated]
    ours = of.model.sha256, of.options.recipe and of.options.recipe.reference.sha256, plan.sha256
    tried = [
        record.time
        for record in earlier
        if record.data_sha256 == of.data_sha256
        and (record.model.sha256, record.recipe.sha256, record.plan_sha256) != ours
    ]
    if tried:
        yield (
            f"This data was tried under another plan, recipe or model on {max(tried):%Y-%m-%d}. If those "
            "results guided a change, it is no longer a fair test."
        )
