"""What gphoto2's names and labels mean. Their spelling varies with the body and the library's version."""

import re
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the camera's process starts without NumPy
    from fluxglow.domain.frame import Exposure, ExposureSetting

LOW_BATTERY_PERCENT = 25

# libgphoto2 2.5.32 renamed the image formats.
_OLD_FORMATS = {
    "large fine jpeg": "l",
    "large normal jpeg": "cl",
    "medium fine jpeg": "m",
    "medium normal jpeg": "cm",
    "small fine jpeg": "s1",
    "small normal jpeg": "cs1",
    "smaller jpeg": "s2",
    "tiny jpeg": "s3",
}
_EXPOSURE_WIDGETS: dict[str, "ExposureSetting"] = {
    "iso": "iso",
    "shutterspeed": "shutter_s",
    "aperture": "aperture",
    "f-number": "aperture",
}
_MARKS = {"ii": "2", "iii": "3", "iv": "4", "v": "5"}


def _plain_label(label: object) -> str:
    parts = (part.strip() for part in str(label).lower().removeprefix("f/").split("+"))
    return "+".join(_OLD_FORMATS.get(part, part) for part in parts)


def same_label(one: object, other: object) -> bool:
    return _plain_label(one) == _plain_label(other)


def _plain_model(name: str) -> str:
    name = re.sub(r"mark\s*(iv|v|iii|ii)\b", lambda mark: f"m{_MARKS[mark[1]]}", name.lower())
    return re.sub(r"canon|eos|\(.*\)|\W", "", name)


def same_model(one: str, other: str) -> bool:
    """The driver's `Canon EOS R6m2` is the `EOS R6 Mark II` on the body."""
    return _plain_model(one) == _plain_model(other)


def battery_is_low(level: str) -> bool:
    """Older bodies report in quarters and then `Low`; newer ones in any percentage."""
    percent = level.removesuffix("%")
    return int(percent) <= LOW_BATTERY_PERCENT if percent.isdecimal() else level == "Low"


def exposure_of(settings: Mapping[str, str]) -> "Exposure":
    """The figures among these widgets' labels. `Auto` and `bulb` are none."""
    figures: Exposure = {}
    for widget, setting in _EXPOSURE_WIDGETS.items():
        with suppress(KeyError, ValueError, ZeroDivisionError):
            figures[setting] = float(Fraction(_plain_label(settings[widget]).removesuffix("s")))
    return figures
