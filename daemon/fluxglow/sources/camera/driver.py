"""One open connection to a body through libgphoto2, and what the library's errors and log lines mean."""

import atexit
import ctypes
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gphoto2 as gp

from fluxglow.sources.camera.clock import unslewed
from fluxglow.sources.camera.faults import CameraError, ClaimedError, SetUpError
from fluxglow.sources.camera.labels import same_label

MAX_EVENTS = 1000
UNLISTED = "USB PTP Class Camera"  # the driver's name for a body that is newer than itself
# The EOS driver logs this when the body offers a finished frame, and then downloads it within the same call.
FRAME_OFFERED = "object transfer requested"

NO_PERMISSION = "this user may not open the camera; install the udev rule, and plug the camera in again"
REMEDIES = {
    gp.GP_ERROR_MODEL_NOT_FOUND: "no camera was found; check its power and cable",
    gp.GP_ERROR_IO_USB_CLAIM: "another program holds the camera: a station, or gvfs-gphoto2-volume-monitor",
    gp.GP_ERROR_CAMERA_BUSY: "the camera stays busy; switch it off and on",
    gp.GP_ERROR_IO_USB_FIND: "the camera has left the bus; check its cable, and disable auto power off",
    gp.GP_ERROR_IO: "the USB transfer failed; check the cable",
}
BY_HAND = {
    "autoexposuremode": "turn the mode dial to M, with the cable out, since USB locks a newer body's dial",
    "focusmode": "set the switch on the lens to MF, or choose MF in the camera's menu",
}

_BODYS_ANSWER = re.compile(r"PTP [\w ]+ \(0x\w+\)$")
_LogFunction = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p)


def _hear_drivers(listener: Callable[[int, str, str], None]) -> object:
    """The wheel holds libgphoto2 twice. Its drivers are silent unless their own copy has a listener too."""
    path = Path(os.environ.get("CAMLIBS", "/"), "ptp2.so")
    if not path.exists():  # built against the system's library, of which there is one
        return None
    library = ctypes.CDLL(str(path))
    hook = _LogFunction(
        lambda level, domain, line, _: listener(level, os.fsdecode(domain), os.fsdecode(line))
    )
    atexit.register(library.gp_log_remove_func, library.gp_log_add_func(gp.GP_LOG_DEBUG, hook, None))
    return hook


class DriverLog:
    """Most failures have the code for `Unspecified error`. Their reason goes to the log alone."""

    def __init__(self) -> None:
        self._errors: deque[str] = deque(maxlen=20)
        self._reason = ""
        self._on_offer: Callable[[], None] | None = None
        # Each lasts only as long as it is held.
        self._hooks = gp.gp_log_add_func(gp.GP_LOG_DEBUG, self._hear), _hear_drivers(self._hear)

    def _hear(self, level: int, domain: str, line: str, *_: object) -> None:
        if level == gp.GP_LOG_ERROR:
            self._errors.append(line)
            self._reason = line if domain == "gp_context_error" else self._reason
        elif self._on_offer and line.startswith(FRAME_OFFERED):
            self._on_offer()

    def clear(self) -> None:
        self._errors.clear()
        self._reason = ""

    @contextmanager
    def telling(self, on_offer: Callable[[], None]) -> Iterator[None]:
        self._on_offer = on_offer
        try:
            yield
        finally:
            self._on_offer = None

    def explain(self, error: Any, *, opening: bool = False) -> CameraError:
        if any("Access denied" in line for line in self._errors):
            return SetUpError(f"{NO_PERMISSION} (gphoto2 error {error.code})")
        answers = [found[0] for line in self._errors if (found := _BODYS_ANSWER.search(line))]
        remedy = REMEDIES.get(error.code, self._reason.strip() or (answers[-1] if answers else error.string))
        if opening and error.code == gp.GP_ERROR_IO:
            remedy = "the camera could not be opened; check the udev rule's permission, and the cable"
        kind = ClaimedError if error.code == gp.GP_ERROR_IO_USB_CLAIM else CameraError
        return kind(f"{remedy} (gphoto2 error {error.code})")


def detect() -> list[tuple[str, str]]:
    """The driver's name for each device on the bus, and its port."""
    found = gp.Camera.autodetect()
    return [found[at] for at in range(len(found))]


class CameraConnection:
    def __init__(self, port: str) -> None:
        # Always a new object. Initialising one twice can corrupt the heap.
        self.camera: Any = gp.Camera()
        ports = gp.PortInfoList()
        ports.load()
        self.camera.set_port_info(ports[ports.lookup_path(port)])
        opened_at = unslewed()
        self.camera.init()
        # An EOS tells its time when it is opened, and the driver repeats that answer ever after.
        shown = self.read("datetime")
        self.clock = (int(shown), opened_at, unslewed()) if shown.isdecimal() else None
        self.port = port
        self.names = [self.camera.get_abilities().model, self.read("cameramodel")]
        self.model = self.names[1] if self.names[0] == UNLISTED else self.names[0]
        # An EOS has both, and the first is the one on its label.
        self.serial = self.read("eosserialnumber") or self.read("serialnumber")

    def close(self) -> None:
        with suppress(gp.GPhoto2Error):
            self.camera.exit()
        self.camera = None  # the virtual camera forgets its files only when the object is freed

    def _widget(self, name: str) -> Any:
        try:
            return self.camera.get_single_config(name)  # `get_config` leaks
        except gp.GPhoto2Error as error:
            if error.code in (gp.GP_ERROR_BAD_PARAMETERS, gp.GP_ERROR_NOT_SUPPORTED):
                return None
            raise

    def read(self, name: str) -> str:
        """Empty if the body has no such setting."""
        widget = self._widget(name)
        return "" if widget is None else str(widget.get_value())

    def choices(self, name: str) -> list[str]:
        widget = self._widget(name)
        listed = widget is not None and widget.get_type() in (gp.GP_WIDGET_RADIO, gp.GP_WIDGET_MENU)
        return list(widget.get_choices()) if listed else []

    def ensure(self, name: str, label: str) -> None:
        widget = self._widget(name)
        if widget is None:
            raise SetUpError(f"the camera has no setting {name}; check the name, and that the dial is on M")
        if same_label(widget.get_value(), label):
            return
        # A label that is not on offer is accepted by the library, and changes nothing.
        if choices := self.choices(name):
            offered = [choice for choice in choices if same_label(choice, label)]
            if not offered:
                known = ", ".join(each for each in choices if not each.startswith("Unknown value"))
                hint = f"choose from {known}" + "; is the mode dial on M?" * (len(choices) == 1)
                raise SetUpError(f"the camera's {name} cannot be {label}; {BY_HAND.get(name, hint)}")
            label = offered[0]
        with suppress(gp.GPhoto2Error, TypeError):  # reading it back tells of a refusal
            widget.set_value(label)
            self.camera.set_single_config(name, widget)
        if not same_label(actual := self.read(name), label):
            remedy = BY_HAND.get(name, "set it on the camera")
            raise SetUpError(f"the camera's {name} reads back as {actual}, not {label}; {remedy}")

    def new_files(self) -> list[Any]:
        files: list[Any] = []
        for _ in range(MAX_EVENTS):
            kind, path = self.camera.wait_for_event(1)
            if kind == gp.GP_EVENT_TIMEOUT:
                return files
            if kind == gp.GP_EVENT_FILE_ADDED:
                files.append(path)
        raise CameraError("the camera does not stop sending events; switch it off and on")

    def fetch(self, path: Any) -> bytes:
        # The data is a view that does not keep `file` alive, so copy it while `file` is held.
        file = self.camera.file_get(path.folder, path.name, gp.GP_FILE_TYPE_NORMAL)
        return bytes(file.get_data_and_size())

    def delete(self, path: Any) -> None:
        with suppress(gp.GPhoto2Error):  # a frame in RAM is gone once it has been fetched
            self.camera.file_delete(path.folder, path.name)
