"""One indication's size against the limits."""

from dataclasses import dataclass
from typing import NamedTuple

from fluxglow.acceptance.recipe import Limits
from fluxglow.domain.result import Indication, Intervals, Kind, Method, Verdict, worst

LINEAR_RATIO = 3  # length over width


class SizeRuling(NamedTuple):
    verdict: Verdict
    rule: str


class Span(NamedTuple):
    """A measurement, and the least and most that it may be."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, interval: tuple[float, float] | None = None) -> "Span":
        return cls(value, min((value, *(interval or ()))), max((value, *(interval or ()))))

    def against(self, limit: float) -> Verdict:
        return "fail" if self.low > limit else "review" if self.high > limit else "pass"


def _figure(value: float) -> str:
    return f"{round(value, 2 if value < 10 else 1):g}"


@dataclass(frozen=True)
class Size:
    length: Span  # the major dimension
    width: Span
    unit: str
    depth_mm: Span | None = None
    depth_percent: Span | None = None
    deepest: float = 0  # what a flaw of another shape could be, as a multiple of the depth that was read
    members: int = 1
    kind: Kind = "crack"
    bleeds: bool = False  # it is penetrant from a crack, which spreads as it develops
    unsized: bool = False  # it is a magnetic signal, whose extent in pixels says nothing of the flaw's

    @classmethod
    def of(cls, found: Indication, method: Method) -> "Size":
        bounds = found.intervals_mm or Intervals()
        if found.length_mm is None or found.width_mm is None:
            one, other, unit = Span.of(found.length_px), Span.of(found.width_px), "px"
        else:
            one, other = Span.of(found.length_mm, bounds.length), Span.of(found.width_mm, bounds.width)
            unit = "mm"
        depth = percent = None
        if found.depth_mm is not None:
            depth = Span.of(found.depth_mm, bounds.depth)
            if found.depth_percent is not None and found.depth_mm > 0:
                percent = Span(*(each / found.depth_mm * found.depth_percent for each in depth))
        length, width = Span(*map(max, one, other)), Span(*map(min, one, other))
        bleeds = method == "fpi" and found.kind == "crack"
        deepest = found.worst_depth_mm / found.depth_mm if found.worst_depth_mm and found.depth_mm else 0
        unsized = method == "mfl" and unit == "px" and depth is None
        return cls(length, width, unit, depth, percent, deepest, 1, found.kind, bleeds, unsized)

    @property
    def rounded_part(self) -> Span:
        """The longest piece of it that would count as rounded."""
        return Span(*map(min, self.length, (LINEAR_RATIO * each for each in self.width)))

    @property
    def before_bleeding(self) -> Span:
        """The longest linear indication that could have spread to this size, gaining as much on each side."""
        ratio = LINEAR_RATIO / (LINEAR_RATIO - 1)
        return Span.of(min(self.length.value, ratio * (self.length.value - self.width.value)))

    @property
    def kinds(self) -> list[str]:
        """What it may be, given its intervals."""
        linear = ["linear"] * (self.length.high > LINEAR_RATIO * self.width.low)
        return linear + ["rounded"] * (self.length.low <= LINEAR_RATIO * self.width.high)

    def wording(self, sure: bool = True) -> str:
        if self.unsized:
            return "unsized signal"
        shape = "linear" if self.length.value > LINEAR_RATIO * self.width.value else "rounded"
        if self.members > 1:
            noun = f"{shape} group of {self.members}"
        elif self.kind == "mark" or (sure and self.kind in ("pit", "thinning")):
            noun = self.kind
        else:
            is_crack = sure and shape == "linear" and self.kind == "crack"
            noun = f"{shape} {'crack' if is_crack else 'indication'}"
        length = _figure(self.length.value) if self.unit == "mm" else f"{self.length.value:.0f}"
        text = f"{length} {self.unit} {noun}"
        if self.depth_mm:
            text += f", {_figure(self.depth_mm.value)} mm deep"
        return text + (f" ({self.depth_percent.value:.0f}% of wall)" if self.depth_percent else "")


def sternest(*rulings: SizeRuling) -> SizeRuling:
    """The first of those with the worst verdict."""
    verdict = worst(ruling.verdict for ruling in rulings)
    return next(ruling for ruling in rulings if ruling.verdict == verdict)


def _against(span: Span, limit: float, name: str, unit: str) -> SizeRuling:
    verdict, named = span.against(limit), f"the {name} limit of {limit:g}{unit}"
    doubt = f"{named} lies within its interval of {_figure(span.low)} to {_figure(span.high)}{unit}"
    return SizeRuling(verdict, {"pass": f"within {named}", "review": doubt, "fail": f"over {named}"}[verdict])


def _against_depth(span: Span, deepest: float, limit: float, unit: str) -> SizeRuling:
    ruling = _against(span, limit, "depth", unit)
    if ruling.verdict == "pass" and span.value * deepest > limit:
        other = f"a pit or tight crack over the depth limit of {limit:g}{unit}"
        return SizeRuling("review", f"{other} could give the same signal")
    return ruling


def _by_depth(size: Size, limits: Limits) -> list[SizeRuling]:
    depth, share = size.depth_mm, size.depth_percent
    if limits.depth_mm and depth and share and share.value * limits.depth_mm >= 100 * depth.value:
        return [SizeRuling("review", f"the depth limit of {limits.depth_mm:g} mm is more than the wall")]
    rules = (
        (size.depth_mm, limits.depth_mm, " mm", "no depth"),
        (size.depth_percent, limits.depth_percent, "%", "no share of the wall"),
    )
    return [
        _against_depth(span, size.deepest, limit, unit)
        if span
        else SizeRuling("review", f"the recipe limits depth, but the model gives {missing}")
        for span, limit, unit, missing in rules
        if limit is not None
    ]


def _by_kind(length: Span, kind: str, limits: Limits) -> SizeRuling:
    limit, relevant = limits.linear_mm if kind == "linear" else limits.rounded_mm, limits.relevant_mm
    if relevant is not None and (length.high <= relevant or (limit or 0) < relevant):
        ruling = _against(length, relevant, "relevance", " mm")
        return (
            SizeRuling("pass", f"not relevant at {relevant:g} mm or less")
            if length.high <= relevant
            else ruling
        )
    return _against(length, limit, kind, " mm") if limit else SizeRuling("fail", "")


def _as_kind(size: Size, kind: str, limits: Limits) -> SizeRuling:
    """Its own kind's limit, and what the other kind's says of the lesser flaw that it may have grown from."""
    own = _by_kind(size.length, kind, limits)
    if kind == "linear" and limits.rounded_mm:
        piece = _by_kind(size.rounded_part, "rounded", limits)
        return sternest(
            own, SizeRuling(piece.verdict, f"so wide that a piece of it is rounded: {piece.rule}")
        )
    crack = size.before_bleeding if kind == "rounded" and size.bleeds else None
    if crack and crack.value and _by_kind(crack, "linear", limits).verdict != "pass":
        return sternest(own, SizeRuling("review", "it may be a rejectable linear crack that has bled wide"))
    return own


def by_length(size: Size, limits: Limits) -> list[SizeRuling]:
    """Nothing, if the limits are on depth alone. Otherwise a kind that has no limit is rejected."""
    if limits.on_depth_alone:
        return []
    if size.unit != "mm" and limits.needs_scale:
        return [SizeRuling("review", "its size in mm is not known")]
    rulings = [_as_kind(size, kind, limits) for kind in size.kinds]
    if len({ruling.verdict for ruling in rulings}) > 1:
        return [SizeRuling("review", "it may be linear or rounded, and their limits differ")]
    return rulings[:1]


def as_either_kind(size: Size, limits: Limits) -> SizeRuling:
    """The worst that could be said of anything of its length."""
    return sternest(*(_by_kind(size.length, kind, limits) for kind in ("linear", "rounded")))


def as_pore(size: Size, limits: Limits) -> SizeRuling:
    """A mark that the model does not call a crack is held if it would be rejectable as a pore.

    As for any indication, a recipe with no `rounded_mm` allows no relevant pore.
    """
    if size.unit != "mm":
        return SizeRuling("review", "it may be a pore, and its size in mm is not known")
    ruling = _by_kind(size.rounded_part, "rounded", limits)
    if ruling.verdict == "pass":
        return ruling
    return SizeRuling("review", f"{ruling.rule or 'rejectable'} if it is a pore and not a droplet")


def by_size(size: Size, limits: Limits) -> SizeRuling:
    """Depth counts whatever the length: a pinhole through the wall is relevant."""
    return sternest(*_by_depth(size, limits), *by_length(size, limits))
