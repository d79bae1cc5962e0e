"""The test's side of the EOS stand-in."""

import json
from pathlib import Path

from tests.support.eos.gphoto2 import body_at

CHOICES = {
    "autoexposuremode": ["P", "TV", "AV", "Manual", "Bulb"],
    "focusmode": ["One Shot", "AI Focus", "AI Servo", "Manual"],
    "drivemode": ["Single", "Continuous", "Single silent", "Timer 2 sec"],
    "capturetarget": ["Internal RAM", "Memory card"],
    "imageformat": ["L", "cL", "M", "RAW", "RAW + L"],
    "iso": ["Auto", "100", "200", "400", "800"],
    "shutterspeed": ["bulb", "1", "0.5", "1/4", "1/125"],
    "aperture": ["2.8", "4", "5.6", "8", "11"],
}
VALUES = {
    **{"autoexposuremode": "Manual", "focusmode": "Manual", "drivemode": "Continuous"},
    **{"capturetarget": "Memory card", "imageformat": "L", "iso": "Auto", "shutterspeed": "1/125"},
    **{"aperture": "4", "batterylevel": "100%", "eosserialnumber": "083024001234", "serialnumber": "9f" * 16},
}


class Eos:
    def __init__(self, folder):
        self.path, self.scene = folder / "eos.json", folder / "scene.jpg"
        self.environment = {"EOS_BODY": str(self.path), "PYTHONPATH": str(Path(__file__).parent / "eos")}
        body = {"model": "Canon EOS 6D", "on": True, "address": 4, "scene": str(self.scene)}
        body |= {"values": VALUES, "choices": CHOICES, "files": {}, "events": [], "faults": {}}
        body |= dict.fromkeys(
            ("exposures", "connections", "keep_awake", "pressed", "lags", "late", "repeats"), 0
        )
        self.path.write_text(json.dumps(body))

    def show(self, jpeg):
        self.scene.write_bytes(jpeg)

    def change(self, **changes):
        with body_at(self.path) as body:
            for key, value in changes.items():
                body[key] = body[key] | value if isinstance(value, dict) else value

    def __getitem__(self, key):
        with body_at(self.path) as body:
            return body[key]
