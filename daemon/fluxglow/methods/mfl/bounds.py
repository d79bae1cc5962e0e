"""How deep a flaw could be, if it is not of the shapes trained on or the probe is not as it was then.

An interval holds for flaws like the training flaws. A pit or a tight crack leaks less flux than a slot of the
same depth, and so gives the signal of a shallower slot. The factors here were set from how much too
shallow solved fields were read; `python -m benchmarks.mfl shapes` measures that.
"""

from fluxglow.methods.mfl.settings import MflSettings

# A system check fails if a known flaw's amplitude is further than this from its baseline. Lift-off moves it
# by 3-4% from one pull to the next, so a tighter check would fail healthy probes.
AMPLITUDE_TOLERANCE = 0.15
DRIFT = 1.09  # with a magnet 20% weak, which one pull's scatter may get past that check
ANY_FLAW = 1.16  # a crack with a rounded front, or a probe pulled too fast
# The tighter a crack, the more flux crosses its gap, and a tight one may also be deep at only one point.
# The factor rises by this for each time that the width goes into the least width trained on.
TIGHT = 0.7
PIT = 2.0
PIT_ASPECT = 3.5  # length over width: a pit is read as a slot up to this much longer than it is wide
# A flaw shorter than about this many walls shows its volume alone: a narrower and deeper one gives the same.
RESOLVED = 1.4


def _if_tight(width: float | None, settings: MflSettings) -> float:
    return 1 + TIGHT * settings.width.trained[0] / width if width and settings.width else PIT


def _if_pit(length: float | None, width: float | None, wall: float) -> float:
    if length is None:
        return PIT
    may_be_round = length <= PIT_ASPECT * (width or wall)
    return PIT * max(may_be_round, (RESOLVED * wall / length) ** 2)


def worst_depth(sizes: dict[str, float], deepest: float, settings: MflSettings) -> float:
    """For a signal that reads as `sizes`, with a depth interval that ends at `deepest`."""
    assert settings.depth
    length, width = sizes.get("length"), sizes.get("width")
    wall = settings.wall_mm or settings.depth.trained[1]
    worst = deepest * DRIFT * max(ANY_FLAW, _if_tight(width, settings), _if_pit(length, width, wall))
    return min(worst, settings.wall_mm or worst)
