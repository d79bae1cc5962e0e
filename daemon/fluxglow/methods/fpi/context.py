"""The features that revision 2 added: a mark's breadth and form, its surroundings, the part's geometry."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fluxglow.methods.fpi.crest import waver
from fluxglow.methods.fpi.features import Columns, ratio
from fluxglow.methods.fpi.part import EDGE_BAND, PlacedPart
from fluxglow.methods.fpi.regions import Floats, full_scale
from fluxglow.methods.fpi.sampling import values_at
from fluxglow.methods.fpi.sections import SIDES, Sections
from fluxglow.methods.fpi.spines import quantile

# Distances are in the search's unit.
FAR = np.array([20, 28], np.float32)  # clear of the widest bleed-out
CLOSE = np.array([-3.5, 3.5], np.float32)  # just clear of a sharp crack
FORM_REACH = 7  # points each way from the middle of the patch in which a mark's form is measured
FORM_FLOOR = 0.2  # of the mark's peak; what is fainter is left out of its form
EDGE_STEP = 0.45  # with this much between the logarithms of its two sides, a mark lies on an edge
DEEP = 12  # points of the small picture; further inside the part, depth makes no difference
_SHARES = np.diff(np.concatenate([[0.5], (SIDES[1:] + SIDES[:-1]) / 2, SIDES[-1:]])).astype(np.float32)
_SQUARE = np.mgrid[-FORM_REACH : FORM_REACH + 1, -FORM_REACH : FORM_REACH + 1].astype(np.float32)
_Y, _X = _SQUARE[:, np.hypot(*_SQUARE) < FORM_REACH + 0.5]
_RIM = np.flatnonzero(np.hypot(_X, _Y) > FORM_REACH - 0.5)


@dataclass(frozen=True)
class Context:
    sections: Sections
    part: PlacedPart | None

    @cached_property
    def backgrounds(self) -> Floats:
        """To the left and to the right of each sample, clear of its bleed-out and of other marks."""
        near = [side[-1] for side in self.sections.sides]
        far = [self.sections.across(way * FAR).min(axis=0) for way in (-1, 1)]
        return np.minimum(near, far)

    @cached_property
    def height(self) -> Floats:
        """Of each sample, over the higher of its sides."""
        return np.asarray(np.maximum(self.sections.crest - self.backgrounds.max(axis=0), 0) + 0.5)

    @cached_property
    def widths(self) -> Floats:
        """Of each sample, in pixels: the width of a flat stripe as high, that holds as much light."""
        base, total = self.backgrounds.max(axis=0), np.ones_like(self.height)
        for side in self.sections.sides:
            level = np.ones_like(self.height)
            for share, values in zip(_SHARES, side, strict=True):
                # Once the profile has fallen it stays down, so that a neighbour adds nothing.
                level = np.minimum(np.maximum((values - base) / self.height, 0), level)
                total += share * level
        return total * self.sections.unit

    @cached_property
    def width(self) -> Floats:
        """Where the mark is bright, since its gaps and tips have no width to speak of."""
        weights = np.minimum(self.height, quantile(self.height, 0.6)[:, None]) ** 2
        return np.asarray(np.exp((weights * np.log(self.widths)).sum(axis=1) / weights.sum(axis=1)))

    @cached_property
    def step(self) -> Floats:
        """How much one side's background differs from the other's, as it does along an edge."""
        left, right = np.abs(quantile(self.backgrounds, 0.5)) + 1
        return np.asarray(np.abs(np.log(left / right)))

    @cached_property
    def explained(self) -> NDArray[np.bool_]:
        """The samples at which the part's own geometry may account for a glow."""
        if self.part:
            return self.part.explains(self.sections.spines.points)
        # With no outline, an edge shows as a step, unless it is too near the frame's to have two sides.
        points, (height, width) = self.sections.spines.points, self.sections.grey.shape
        margin = np.minimum(
            np.minimum(points.real, width - points.real), np.minimum(points.imag, height - points.imag)
        )
        # A bright glow evens out its two sides, but hardly in the colour that it lacks.
        lacking = self.sections.added.sum(axis=2).argmin(axis=0)
        left, _, right = np.abs(quantile(self.sections.colours, 0.5)[:, lacking, np.arange(len(points))]) + 1
        step = np.maximum(self.step, np.abs(np.log(left / right)))
        return np.asarray((step > EDGE_STEP)[:, None] | (margin < SIDES[-1] * self.sections.unit))

    def _breadth(self) -> Columns:
        scale = full_scale(self.sections.grey)
        narrow, broad = np.log(quantile(self.widths, 0.25)), np.log(quantile(self.widths, 0.75))
        return {
            "log_width": np.log(self.width),
            "log_narrow_width": narrow,
            "width_spread": broad - narrow,
            "log_slenderness": np.log(self.sections.spines.extent / self.width),
            "log_sustained_height": np.log(quantile(self.height, 0.3) / scale),
            "log_flux": np.log(quantile(self.height * self.widths, 0.5) / scale),
        }

    def _surroundings(self) -> Columns:
        # The two outermost offsets of each side: how the background changes across the mark, and along it.
        outer = np.array([side[-2:] for side in self.sections.sides])
        across = quantile(np.abs(outer[:, 0] - outer[:, 1]), 0.5).min(axis=0) + 0.5
        along = quantile(np.abs(outer[:, 1, :, 2:] - outer[:, 1, :, :-2]), 0.5).min(axis=0) + 0.5
        left, right = np.abs(self.sections.colours[::2]).min(axis=3) + 1
        rise = np.abs(np.diff(quantile(self.backgrounds, 0.5), axis=0))[0]
        return {
            "log_step": self.step,
            "log_step_in_every_colour": np.abs(np.log(left / right)).min(axis=0),
            "step_to_height": ratio(rise, self.height.mean(axis=1)),
            "log_texture_lean": np.log(across / along),
        }

    def _own_colour(self) -> Columns:
        """At an edge or a hole the background has two colours, and one of them would tint the mark."""
        (left, right), crest = self.sections.colours_across(CLOSE), self.sections.colours[1]
        whole = np.maximum(crest - np.minimum(left, right), 0).sum(axis=0) + 1.5
        least = ((crest - np.maximum(left, right)) / whole).clip(-1, 1)
        weights = np.minimum(whole, quantile(whole, 0.6)[:, None]) ** 2
        ridge = crest - (left + right) / 2
        total = ridge.sum(axis=0)
        shares = {
            "least": (least * weights).sum(axis=2) / weights.sum(axis=1),
            "median_least": quantile(least, 0.5),
            "ridge": ((ridge * total).sum(axis=2) / ((total**2).sum(axis=1) + 1)).clip(-1, 1),
        }
        return {
            f"{name}_{colour}_share": values[channel]
            for name, values in shares.items()
            for channel, colour in ((0, "red"), (2, "blue"))
        }

    def _form(self) -> Columns:
        """Moments of the mark's light. A droplet is an ellipse; even a very short crack is not."""
        sections, spines = self.sections, self.sections.spines
        spacing = np.maximum((spines.extent / 2 + 1) / FORM_REACH, 0.9 * sections.unit).astype(np.float32)
        middle = spines.points.mean(axis=1)[:, None]
        light = sections.sign * values_at(sections.grey, middle + spacing[:, None] * (_X + 1j * _Y))
        light -= quantile(light[:, _RIM], 0.4)[:, None]
        light = np.maximum(light / (light.max(axis=1, keepdims=True) + 0.5) - FORM_FLOOR, 0) + 1e-6
        mass = light.sum(axis=1)
        light /= mass[:, None]
        x, y = _X - (light @ _X)[:, None], _Y - (light @ _Y)[:, None]

        def mean(values: Floats) -> Floats:
            return np.asarray(np.einsum("ij,ij->i", light, values))

        axis = np.arctan2(2 * mean(x * y), mean(x * x - y * y))[:, None] / 2
        along, across = x * np.cos(axis) + y * np.sin(axis), y * np.cos(axis) - x * np.sin(axis)
        along2, across2 = along * along, across * across
        major, minor = np.sqrt(mean(along2) + 0.05), np.sqrt(mean(across2) + 0.05)
        skews = {
            "skew": mean(along2 * along) / major**3,
            "bend": mean(along2 * across) / (major**2 * minor),
            "taper": mean(along * across2) / (major * minor**2),
            "twist": mean(along2 * along * across) / (major**3 * minor),
        }
        return {
            "log_form_length": np.log(major * spacing),
            "log_form_width": np.log(minor * spacing),
            "log_form_elongation": np.log(major / minor),
            "log_form_filling": np.log(mass / (major * minor)),
            "form_tails": np.minimum(mean(along2 * along2) / major**4, 6),
            "form_flanks": np.minimum(mean(across2 * across2) / minor**4, 6),
            "form_waist": np.minimum(mean(along2 * across2) / (major * minor) ** 2, 3),
        } | {f"log_form_{name}": np.log(np.abs(value) + 0.02) for name, value in skews.items()}

    def _geometry(self) -> Columns:
        points = self.sections.spines.points
        depth, glow = np.full(points.shape, DEEP, np.float32), np.zeros(points.shape, np.float32)
        if self.part:
            depth, glow = self.part.depth_at(points).clip(-EDGE_BAND, DEEP), self.part.glow_at(points)
        return {
            "least_depth": depth.min(axis=1),
            "mean_depth": depth.mean(axis=1),
            "depth_range": np.ptp(depth, axis=1),
            "usual_glow": glow.mean(axis=1),
            "most_usual_glow": glow.max(axis=1),
            "share_explained": self.explained.mean(axis=1),
        }

    def describe(self) -> Columns:
        crest = waver(self.sections, self.backgrounds.max(axis=0))
        looks = crest | self._breadth() | self._own_colour() | self._form()
        return looks | self._surroundings() | self._geometry()
