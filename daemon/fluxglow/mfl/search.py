"""All that is done to a scan before its flaws are sized, in training and at the station alike."""

from dataclasses import dataclass

from fluxglow.imaging.frame import Frame
from fluxglow.mfl import quality
from fluxglow.mfl.locate import Field, Peak, find_peaks, respond, unexplained
from fluxglow.mfl.settings import Detection, Signature, Usable


@dataclass(frozen=True)
class Search:
    field: Field
    noise: float
    level: float
    peaks: list[Peak]
    doubts: list[str]

    @property
    def measures(self) -> dict[str, float]:
        return {"noise": self.noise, "level": self.level, "candidates": len(self.peaks)}


def search(frame: Frame, usable: Usable, signature: Signature, detection: Detection) -> Search:
    field, health = quality.check(frame, usable)
    response = signature.sign * respond(field, signature.order, signature.scale_px)
    peaks = find_peaks(response, signature, detection)
    contrary, swell = unexplained(field, response, peaks, signature)
    doubts = []
    if contrary.max() > detection.threshold:
        doubts.append(
            f"the signal near column {contrary.argmax()} is unlike a flaw's: it may be a flaw past the "
            "scan's end, a support plate, or reversed magnetisation"
        )
    elif swell.max() > detection.swell:
        doubts.append(
            f"the field strays from its zero level near column {swell.argmax()}: wall loss, or drift"
        )
    return Search(field, health.noise, health.level, peaks, doubts)
