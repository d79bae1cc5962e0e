"""All that is done to a scan before its flaws are sized, in training and at the station alike."""

from dataclasses import dataclass

from fluxglow.domain.frame import Frame
from fluxglow.methods.mfl import quality
from fluxglow.methods.mfl.locate import Peak, find_peaks, flaw_response, unexplained
from fluxglow.methods.mfl.masked import unmask
from fluxglow.methods.mfl.settings import Detection, Signature, Usable


@dataclass(frozen=True)
class Search:
    scan: quality.Scan
    peaks: list[Peak]
    doubts: list[str]

    @property
    def measures(self) -> dict[str, float]:
        return {"noise": self.scan.noise, "level": self.scan.level, "candidates": len(self.peaks)}


def search(frame: Frame, usable: Usable, signature: Signature, detection: Detection) -> Search:
    scan = quality.check(frame, usable)
    field = scan.field
    detection = detection.model_copy(update={"threshold": detection.threshold * scan.excess})
    response = flaw_response(field, signature)
    peaks = find_peaks(response, signature, detection)
    contrary, swell = unexplained(field, response, peaks, signature)
    doubts = list(scan.doubts)
    if contrary.max() > detection.threshold:
        doubts.append(
            f"the signal near column {contrary.argmax()} is unlike a flaw's: it may be a flaw past the "
            "scan's end, a support plate, or reversed magnetisation"
        )
        # Its side lobes and tails are not flaws.
        at, reach = int(contrary.argmax()), signature.half_columns
        peaks = [p for p in peaks if p.strength > contrary[at] / (1 + ((p.x - at) / reach) ** 2)]
    elif swell.max() > detection.swell:
        doubts.append(
            f"the field strays from its zero level near column {swell.argmax()}: wall loss, or drift"
        )
    if not doubts:  # what else is wrong with a scan would be left over too, and be taken for flaws
        peaks, left = unmask(response, peaks, signature, detection)
        doubts += [
            f"the flaws found do not explain the signal near column {peak.x:.0f}, sensor {int(peak.y)}: "
            "there may be another"
            for peak in left[:1]
        ]
    return Search(scan, peaks, doubts)
