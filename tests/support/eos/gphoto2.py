"""A Canon EOS 6D as python-gphoto2 would show it, for tests. Put this folder first on PYTHONPATH.

The body lives in the JSON file that EOS_BODY names, so it outlasts the process and tests can reach it.
Its habits come from libgphoto2's EOS driver and from field reports, not from a camera on our bench.
"""

import ctypes
import fcntl
import json
import os
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

GP_ERROR, GP_ERROR_BAD_PARAMETERS, GP_ERROR_NOT_SUPPORTED, GP_ERROR_IO = -1, -2, -6, -7
GP_ERROR_IO_USB_FIND, GP_ERROR_IO_USB_CLAIM, GP_ERROR_MODEL_NOT_FOUND = -52, -53, -105
GP_ERROR_FILE_NOT_FOUND, GP_ERROR_CAMERA_BUSY = -108, -110
GP_EVENT_UNKNOWN, GP_EVENT_TIMEOUT, GP_EVENT_FILE_ADDED = 0, 1, 2
GP_WIDGET_TEXT, GP_WIDGET_RADIO, GP_WIDGET_MENU = 2, 5, 6
GP_CAPTURE_IMAGE, GP_FILE_TYPE_NORMAL = 0, 1

ON_THE_BODY = ("autoexposuremode", "focusmode")  # a dial and a switch: writes succeed, and change nothing


class GPhoto2Error(Exception):
    def __init__(self, code):
        self.code, self.string = code, "Unspecified error"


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


def _shoot(body):
    """Puts the scene in memory, with noise of its own as a JPEG comment. Gives the files' names."""
    body["exposures"] += 1
    scene = Path(body["scene"]).read_bytes()
    noise = 0 if body["repeats"] else body["exposures"]
    frames = {
        "JPG": scene[:2] + b"\xff\xfe\x00\x06" + noise.to_bytes(4) + scene[2:],
        "CR2": b"raw %d" % noise,
    }
    form = body["values"]["imageformat"]
    kinds = ["CR2", "JPG"] if "+" in form else ["CR2" if form == "RAW" else "JPG"]
    files = {
        f"capt{body['exposures']:03}{half}.{kind}": frames[kind].hex() for half, kind in enumerate(kinds)
    }
    body["files"] |= files
    return list(files)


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


class Camera:
    address = None

    @contextmanager
    def _call(self, name):
        with body_at(os.environ["EOS_BODY"]) as body:
            fault = body["faults"].get(name, []).pop(0) if body["faults"].get(name) else None
            if fault is None:
                if name != "init" and (not body["on"] or self.address != body["address"]):
                    raise GPhoto2Error(GP_ERROR_IO_USB_FIND)
                yield body
                return
            if fault == "late":  # the shutter fires, the call fails, and the frame turns up afterwards
                body["late"], fault = [time.time() + 0.9, _shoot(body)], GP_ERROR_IO
        if fault == "hang":
            ctypes.CDLL(None).pause()
        if fault == "crash":
            os.kill(os.getpid(), 9)
        raise GPhoto2Error(fault)

    def init(self):
        assert self.address is None, "a Camera that is initialised twice corrupts the heap"
        with self._call("init") as body:
            if not body["on"]:
                raise GPhoto2Error(GP_ERROR_MODEL_NOT_FOUND)
            self.address, self.model = body["address"], body["model"]
            body["connections"] += 1
            body["locale"] = os.environ.get("LC_ALL")

    def exit(self):
        pass

    def get_abilities(self):
        return SimpleNamespace(model=self.model)

    def get_single_config(self, name):
        with self._call("config") as body:
            hidden = name in ("shutterspeed", "aperture") and body["values"]["autoexposuremode"] == "P"
            if name not in body["values"] or hidden:
                raise GPhoto2Error(GP_ERROR_BAD_PARAMETERS)
            return Widget(body["values"][name], body["choices"].get(name, []))

    def set_single_config(self, name, widget):
        with self._call("config") as body:
            if name not in ON_THE_BODY and widget.value in body["choices"][name]:
                body["values"][name] = widget.value

    def wait_for_event(self, _timeout):
        with self._call("event") as body:
            body["keep_awake"] += 1
            if body["pressed"]:  # somebody fired it by hand
                body["pressed"] = False
                body["events"] += _shoot(body)
            if body["late"] and time.time() > body["late"][0]:
                body["events"], body["late"] = body["events"] + body["late"][1], 0
            if not body["events"]:
                return GP_EVENT_TIMEOUT, None
            name = body["events"].pop(0)
        return (
            (GP_EVENT_FILE_ADDED, SimpleNamespace(folder="/", name=name)) if name else (GP_EVENT_UNKNOWN, "")
        )

    def capture(self, _kind):
        with self._call("capture") as body:
            if body["values"]["focusmode"] != "Manual":
                raise GPhoto2Error(GP_ERROR)
            if body["late"]:
                (_, (first,)), body["late"] = body["late"], [time.time() + 0.9, _shoot(body)]
                return SimpleNamespace(folder="/", name=first)
            # A lagging body hands over an earlier frame, and leaves the new one queued.
            first, *rest = (_shoot(body) if body["lags"] else []) + _shoot(body)
            body["events"] += ["", *rest]
        return SimpleNamespace(folder="/", name=first)

    def file_get(self, _folder, name, _kind):
        with self._call("file_get") as body:
            if name not in body["files"]:
                raise GPhoto2Error(GP_ERROR_FILE_NOT_FOUND)
            data = bytes.fromhex(body["files"][name])
        return SimpleNamespace(get_data_and_size=lambda: memoryview(data))

    def file_delete(self, _folder, name):
        with self._call("file_delete") as body:
            del body["files"][name]
