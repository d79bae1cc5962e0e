"""What a data set's labelled cracks look like."""

from dataclasses import dataclass

import numpy as np

from fluxglow.methods.fpi.candidates import Candidates
from fluxglow.methods.fpi.settings import Crack, Flaws
from fluxglow_training.fpi.truth import Hits, Truth

MOST_EXAMPLES = 200
FAINT_SHARE, FAINTER = 0.25, 0.8  # a flaw may be this much fainter than all but this share of the cracks


@dataclass(frozen=True)
class Appearance:
    crack: Crack
    level: float  # its height as a share of full scale, whatever the polarity
    red: float
    blue: float


def appearances(found: Candidates, hits: Hits, truth: Truth, sign: float) -> list[Appearance]:
    """Of each crack, from the candidate that follows it best. Only revision 2 has the features for this."""
    if "log_width" not in found.names:
        return []
    seen = []
    for number in np.unique(hits.crack[hits.crack >= 0]).tolist():
        own = np.flatnonzero(hits.crack == number)
        best = own[np.argmax((hits.span * hits.share**2)[own])]
        row = dict(zip(found.names, found.features[best].tolist(), strict=True))
        upper = max(row["along_upper"], 1.0)
        level = upper * np.exp(row["log_height"])
        crack = Crack(
            # A mask may be a box, or much longer than what shows.
            length_px=round(min(truth.length(number), 2 * np.exp(row["log_extent"])), 1),
            width_px=round(np.exp(row["log_narrow_width"]), 2),
            height=level if sign > 0 else upper * np.exp(row["log_height_to_ground"]),
        )
        seen.append(Appearance(crack, level, row["red_share"], row["blue_share"]))
    return seen


def flaws_of(seen: list[Appearance]) -> Flaws | None:
    if not seen:
        return None
    red, blue = np.median([(each.red, each.blue) for each in seen], axis=0).tolist()
    return Flaws(
        colour=(red, 1 - red - blue, blue),
        faint=FAINTER * float(np.quantile([each.level for each in seen], FAINT_SHARE)),
        examples=[each.crack for each in seen[:: -(-len(seen) // MOST_EXAMPLES)]],
    )
