"""The only code that calls libgphoto2. It runs in the camera's own process, on one thread."""

import time
from contextlib import suppress
from fractions import Fraction
from pathlib import PurePath
from typing import Any

import gphoto2 as gp

from fluxglow.progress import say
from fluxglow.sources.camera.config import CameraConfig
from fluxglow.sources.camera.faults import CameraError

BUSY_PAUSES_S = (0.1, 0.3, 0.6)
PAIR_WAIT_S = 3
SETTLE_S = 1
MAX_EVENTS = 1000
VIRTUAL_SHOTS = 25

# libgphoto2 2.5.32 renamed the image formats. Either spelling finds the one that is on offer.
OLD_NAMES = {
    "large fine jpeg": "l",
    "large normal jpeg": "cl",
    "medium fine jpeg": "m",
    "medium normal jpeg": "cm",
    "small fine jpeg": "s1",
    "small normal jpeg": "cs1",
    "smaller jpeg": "s2",
    "tiny jpeg": "s3",
}
BY_HAND = {
    "autoexposuremode": "turn the mode dial to M",
    "focusmode": "set the switch on the lens to MF",
}
REMEDIES = {
    gp.GP_ERROR_MODEL_NOT_FOUND: "no camera was found; check its power and cable, and the udev rule",
    gp.GP_ERROR_IO_USB_CLAIM: "another program holds the camera; stop gvfs-gphoto2-volume-monitor",
    gp.GP_ERROR_CAMERA_BUSY: "the camera stays busy; switch it off and on",
    gp.GP_ERROR_IO_USB_FIND: "the camera has left the bus; check its cable, and disable auto power off",
    gp.GP_ERROR_IO: "the USB transfer failed; check the cable",
}


def explain(error: Any) -> str:
    return f"{REMEDIES.get(error.code, error.string)} (gphoto2 error {error.code})"


def _plain(label: object) -> str:
    parts = (part.strip() for part in str(label).lower().removeprefix("f/").split("+"))
    return "+".join(OLD_NAMES.get(part, part) for part in parts)


def _is_jpeg(name: str) -> bool:
    return PurePath(name).suffix.lower() in (".jpg", ".jpeg")


class Body:
    def __init__(self, config: CameraConfig) -> None:
        self._config = config
        self._camera: Any = None
        self._taken: list[Any] = []
        self._shots, self._scene = 0, self._virtual_scene()

    def connect(self) -> dict[str, str]:
        self.close()
        self._shots, self._scene = 0, self._virtual_scene()
        # Always a new object, which detects the USB address anew. Reusing one can corrupt the heap.
        self._camera = gp.Camera()
        self._camera.init()
        model, serial = self._camera.get_abilities().model, self._read("eosserialnumber")
        serial = serial or self._read("serialnumber")  # the first is the one on an EOS's label
        if not self._config.virtual_dir and model.lower() != self._config.model.lower():
            raise CameraError(
                f"the camera is a {model}, not the {self._config.model} that source.model names"
            )
        if self._config.serial not in (None, serial):
            raise CameraError(f"the camera's serial number is {serial}, not {self._config.serial}")
        return {"model": model, "serial": serial, **self.poll()}

    def close(self) -> None:
        if self._camera is not None:
            with suppress(gp.GPhoto2Error):
                self._camera.exit()
        self._camera = None

    def poll(self) -> dict[str, str]:
        """Keeps the body awake, throws away frames that nobody asked for, and puts the settings right."""
        if strays := self._new_files():
            say(f"camera: threw away {', '.join(file.name for file in strays)}, which nobody asked for")
            self._delete(strays)
        for name, label in self._config.wanted.items():
            self._ensure(name, label)
        return {"battery": self._read("batterylevel")}

    def settle(self) -> dict[str, str]:
        """Outwait a frame that a failed shot may still deliver, lest it be taken for the next one."""
        exposure_s = 0.0
        with suppress(ValueError):
            exposure_s = float(Fraction(self._read("shutterspeed").removesuffix("s")))
        time.sleep(exposure_s + SETTLE_S)
        return self.poll()

    def expose(self) -> dict[str, str]:
        self._refresh_virtual()
        for pause in (*BUSY_PAUSES_S, None):
            state = self.poll()
            try:
                self._taken = [self._camera.capture(gp.GP_CAPTURE_IMAGE)]
                break
            except gp.GPhoto2Error as error:
                if error.code != gp.GP_ERROR_CAMERA_BUSY or pause is None:
                    raise
                time.sleep(pause)
        return state

    def download(self, *, prefer_raw: bool) -> tuple[str, bytes]:
        """The frame just exposed: of a RAW+JPEG pair, the half that the model was trained on."""
        files, self._taken = self._taken + self._new_files(), []
        if paired := "+" in self._read("imageformat"):
            deadline = time.monotonic() + PAIR_WAIT_S
            while len(files) < 2 and time.monotonic() < deadline:
                time.sleep(0.02)  # `wait_for_event` may return at once, whatever its timeout
                files += self._new_files()
        try:
            # In the camera's RAM the two halves of a pair may have different names, so go by their types.
            if len(files) > (len({_is_jpeg(file.name) for file in files}) if paired else 1):
                raise CameraError("the camera gave more than one frame, so this one may show an earlier part")
            chosen = min(files, key=lambda file: _is_jpeg(file.name) == prefer_raw)
            try:
                return chosen.name, self._fetch(chosen)
            except gp.GPhoto2Error:
                return chosen.name, self._fetch(chosen)  # the frame cannot be taken again, so try twice
        finally:
            self._delete(files)

    def _refresh_virtual(self) -> None:
        """The virtual camera notes its file's length on connecting, and is full after 26 shots."""
        if self._config.virtual_dir:
            if self._shots >= VIRTUAL_SHOTS or self._scene != self._virtual_scene():
                self.connect()
            self._shots += 1

    def _virtual_scene(self) -> dict[str, int]:
        files = self._config.virtual_dir.glob("[!.]*") if self._config.virtual_dir else ()
        return {file.name: file.stat().st_size for file in files}

    def _fetch(self, path: Any) -> bytes:
        # The data is a view that does not keep `file` alive, so copy it while `file` is held.
        file = self._camera.file_get(path.folder, path.name, gp.GP_FILE_TYPE_NORMAL)
        return bytes(file.get_data_and_size())

    def _delete(self, files: list[Any]) -> None:
        # Deleting frees nothing in the virtual camera, and takes it 0.3 s.
        for file in () if self._config.virtual_dir else files:
            with suppress(gp.GPhoto2Error):  # a frame in RAM is gone once it has been fetched
                self._camera.file_delete(file.folder, file.name)

    def _new_files(self) -> list[Any]:
        files: list[Any] = []
        for _ in range(MAX_EVENTS):
            kind, path = self._camera.wait_for_event(1)
            if kind == gp.GP_EVENT_TIMEOUT:
                return files
            if kind == gp.GP_EVENT_FILE_ADDED:
                files.append(path)
        raise CameraError("the camera does not stop sending events; switch it off and on")

    def _widget(self, name: str) -> Any:
        try:
            return self._camera.get_single_config(name)  # `get_config` leaks
        except gp.GPhoto2Error as error:
            if error.code in (gp.GP_ERROR_BAD_PARAMETERS, gp.GP_ERROR_NOT_SUPPORTED):
                return None
            raise

    def _read(self, name: str) -> str:
        widget = self._widget(name)
        return "" if widget is None else str(widget.get_value())

    def _ensure(self, name: str, label: str) -> None:
        widget = self._widget(name)
        if widget is None:
            raise CameraError(
                f"the camera has no setting {name}; check the name, and that the mode dial is on M"
            )
        if _plain(widget.get_value()) == _plain(label):
            return
        remedy = BY_HAND.get(name, "set it on the camera")
        if widget.get_type() in (gp.GP_WIDGET_RADIO, gp.GP_WIDGET_MENU):
            # A label that is not on offer is accepted by the library, and changes nothing.
            choices = list(widget.get_choices())
            offered = [choice for choice in choices if _plain(choice) == _plain(label)]
            if not offered:
                hint = BY_HAND.get(name, f"choose from {', '.join(choices)}")
                raise CameraError(f"the camera's {name} cannot be {label}; {hint}")
            label = offered[0]
        with suppress(gp.GPhoto2Error, TypeError):  # the read-back below tells of a refusal
            widget.set_value(label)
            self._camera.set_single_config(name, widget)
        if _plain(actual := self._read(name)) != _plain(label):
            raise CameraError(f"the camera's {name} reads back as {actual}, not {label}; {remedy}")
