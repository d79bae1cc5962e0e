"""The test's side of the EOS stand-in."""

import json
import re
from pathlib import Path

from tests.support.eos.gphoto2 import body_at, shoot

# Part of what a 6D offers in M and MF, in today's spelling.
CHOICES = {
    "autoexposuremode": ["P", "TV", "AV", "Manual", "Bulb"],
    "focusmode": ["One Shot", "AI Focus", "AI Servo", "Manual"],
    "drivemode": ["Single", "Continuous", "Single silent", "Timer 2 sec"],
    "capturetarget": ["Internal RAM", "Memory card"],
    "imageformat": ["L", "cL", "M", "RAW", "RAW + L"],
    "iso": ["Auto", "100", "200", "400", "800"],
    "shutterspeed": ["bulb", "1", "0.5", "1/4", "1/125"],
    "aperture": ["2.8", "4", "5.6", "8", "11"],
    "picturestyle": ["Auto", "Standard", "Neutral"],
    "whitebalance": ["Auto", "AWB White", "Daylight"],
    "aeb": ["off", "+/- 1/3", "+/- 1"],
}
VALUES = {
    **{"autoexposuremode": "Manual", "focusmode": "Manual", "drivemode": "Continuous"},
    **{"capturetarget": "Memory card", "imageformat": "L", "iso": "200", "shutterspeed": "1/125"},
    **{"aperture": "4", "batterylevel": "100%", "eosserialnumber": "083024001234", "serialnumber": "9f" * 16},
    **{"picturestyle": "Neutral", "whitebalance": "Daylight", "aeb": "off", "datetime": "0"},
}


def recorded_widgets(dump):
    """The values and choices in the output of `gphoto2 --list-all-config`."""
    values, choices = {}, {}
    for name, lines in re.findall(r"^/main/\w+/([\w-]+)\n(.*?)(?=^/main/|\Z)", dump.read_text(), re.M | re.S):
        if name not in values and (current := re.search(r"^Current: ?(.*)", lines, re.M)):
            values[name], choices[name] = current[1], re.findall(r"^Choice: \d+ (.*)", lines, re.M)
    return values, choices


class Eos:
    """A device on the bus in `folder`. `dump` makes it a real body as it was recorded."""

    def __init__(self, folder, address=4, model="Canon EOS 6D", dump=None):
        bus = folder / "bus"
        bus.mkdir(exist_ok=True)
        self.path, self.scene = bus / f"{address}.json", bus / f"{address}.jpg"
        self.environment = {"EOS_BUS": str(bus), "PYTHONPATH": str(Path(__file__).parent / "eos")}
        values, choices = recorded_widgets(dump) if dump else (VALUES | {"cameramodel": model}, CHOICES)
        body = {"model": model, "on": True, "address": address, "scene": str(self.scene)}
        body |= {"values": values, "choices": choices, "files": {}, "coming": [], "faults": {}, "ignores": []}
        body |= dict.fromkeys(("exposures", "connections", "keep_awake", "chatter"), 0)
        body |= dict.fromkeys(("announce_s", "transfer_held", "lags", "repeats", "last"), 0)
        body |= {"clock_fast_s": -123456789, "no_exif": False, "pair_gap_s": 0}
        self.path.write_text(json.dumps(body))

    def press(self, announced_after_s=0):
        """Fire it by hand."""
        with body_at(self.path) as body:
            shoot(body, announced_after_s)

    def show(self, jpeg):
        self.scene.write_bytes(jpeg)

    def change(self, **changes):
        with body_at(self.path) as body:
            for key, value in changes.items():
                body[key] = body[key] | value if isinstance(value, dict) else value

    def __getitem__(self, key):
        with body_at(self.path) as body:
            return body[key]
