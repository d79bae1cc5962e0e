"""How much a line catches the eye. Past what harmless marks reach, the forest may not clear it.

The measure only rises as a line grows longer, brighter or broader, which a forest's score need not do.
"""

import numpy as np

from fluxglow.methods.fpi.context import Context
from fluxglow.methods.fpi.regions import CLIPPED, Floats, full_scale
from fluxglow.methods.fpi.settings import Flaws, LineRule
from fluxglow.methods.fpi.spines import quantile

NO_LINE = -20.0  # the conspicuity of a mark that is too short or too stout to be a line


def no_lines(count: int) -> Floats:
    return np.tile([NO_LINE, NO_LINE, np.nan, np.nan, 0], (count, 1))


def line_facts(context: Context, rule: LineRule) -> Floats:
    """For each candidate: its conspicuity on the open surface and anywhere, its red and blue shares, and
    its width in pixels. The shares are NaN where the sensor has clipped, and the colour cannot be told.
    """
    sections = context.sections
    scale, length = full_scale(sections.grey), sections.spines.extent / sections.unit
    # A dark mark takes a share of the light that falls on it, and a glowing one adds its own.
    light = context.height / (scale if sections.sign > 0 else np.abs(context.backgrounds.max(axis=0)) + 1)
    area = np.minimum(length, rule.longest) * np.minimum(context.width / sections.unit, rule.broadest)
    is_line = (length >= rule.shortest) & (sections.spines.extent >= rule.slenderness * context.width)
    lit = light > quantile(light, 0.85)[:, None] / 2
    dotted = (lit[:, 1:] & ~lit[:, :-1]).sum(axis=1) + lit[:, 0] >= rule.least_dots

    def sustained(counted: Floats) -> Floats:
        return np.where(dotted, quantile(counted, rule.dotted_quantile), quantile(counted, rule.quantile))

    columns = [
        np.where(is_line, np.log(sustained(counted) + 1e-7) + np.log(area) / 2, NO_LINE)
        for counted in (light * ~context.explained, light)
    ]
    red, _, blue = quantile(sections.added / sections.added.sum(axis=0), 0.5)
    clipped = quantile(sections.colours[1].max(axis=0), 0.5) > CLIPPED * scale
    shares = (np.where(clipped, np.nan, share) for share in (red, blue))
    return np.column_stack([*columns, *shares, context.width])


def _beyond(values: Floats, tolerance: float) -> Floats:
    """0 within the `tolerance`, and 1 at half as much again."""
    return np.asarray(np.maximum(2 * np.nan_to_num(values) / tolerance - 2, 0))


def off_colour(red: Floats, blue: Floats, flaws: Flaws) -> Floats:
    """0 in the flaws' colour, and over 1 in a plainly different one."""
    return _beyond(np.hypot(red - flaws.colour[0], blue - flaws.colour[2]), flaws.colour_tolerance)


def conspicuity(facts: Floats, flaws: Flaws) -> Floats:
    """From `line_facts`, three columns of logarithms: on the open surface, anywhere, and as a fine line.

    A line of another colour than the flaws' counts less. A fine line lies on the open surface, and is as
    narrow as a crack and no bluer. That leaves out smears and soaked lint, so its limit can be much lower.
    """
    open_surface, anywhere, red, blue, width = facts.T
    colour = off_colour(red, blue, flaws) ** 2
    usual_width = float(np.median([crack.width_px for crack in flaws.examples]))
    broader = _beyond(width / usual_width - 1, flaws.width_tolerance) ** 2
    bluer = _beyond(blue - flaws.colour[2], flaws.blue_tolerance) ** 2
    fine = np.maximum(open_surface - colour - broader - bluer, NO_LINE)
    return np.column_stack([open_surface - colour, anywhere - colour, fine])
