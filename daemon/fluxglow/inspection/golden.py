"""Does this software find in an image what the qualified software found?"""

import hashlib
import math
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path

import fluxglow
from fluxglow.domain.finding import Finding
from fluxglow.domain.result import Indication, worst

# Another processor rounds differently. These allow for that, and are far under what a limit turns on.
PLACE_PX = 2
SIZE_SHARE = 0.02
_LIBRARIES = ("numpy", "onnxruntime", "opencv-python-headless", "pillow", "rawpy", "simplejpeg", "tifffile")


@cache
def software_digest() -> str:
    """It changes with any of the code between a file's bytes and its verdict."""
    digest = hashlib.sha256(" ".join(map(version, _LIBRARIES)).encode())
    for path in sorted(Path(fluxglow.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _is_same(before: Indication, now: Indication) -> bool:
    sizes = (
        (getattr(each, name) or 0 for each in (before, now)) for name in ("length_px", "width_px", "depth_mm")
    )
    return (
        math.dist((before.x_px, before.y_px), (now.x_px, now.y_px)) <= PLACE_PX
        and all(math.isclose(*pair, rel_tol=SIZE_SHARE) for pair in sizes)
        and worst([before.verdict, now.verdict]) == now.verdict
    )


def difference(before: Sequence[Indication], passed: bool, now: Finding) -> str | None:
    """How `now` departs from an earlier finding. It may be stricter, but must have the same flaws."""
    for found in before:
        if not any(_is_same(found, other) for other in now.indications):
            return f"the indication at ({found.x_px}, {found.y_px}) is missed, or reads otherwise"
    if sum(each.kind != "mark" for each in now.indications) > sum(each.kind != "mark" for each in before):
        return "it has a new indication"
    return "it now passes" if now.verdict == "pass" and not passed else None
