"""From a finding to a result."""

import uuid
from collections.abc import Sequence
from typing import NamedTuple

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.finding import Finding
from fluxglow.domain.result import NO_MODEL, ImageRef, Method, ModelRef, Result, timestamp
from fluxglow.domain.software import SOFTWARE


class Judge(NamedTuple):
    """What made a finding."""

    method: Method
    model: str = NO_MODEL
    simulated: bool = False


def result_of(
    finding: Finding,
    judge: Judge,
    *,
    station: str,
    sequence: int,
    part: str,
    images: Sequence[ImageRef] = (),
    recipe: Recipe | None = None,
) -> Result:
    return Result(
        id=str(uuid.uuid4()),
        station=station,
        sequence=sequence,
        time=timestamp(),
        part=part,
        method=judge.method,
        verdict=finding.verdict,
        reasons=finding.reasons,
        causes=finding.causes,
        scenes=finding.scenes,
        indications=finding.indications,
        model=ModelRef(sha256=judge.model),
        simulated=judge.simulated,
        timing_ms=finding.timing_ms,
        images=list(images),
        recipe=recipe.reference if recipe else None,
        measures=finding.measures,
        software=SOFTWARE,
    )
