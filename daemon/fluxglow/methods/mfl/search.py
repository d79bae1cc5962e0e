"""All that is done to a scan before its flaws are sized, in training and at the station alike."""

from dataclasses import dataclass, replace

from fluxglow.domain.cause import Cause
from fluxglow.methods.mfl import causes
from fluxglow.methods.mfl.harmless import without_harmless
from fluxglow.methods.mfl.locate import Field, Peak, find_peaks, most_peaks, unexplained
from fluxglow.methods.mfl.masked import unmask
from fluxglow.methods.mfl.quality import Stretch
from fluxglow.methods.mfl.settings import Detection, Signature

# Of the noise. Half the wall lost over 600 mm moves the mean of all sensors by three quarters of it, and
# averaging leaves that mean a twentieth or less.
RING_SWELL = 0.3
LISTED = 200  # of the strongest signals, where there are too many to tell apart


@dataclass(frozen=True)
class Search:
    stretch: Stretch
    field: Field  # the stretch's, less the signals that are known to be harmless
    peaks: list[Peak]
    doubts: list[Cause]


def search(stretch: Stretch, signature: Signature, detection: Detection) -> Search:
    detection = detection.model_copy(update={"threshold": detection.threshold * stretch.excess})
    field, response, harmless = without_harmless(stretch.field, signature, detection)
    peaks = find_peaks(response, signature, detection)
    if len(peaks) > (most := most_peaks(field.shape[1])):
        # Each lies in the field of others, and so is as doubtful as one that another masks.
        strongest = sorted(peaks, key=lambda peak: -peak.strength)[:LISTED]
        listed = sorted(replace(peak, masked=True) for peak in strongest)
        return Search(stretch, field, listed, [causes.SIGNALS_TOO_MANY(most=most)])
    left = unexplained(field[: stretch.sensors], response, peaks, signature, harmless)
    ring_limit = max(detection.ring_swell, RING_SWELL * stretch.noise * stretch.excess)
    swell = left.ring / ring_limit if left.swell.max() <= detection.swell else left.swell / detection.swell
    if not left.contrary.max() <= detection.threshold:
        at, reach = int(left.contrary.argmax()), signature.half_columns
        # Its side lobes and tails are not flaws.
        peaks = [p for p in peaks if p.strength > left.contrary[at] / (1 + ((p.x - at) / reach) ** 2)]
        doubts = [causes.SIGNAL_CONTRARY(column=stretch.start + at)]
    elif not swell.max() <= 1:
        doubts = [causes.FIELD_SWELL(column=stretch.start + int(swell.argmax()))]
    elif not stretch.usual:
        doubts = []  # its fault would be left over, and be taken for masked flaws
    else:
        peaks, others = unmask(response, peaks, signature, detection)
        doubts = [
            causes.SIGNAL_UNEXPLAINED(column=stretch.start + round(peak.x), sensor=int(peak.y))
            for peak in others[:1]
        ]
    return Search(stretch, field, peaks, doubts)
