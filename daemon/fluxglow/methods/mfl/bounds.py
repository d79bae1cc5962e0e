"""How deep a flaw could be, if it is not of the shapes trained on or the probe is not as it was then.

An interval holds for flaws like the training flaws. A pit or a tight crack leaks less flux than a slot of the
same depth, and so gives the signal of a shallower slot. Each factor here is the most by which solved fields
were read too shallow, with a margin; `python -m benchmarks.mfl shapes` measures that.
"""

from fluxglow.methods.mfl.settings import MflSettings

# A system check fails if a known flaw's amplitude is further than this from its baseline. Lift-off moves it
# by 3-4% from one pull to the next, so a tighter check would fail healthy probes.
AMPLITUDE_TOLERANCE = 0.15
DRIFT = 1.09  # with a magnet 20% weak, which one pull's scatter may get past that check
ANY_FLAW = 1.16  # a crack with a rounded front, or a probe pulled too fast
# A crack carries more flux across its gap the tighter it is. The factor rises from the first figure, by the
# second for each time that the width goes into the least width trained on.
TIGHT = (1.08, 0.12)
PIT = 1.7
PIT_ASPECT = 3.5  # length over width: a pit is read as a slot up to this much longer than it is wide
# Under this many walls, a pit's signal shows its volume alone, so a narrower and deeper one gives the same.
RESOLVED = 1.2


def _if_tight(width: float | None, settings: MflSettings) -> float:
    if width is None or settings.width is None:
        return PIT  # with no width to go by; the tightest cracks solved need less than this
    return TIGHT[0] + TIGHT[1] * settings.width.trained[0] / width


def _if_pit(length: float | None, width: float | None, wall: float) -> float:
    if length is None:
        return PIT
    if length > PIT_ASPECT * (width or wall):
        return 1.0
    return PIT * max(1.0, RESOLVED * wall / length) ** 2


def worst_depth(sizes: dict[str, float], deepest: float, settings: MflSettings) -> float:
    """For a signal that reads as `sizes`, with a depth interval that ends at `deepest`."""
    assert settings.depth
    length, width = sizes.get("length"), sizes.get("width")
    wall = settings.wall_mm or settings.depth.trained[1]
    worst = deepest * DRIFT * max(ANY_FLAW, _if_tight(width, settings), _if_pit(length, width, wall))
    return min(worst, settings.wall_mm or worst)
