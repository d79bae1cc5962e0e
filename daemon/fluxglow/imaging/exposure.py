"""The time and camera settings that a file's EXIF records, and whether they are the ones that were meant."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

from fluxglow.domain.frame import Exposure, ExposureSetting
from fluxglow.imaging.raw import read_levels
from fluxglow.imaging.tiff import holds_raw

ExposureRanges = dict[ExposureSetting, tuple[float, float]]


@dataclass(frozen=True)
class _ExifSetting:
    tag: int | None  # none for what comes from developing a RAW file
    name: str
    tolerance: float  # the ratio within which two values are one setting


# A sixth of a stop is half of a dial's smallest step, and more than cameras round their figures by.
_SCALES: dict[ExposureSetting, _ExifSetting] = {
    "iso": _ExifSetting(Base.ISOSpeedRatings, "ISO", 2 ** (1 / 6)),
    "shutter_s": _ExifSetting(Base.ExposureTime, "shutter speed", 2 ** (1 / 6)),
    "aperture": _ExifSetting(Base.FNumber, "aperture", 2 ** (1 / 12)),
    "focal_mm": _ExifSetting(Base.FocalLength, "focal length", 1.03),  # a zoom reports whole millimetres
    "raw_black": _ExifSetting(None, "RAW black level", 1.1),
    "raw_white": _ExifSetting(None, "RAW white level", 1.01),
    "raw_red": _ExifSetting(None, "RAW red gain", 1.01),
    "raw_blue": _ExifSetting(None, "RAW blue gain", 1.01),
}
_CR3_EXIF = b"CMT2"  # the box in which a CR3 keeps its EXIF, as a small TIFF
_HEADER_BYTES = 1 << 16
_AUTOMATIC_PROGRAMS = range(2, 9)  # 0 is unknown, and 1 is manual
# A setting with more values than this among the training images was automatic, and proves nothing.
_MAX_FIXED_VALUES = 4


def _tags(data: bytes) -> Mapping[int, Any]:
    exif = Image.Exif()
    try:
        if data.startswith(b"ftypcrx", 4):
            exif.load(data[:_HEADER_BYTES].partition(_CR3_EXIF)[2])
        elif data.startswith((b"II*\0", b"MM\0*")):  # Pillow opens no RAW file as a picture
            exif.load(data)
        else:
            with Image.open(io.BytesIO(data), formats=["JPEG", "PNG"]) as image:
                exif.load(image.info.get("exif", b""))
        return dict(exif) | exif.get_ifd(IFD.Exif)
    except Exception:  # whether the file is sound is for the decoder to say
        return {}


def read_exposure(data: bytes) -> Exposure:
    """With a RAW file's levels, as its frame would have it. Those take as long as unpacking the file."""
    with suppress(Exception):  # whether the file is sound is for the decoder to say
        if data.startswith(b"ftypcrx", 4) or (data.startswith((b"II*\0", b"MM\0*")) and holds_raw(data)):
            return read_exif(data) | read_levels(data)
    return read_exif(data)


def read_exif(data: bytes) -> Exposure:
    """As much as the file tells, which may be nothing."""
    tags = _tags(data)
    found: Exposure = {}
    for setting, scale in _SCALES.items():
        value = tags.get(scale.tag, 0) if scale.tag else 0
        value = value[0] if isinstance(value, tuple) and value else value
        # A lens with no contacts leaves 0 or 0/0.
        if not isinstance(value, str | bytes | tuple) and 0 < float(value) < math.inf:
            found[setting] = float(value)
    return found


def read_time(data: bytes) -> float | None:
    """When the frame was taken, in seconds on the camera's own clock. None if the file does not tell."""
    try:
        stamp = datetime.strptime(str(_tags(data).get(Base.DateTimeOriginal)), "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None
    return stamp.replace(tzinfo=UTC).timestamp()


def is_automatic(data: bytes) -> bool:
    """The camera chose the exposure."""
    return _tags(data).get(Base.ExposureProgram) in _AUTOMATIC_PROGRAMS


def spell(setting: ExposureSetting, value: float) -> str:
    """As a photographer writes it."""
    if _SCALES[setting].tag is None:
        return f"a {_SCALES[setting].name} of {value:g}"
    if setting == "shutter_s":
        return f"1/{1 / value:.0f} s" if value < 0.3 else f"{value:.2g} s"
    return {"iso": "ISO {:g}", "aperture": "f/{:.2g}", "focal_mm": "{:.3g} mm"}[setting].format(value)


def ranges_of(exposures: Sequence[Exposure]) -> ExposureRanges:
    """The range of each setting that most of these images record, and that was held fixed."""
    ranges: ExposureRanges = {}
    for setting in _SCALES:
        values = [each[setting] for each in exposures if setting in each]
        if 2 * len(values) > len(exposures) and len(set(values)) <= _MAX_FIXED_VALUES:
            ranges[setting] = min(values), max(values)
    return ranges


def departures(taken: Exposure, meant: ExposureRanges) -> Iterator[dict[str, str]]:
    """Each `setting` that was `taken` outside the range that was `meant`, as a cause's parameters."""
    for setting, (low, high) in meant.items():
        scale = _SCALES[setting]
        if setting in taken and not low / scale.tolerance <= taken[setting] <= high * scale.tolerance:
            ends = dict.fromkeys(spell(setting, end) for end in (low, high))
            yield {"setting": scale.name, "taken": spell(setting, taken[setting]), "meant": " to ".join(ends)}
