"""The scale of each view of a penetrant data set."""

from collections.abc import Sequence

from fluxglow.domain.errors import DataError
from fluxglow_training.datasets.folder import FACTS, Folder, FpiFacts

Viewed = tuple[Folder[FpiFacts], set[int]]  # a folder, and the views that its rows name


def _stated(folder: Folder[FpiFacts], views: set[int]) -> dict[int, float | None]:
    stated, where, last = folder.facts.mm_per_px, folder.path / FACTS, max(views, default=1)
    if not isinstance(stated, list):
        if stated and len(views) > 1:
            raise DataError(
                f"{where}: mm_per_px is one number, but there are {len(views)} views, which may be at "
                f"differing distances. Give a scale for each view, even if they are equal: "
                f"mm_per_px = {[stated] * last}"
            )
        return dict.fromkeys(views, stated)
    if len(stated) < last:
        raise DataError(f"{where}: mm_per_px has no entry for view {last}; give one for each view, in order")
    if len(set(stated)) > 1 and not any(row.cells["view"] for row in folder.table.rows):
        raise DataError(f"{where}: mm_per_px differs by view, so the labels need a view column; add it")
    return dict(enumerate(stated, 1))


def scales_of(folders: Sequence[Viewed]) -> tuple[float | None, dict[int, float]]:
    """Either the one scale of data that has one view, or the scale of each view."""
    stated = [(folder.path, _stated(folder, views)) for folder, views in folders]
    scales = {view: scale for _, own in stated for view, scale in own.items()}
    for view, scale in scales.items():
        if any(own.get(view, scale) != scale for _, own in stated) or bool(scale) != any(scales.values()):
            each = (f"{path} has {', '.join(str(s or 'none') for s in own.values())}" for path, own in stated)
            raise DataError(f"data sets taken together must agree on mm_per_px: {', '.join(each)}")
    if len(scales) == 1:
        return scales.popitem()[1], {}
    return None, {view: scale for view, scale in sorted(scales.items()) if scale}
