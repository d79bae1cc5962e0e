"""Canon EOS bodies as python-gphoto2 would show them, for tests. Put this folder first on PYTHONPATH.

Each device on the bus is a JSON file in the folder that EOS_BUS names, so it outlasts the process and tests
can reach it. Its habits come from libgphoto2's EOS driver and from field reports, not from a real camera.
"""

import ctypes
import fcntl
import json
import os
import time
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

from PIL import Image
from PIL.ExifTags import IFD, Base

GP_ERROR, GP_ERROR_BAD_PARAMETERS, GP_ERROR_NOT_SUPPORTED, GP_ERROR_IO = -1, -2, -6, -7
GP_ERROR_IO_USB_FIND, GP_ERROR_IO_USB_CLAIM, GP_ERROR_MODEL_NOT_FOUND = -52, -53, -105
GP_ERROR_FILE_NOT_FOUND, GP_ERROR_CAMERA_BUSY = -108, -110
GP_EVENT_UNKNOWN, GP_EVENT_TIMEOUT, GP_EVENT_FILE_ADDED = 0, 1, 2
GP_WIDGET_TEXT, GP_WIDGET_RADIO, GP_WIDGET_MENU = 2, 5, 6
GP_CAPTURE_IMAGE, GP_FILE_TYPE_NORMAL = 0, 1
GP_LOG_ERROR, GP_LOG_DEBUG = 0, 2

ON_THE_BODY = ("autoexposuremode", "focusmode")  # a dial and a switch, which no write moves
ZONE_S = 5.5 * 3600  # EXIF has local time, and the `datetime` widget need not
_listeners = []


class GPhoto2Error(Exception):
    def __init__(self, code):
        self.code, self.string = code, "Unspecified error"


def gp_log_add_func(_level, listener):
    _listeners.append(listener)


def _log(level, domain, line):
    for listener in _listeners:
        listener(level, domain, line)


@contextmanager
def body_at(path):
    with Path(path).open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        body = json.load(file)
        try:
            yield body
        finally:
            file.seek(0)
            file.truncate()
            json.dump(body, file)


def _bus():
    """Each device that is switched on, by its port."""
    found = {}
    for path in sorted(Path(os.environ["EOS_BUS"]).glob("*.json")):
        with body_at(path) as body:
            if body["on"]:
                found[f"usb:001,{body['address']:03}"] = path, body["model"]
    return found


def _exif(body, stamp):
    exif = Image.Exif()
    tags = {"iso": Base.ISOSpeedRatings, "shutterspeed": Base.ExposureTime, "aperture": Base.FNumber}
    for name, tag in tags.items():
        if body["values"].get(name, "")[:1].isdigit():
            exif.get_ifd(IFD.Exif)[tag] = (int if name == "iso" else float)(Fraction(body["values"][name]))
    exif.get_ifd(IFD.Exif)[Base.ExposureProgram] = 1 if body["values"]["autoexposuremode"] == "Manual" else 2
    local = time.gmtime(stamp + body["clock_fast_s"] + ZONE_S)
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = time.strftime("%Y:%m:%d %H:%M:%S", local)
    return b"" if body["no_exif"] else exif.tobytes()


def shoot(body, after_s, ago_s=0):
    """Exposes the scene, with noise of its own as a JPEG comment. The files are announced `after_s` later."""
    body["exposures"] += 1
    if not (body["repeats"] and body["last"]):
        body["last"] = body["exposures"], time.time() - ago_s
    noise, exif = body["last"][0].to_bytes(4), _exif(body, body["last"][1])
    scene = Path(body["scene"]).read_bytes()
    frames = {
        "JPG": scene[:2]
        + b"\xff\xe1"
        + (len(exif) + 2).to_bytes(2)
        + exif
        + b"\xff\xfe\x00\x06"
        + noise
        + scene[2:],
        "CR2": exif.removeprefix(b"Exif\0\0") + noise,
    }
    form = body["values"]["imageformat"]
    kinds = ["CR2", "JPG"] if "+" in form else ["CR2" if form.endswith("RAW") else "JPG"]
    for half, kind in enumerate(kinds):
        name = f"capt{body['exposures']:03}{half}.{kind}"
        body["files"][name] = frames[kind].hex()
        body["coming"].append([time.time() + after_s + half * body["pair_gap_s"], name])


def _announced(body):
    return body["coming"].pop(0)[1] if body["coming"] and body["coming"][0][0] <= time.time() else None


class Widget:
    def __init__(self, value, choices):
        self.value, self.choices = value, choices

    def get_value(self):
        return self.value

    def set_value(self, value):
        self.value = value

    def get_choices(self):
        return iter(self.choices)

    def get_type(self):
        return GP_WIDGET_RADIO if self.choices else GP_WIDGET_TEXT


class PortInfoList(dict):
    def load(self):
        pass

    def lookup_path(self, port):
        self[port] = port
        return port


class Camera:
    port = path = None

    @staticmethod
    def autodetect():
        return [(model, port) for port, (_, model) in _bus().items()]

    def set_port_info(self, port):
        self.port = port

    @contextmanager
    def _call(self, name):
        with body_at(self.path) as body:
            fault = body["faults"].get(name, []).pop(0) if body["faults"].get(name) else None
            if fault is None:
                if not body["on"] or not self.port.endswith(f"{body['address']:03}"):
                    raise GPhoto2Error(GP_ERROR_IO_USB_FIND)
                yield body
                return
            if fault == "late":  # the shutter fires, the call fails, and the frame turns up afterwards
                shoot(body, body["announce_s"])
                fault = GP_ERROR_IO
        if fault == "hang":
            ctypes.CDLL(None).pause()
        if fault == "crash":
            os.kill(os.getpid(), 9)
        if fault == "denied":
            _log(
                GP_LOG_ERROR,
                "libusb1.c",
                "'libusb_open' failed: Access denied (insufficient permissions) (-3)",
            )
            fault = GP_ERROR_IO
        if isinstance(fault, str):
            _log(GP_LOG_ERROR, "gp_context_error", fault)
            fault = GP_ERROR
        raise GPhoto2Error(fault)

    def init(self):
        assert self.path is None, "a Camera that is initialised twice corrupts the heap"
        bus = _bus()
        self.port = self.port or next(iter(bus), None)
        if self.port not in bus:
            raise GPhoto2Error(GP_ERROR_MODEL_NOT_FOUND)
        self.path, self.model = bus[self.port]
        self.written = {}  # the driver's cache: it reads back a write, whatever the body made of it
        with self._call("init") as body:
            self.claim = self.path.with_suffix(".claim").open("w")
            try:
                fcntl.flock(self.claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise GPhoto2Error(GP_ERROR_IO_USB_CLAIM) from None
            if body["values"]["datetime"]:
                self.written["datetime"] = int(time.time() + body["clock_fast_s"])
            body["connections"] += 1
            body["locale"] = os.environ.get("LC_ALL")

    def exit(self):
        self.claim.close()

    def get_abilities(self):
        return SimpleNamespace(model=self.model)

    def get_single_config(self, name):
        with self._call("config") as body:
            if name not in body["values"]:
                raise GPhoto2Error(GP_ERROR_BAD_PARAMETERS)
            return Widget(self.written.get(name, body["values"][name]), body["choices"].get(name, []))

    def set_single_config(self, name, widget):
        with self._call("config") as body:
            if name in body["ignores"]:
                self.written[name] = widget.value
            elif name not in ON_THE_BODY and widget.value in body["choices"][name]:
                body["values"][name] = widget.value

    def wait_for_event(self, _timeout):
        with self._call("event") as body:
            body["keep_awake"] += 1
            if body["chatter"]:
                body["chatter"] -= 1
                return GP_EVENT_UNKNOWN, "PTP Property d1d9 changed"
            name = _announced(body)
        return (
            (GP_EVENT_FILE_ADDED, SimpleNamespace(folder="/", name=name))
            if name
            else (GP_EVENT_TIMEOUT, None)
        )

    def capture(self, _kind):
        """Gives the first file that the body announces, whichever shot it came from."""
        with self._call("capture") as body:
            if body["values"]["focusmode"] != "Manual":
                raise GPhoto2Error(GP_ERROR)
            while _announced(body):
                pass
            if body["lags"]:  # it was fired that many seconds ago, and offers that frame only now
                shoot(body, 0, body["lags"])
            shoot(body, body["announce_s"])
            body["chatter"], in_ram = 3, body["values"]["capturetarget"] == "Internal RAM"
        name = None
        while not name:
            with self._call("event") as body:
                name = _announced(body)
            time.sleep(0.01)
        if in_ram:
            _log(GP_LOG_DEBUG, "camera_canon_eos_capture", f"object transfer requested: name {name}")
            while body["transfer_held"]:
                with self._call("transfer") as body:
                    pass
                time.sleep(0.01)
        return SimpleNamespace(folder="/", name=name)

    def file_get(self, _folder, name, _kind):
        with self._call("file_get") as body:
            if name not in body["files"]:
                raise GPhoto2Error(GP_ERROR_FILE_NOT_FOUND)
            data = bytes.fromhex(body["files"][name])
        return SimpleNamespace(get_data_and_size=lambda: memoryview(data))

    def file_delete(self, _folder, name):
        with self._call("file_delete") as body:
            del body["files"][name]
