"""How much a line catches the eye. Past what harmless marks reach, the forest may not clear it.

The measure only rises as a line grows longer, brighter or broader, which a forest's score need not do.
"""

import numpy as np

from fluxglow.methods.fpi.context import Context
from fluxglow.methods.fpi.regions import CLIPPED, Floats, full_scale
from fluxglow.methods.fpi.spines import quantile

# Lengths are in the search's unit.
SHORTEST, LONGEST = 20, 100  # a shorter mark is no line, and more length than this adds nothing
BROADEST = 7  # more would favour smears, which are broad and faint
SLENDER = 2.5  # times its width; a stouter mark is a drop
SUSTAINED = 0.3  # the light that counts is what all but this share of the line keeps up
LEAST_DOTS, SUSTAINED_BY_DOTS = 6, 0.75  # so many dots in a row are no accident, and their gaps do not count
SAME_COLOUR, COLOUR_FADE = 0.12, 0.06  # in shares of red and of blue
NO_LINE = -20.0


def line_facts(context: Context) -> Floats:
    """For each candidate: its conspicuity on the open surface and anywhere, and its red and blue shares.

    The shares are NaN where the sensor has clipped, and the colour cannot be told.
    """
    sections = context.sections
    scale, length = full_scale(sections.grey), sections.spines.extent / sections.unit
    # A dark mark takes a share of the light that falls on it, and a glowing one adds its own.
    light = context.height / (scale if sections.sign > 0 else np.abs(context.backgrounds.max(axis=0)) + 1)
    size = np.log(np.minimum(length, LONGEST) * np.minimum(context.width / sections.unit, BROADEST)) / 2
    is_line = (length >= SHORTEST) & (sections.spines.extent >= SLENDER * context.width)
    lit = light > quantile(light, 0.85)[:, None] / 2
    dotted = (lit[:, 1:] & ~lit[:, :-1]).sum(axis=1) + lit[:, 0] >= LEAST_DOTS

    def sustained(counted: Floats) -> Floats:
        return np.where(dotted, quantile(counted, SUSTAINED_BY_DOTS), quantile(counted, SUSTAINED))

    columns = [
        np.where(is_line, np.log(sustained(counted) + 1e-7) + size, NO_LINE)
        for counted in (light * ~context.explained, light)
    ]
    red, _, blue = quantile(sections.added / sections.added.sum(axis=0), 0.5)
    clipped = quantile(sections.colours[1].max(axis=0), 0.5) > CLIPPED * scale
    return np.column_stack([*columns, np.where(clipped, np.nan, red), np.where(clipped, np.nan, blue)])


def off_colour(red: Floats, blue: Floats, colour: tuple[float, float, float]) -> Floats:
    """0 in the flaws' `colour`, over 1 in a plainly different one."""
    apart = np.nan_to_num(np.hypot(red - colour[0], blue - colour[2]))
    return np.asarray(np.maximum(apart - SAME_COLOUR, 0) / COLOUR_FADE)


def conspicuity(facts: Floats, colour: tuple[float, float, float]) -> Floats:
    """Two columns of logarithms, from `line_facts`. A line of another colour than the flaws' counts less."""
    return np.asarray(facts[:, :2] - off_colour(facts[:, 2], facts[:, 3], colour)[:, None] ** 2)
