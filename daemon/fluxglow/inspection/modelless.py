"""Images that no model judges: a penetrant panel's, and those of a part number that has no model yet."""

from collections.abc import Callable
from dataclasses import replace

from fluxglow.domain.cause import Cause
from fluxglow.domain.finding import Finding
from fluxglow.domain.frame import Frame
from fluxglow.domain.result import Indication
from fluxglow.domain.scene import Scene
from fluxglow.imaging.decode import decode
from fluxglow.imaging.layout import AS_STORED
from fluxglow.inspection.fingerprint import fingerprint
from fluxglow.inspection.pipeline import failure
from fluxglow.methods.fpi.panel import PanelPicture

Look = Callable[[Frame], Finding]


def unjudged(why: Cause) -> Look:
    return lambda _frame: Finding("review", [why])


def panel_finding(frame: Frame, *, dark: bool) -> Finding:
    """The lines that would be the known defects, if this picture became the baseline."""
    picture = PanelPicture(frame, dark=dark)
    defects = [
        Indication(
            x_px=each.centre_px[0],
            y_px=each.centre_px[1],
            box_px=each.box_px,
            score=1,
            length_px=round(each.length_px, 1),
            width_px=round(each.width_px, 1),
            amplitude=float(f"{each.height:.4g}"),
            verdict="pass",
            rule="a line on the panel",
        )
        for each in picture.defects()
    ]
    return Finding("review", [], defects, measures={"background": picture.level})


def inspect_with(
    look: Look, data: bytes, name: str, view: int, *, fingerprinted: bool, await_memory: Callable[[], object]
) -> Finding:
    """As `InspectionPipeline.inspect`, it does not raise."""
    try:
        frame = decode(data, name, AS_STORED, await_memory)
        finding = look(frame).doubted(*frame.causes).in_view(view)
    except Exception as error:
        return failure(error)
    scene = Scene(view=view, size_px=(frame.pixels.shape[1], frame.pixels.shape[0]))
    return replace(finding, scenes=[scene], fingerprint=fingerprint(frame) if fingerprinted else "")
