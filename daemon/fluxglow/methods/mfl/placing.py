"""Where a signal lies in its scan, and on the part."""

from typing import Any

from fluxglow.domain.frame import Frame
from fluxglow.domain.scene import Scene


def scene_of(
    frame: Frame, shape: tuple[int, ...], mm_per_px: float | None, mm_per_sensor: float | None, wraps: bool
) -> Scene:
    """`shape` is the sensors and columns that `frame` was read as."""
    return Scene(
        size_px=(shape[1], shape[0]),
        mm_per_px=mm_per_px,
        mm_per_row=None if mm_per_sensor == mm_per_px else mm_per_sensor,
        wraps=wraps,
        transposed=len(frame.pixels) != shape[0],
    )


def place(x: float, y: float, width: float, height: float, scene: Scene) -> dict[str, Any]:
    """The fields of an `Indication` that place a signal of that extent in pixels.

    Its box stays inside the scan. Across the seam, it is the part on the side of the centre.
    """
    columns, rows = scene.size_px
    column, row = min(max(round(x), 0), columns - 1), round(y) % rows
    left, top = max(0, column - round(width / 2)), max(0, row - round(height / 2))
    right, bottom = min(columns, column + round(width / 2) + 1), min(rows, row + round(height / 2) + 1)
    return {
        "x_px": column,
        "y_px": row,
        "box_px": (left, top, right - left, bottom - top),
        "position_mm": round(x * scene.mm_per_px, 2) if scene.mm_per_px else None,
        "clock_deg": round(360 * y / rows, 1) % 360 if scene.wraps else None,
    }
