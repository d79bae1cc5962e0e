"""Learning what a flaw's signal is like: its lobes, its sign and its breadth."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import trim_mean

from fluxglow.domain.errors import DataError
from fluxglow.methods.mfl.locate import Field, flaw_response, peak_at, summits
from fluxglow.methods.mfl.settings import Signature, Texture, UsableScan
from fluxglow_training.datasets.samples import MflDataset
from fluxglow_training.mfl.usable import healthy

GREY_LEVELS = 64
SURROUNDINGS = 150  # columns to each side of a located flaw, which hold its lobes at any usual pitch
EVEN_LOBES = 0.55  # a signal has two lobes if the lesser is this share of the greater
SCALES_A_SPACING = 3.5  # a filter this much finer than the lobes' spacing still parts close flaws
SPACINGS_A_WINDOW = 3.5  # to each side: by then the field has fallen to a slope
WINDOW_SHARE = 0.3  # of the shortest scan, so that a flaw somewhat off its centre is not cut
ROWS_SHARE = 0.8  # of the longest flaws' extent, to each side, which takes in the field past their tips
LEAST_HALF = (4, 3)  # columns and rows, for the band filters to differ
SENSORS_A_SCALE = 16  # with fewer, a stated pitch is in doubt: the filter would span much of the ring


class _Outline(NamedTuple):
    order: int
    sign: int
    breadth: float  # in columns
    height: float


def _outline(field: Field) -> _Outline:
    """Of the strongest signal."""
    centred = field - np.median(field, axis=1, keepdims=True)
    smooth = (centred + np.roll(centred, 1, axis=0) + np.roll(centred, -1, axis=0)) / 3
    line = smooth[np.ptp(smooth, axis=1).argmax()]
    high, low = int(line.argmax()), int(line.argmin())
    height = float(np.abs(centred).max())
    if min(line[high], -line[low]) > EVEN_LOBES * max(line[high], -line[low]):
        return _Outline(1, 1 if high < low else -1, abs(high - low), height)
    sign = 1 if line[high] > -line[low] else -1
    return _Outline(2, sign, float(np.sum(sign * line > (sign * line).max() / 2)), height)


def lobes_lie_across(field: Field) -> bool:
    """Whether the strongest signal has two lobes one above the other, as in a scan that lies on its side."""
    return _outline(field).order == 2 and _outline(field.T).order == 1


def _surroundings(dataset: MflDataset, usable: UsableScan) -> Iterator[Field]:
    """The field round each flaw, up to half way to the next flaw or landmark."""
    for sample, stretch in healthy([sample for sample in dataset.samples if not sample.sound], usable):
        places = [label.x_px for label in (*sample.flaws, *sample.landmarks) if label.x_px is not None]
        for flaw in (flaw for flaw in sample.flaws if flaw.kind != "thinning"):
            if (x := flaw.x_px) is None:
                yield stretch.field
                continue
            start = max([0, x - SURROUNDINGS, *((x + other) / 2 for other in places if other < x)])
            stop = min([x + SURROUNDINGS, *((x + other) / 2 for other in places if other > x)])
            if (near := stretch.field[:, int(start) : int(stop) + 1]).shape[1] > 2 * LEAST_HALF[0]:
                yield near


def learn_signature(dataset: MflDataset, usable: UsableScan) -> tuple[Signature, Texture]:
    fields = list(_surroundings(dataset, usable))
    outlines = [_outline(field) for field in fields]
    if not outlines:
        raise DataError("no scan of a flaw is usable: all are blank or faulty")
    (order, sign), _ = Counter(outline[:2] for outline in outlines).most_common(1)[0]
    if np.mean([lobes_lie_across(field) for field in fields]) > 0.5:
        raise DataError(
            "the flaws' two lobes lie one above the other; turn the scans, so that a row is a sensor, "
            'or set sensors_in = "columns" in dataset.toml'
        )
    spacing = float(trim_mean([outline.breadth for outline in outlines], 0.2))
    scale = max(1.0, round(spacing / SCALES_A_SPACING, 1))
    pitches = dataset.mm_per_px / dataset.mm_per_sensor if dataset.mm_per_px and dataset.mm_per_sensor else 1
    half_columns = min(round(SPACINGS_A_WINDOW * spacing), int(WINDOW_SHARE * usable.min_columns))
    signature = Signature.model_validate(
        {
            "order": order,
            "sign": sign,
            "scale_px": scale,
            "half_columns": max(LEAST_HALF[0], half_columns),
            "half_rows": LEAST_HALF[1],
            "rows_per_column": min(pitches, usable.sensors / SENSORS_A_SCALE / scale),
        }
    )
    responses = (flaw_response(field, signature) for field in fields)
    extents = [peak_at(each, *summit).extent for each in responses for summit in summits(each, 0)[:1]]
    if not extents:
        raise DataError("no scan of a flaw shows a signal along its rows; each row must be one sensor")
    half_rows = max(LEAST_HALF[1], round(ROWS_SHARE * np.quantile(extents, 0.95)))
    return (
        signature.model_copy(update={"half_rows": min(half_rows, (usable.sensors - 1) // 2)}),
        Texture(span=max(outline.height for outline in outlines), levels=GREY_LEVELS),
    )
