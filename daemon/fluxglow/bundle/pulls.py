"""What a result says of the pull itself: whether it was spoiled, how far it went, and where things lie."""

from fluxglow.acceptance.causes import SHORTER_THAN_TUBE
from fluxglow.domain import causes as general
from fluxglow.domain.cause import Cause, CauseKind
from fluxglow.domain.result import Result
from fluxglow.domain.scene import Scene
from fluxglow.imaging.causes import READINGS_MISSING
from fluxglow.methods.mfl import causes as of_scans
from fluxglow.methods.mfl.tube import causes as of_tubes
from fluxglow.records.causes import other_causes
from fluxglow.station import causes as of_station

END_MM = 25  # the signal of a tube's end reaches this far outside it
# Results from before version 0.3 do not say what their causes blame.
_BLAMES = {
    kind.code: kind.blames
    for module in (general, of_scans, of_tubes, of_station)
    for kind in vars(module).values()
    if isinstance(kind, CauseKind)
}
# With one of these, some of the tube is not in the scan. No inspector's word can make up for that.
_UNSEEN = {
    kind.code
    for kind in (
        *(of_tubes.RESTRICTED, of_tubes.END_MISSING, of_tubes.NO_TUBE, of_tubes.NO_READINGS),
        *(of_tubes.WRONG_PROBE, of_scans.SCAN_BLANK, SHORTER_THAN_TUBE, of_station.SHORTER_THAN_USUAL),
        *(general.UNUSABLE_IMAGE, general.MISSING_VIEW, general.INSPECTION_FAILED, of_station.IMAGE_LOST),
    )
}
_OF_THE_RECORDS = {general.NEAR_SPELLING.code, of_station.ID_OFF_PATTERN.code}


def with_blame(cause: Cause) -> Cause:
    return cause if cause.blames else cause.model_copy(update={"blames": _BLAMES.get(cause.code)})


def spoilers(result: Result) -> list[Cause]:
    """What was wrong with the pull, and may be right in another."""
    causes = map(with_blame, other_causes(result))
    return [cause for cause in causes if cause.blames != "part" and cause.code not in _OF_THE_RECORDS]


def spoils_sizes(result: Result) -> bool:
    """The pull is not a true picture of the tube, so what looks like a flaw may be a jump of the probe."""
    return (
        result.method == "mfl"
        and not restriction(result)
        and any(c.blames == "image" for c in spoilers(result))
    )


def _cause_of(result: Result, kind: CauseKind) -> Cause | None:
    return next((cause for cause in result.causes if cause.code == kind.code), None)


def restriction(result: Result) -> Cause | None:
    """A file that has lost readings may have been cut short, so it does not show where the probe stopped."""
    return None if _cause_of(result, READINGS_MISSING) else _cause_of(result, of_tubes.RESTRICTED)


def unseen(result: Result) -> Cause | None:
    """Why it does not show the whole tube."""
    return restriction(result) or next((cause for cause in result.causes if cause.code in _UNSEEN), None)


def headline(result: Result) -> str:
    """What must be said of a tube's pull before any of its flaws, whose sizes it puts in doubt."""
    if result.method != "mfl":
        return ""
    if cause := restriction(result):
        return cause.text
    cause = _cause_of(result, READINGS_MISSING) or next(iter(spoilers(result)), None)
    return f"spoiled pull: {cause.text}" if cause else ""


def is_placed(result: Result, scene: Scene) -> bool:
    """Its positions are known to count from the tube's start."""
    late = any(
        cause.code == of_tubes.NO_TUBE.code
        or (cause.code == of_tubes.END_MISSING.code and cause.parameters.get("end") != "far end")
        for cause in result.causes
    )
    # Before version 0.3, a scan that began late was measured from whichever end it showed.
    before_the_start = any((found.position_mm or 0) < -END_MM for found in result.indications)
    return not before_the_start and (not late or bool(result.software and scene.landmarks))


def ruler(scene: Scene) -> list[tuple[float, float]]:
    """Columns and their positions. Landmarks give these truly, whichever way and speed the probe went."""
    width = scene.size_px[0]
    known = sorted({mark.x_px + 0.5: mark.position_mm for mark in scene.landmarks}.items())
    if not known:
        return [(0, 0), (width, width * (scene.mm_per_px or 1))]
    (first, start), (last, stop) = known[0], known[-1]
    # One landmark alone is the end at which the probe entered, or which it left by if the scan runs back.
    alone = (scene.mm_per_px or 1) * (-1 if first > width / 2 and not start else 1)
    pitch = (stop - start) / (last - first) if last > first else alone
    return [(0, start - first * pitch), *known, (width, stop + (width - last) * pitch)]
