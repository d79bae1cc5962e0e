"""Taking one frame, and listening for any other. Runs in the camera's own process."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import gphoto2 as gp

from fluxglow.runtime.progress import say
from fluxglow.sources.camera.clock import unslewed
from fluxglow.sources.camera.config import CameraConfig
from fluxglow.sources.camera.driver import CameraConnection, DriverLog
from fluxglow.sources.camera.faults import CameraError, SetUpError
from fluxglow.sources.camera.finding import open_own
from fluxglow.sources.camera.labels import exposure_of

BUSY_PAUSES_S = (0.1, 0.3, 0.6)
PAIR_WAIT_S = 3
EVENT_PAUSE_S = 0.02  # `wait_for_event` may return at once, whatever its timeout
VIRTUAL_SHOTS = 25

# Settings under which one scene gives different pictures, and what each becomes unless it is configured.
UNSTEADY: dict[str, tuple[Callable[[str], bool], str]] = {
    "aeb": (lambda now: now not in ("", "off"), "off"),
    "picturestyle": (lambda now: now in ("Auto", "Unknown value 0087"), "Standard"),
}

# These make up for a fading lamp, even with the dial on M. No value can be chosen for the user, since the
# model was trained at one.
AUTOMATIC = {"iso": "ISO", "whitebalance": "white balance"}

Answer = dict[str, Any]


def _is_jpeg(file: Any) -> bool:
    return PurePath(file.name).suffix.lower() in (".jpg", ".jpeg")


class Body:
    def __init__(self, config: CameraConfig, log: DriverLog) -> None:
        self._config, self._log = config, log
        self._connection = open_own(config, log)
        self._taken: list[Any] = []
        self._broken_off: Exception | None = None  # a shot's failure after its part was released
        # Several, since a shot that returns an earlier frame is itself too quick to judge by.
        self._shot_times_s: deque[float] = deque(maxlen=3)

    def identity(self) -> Answer:
        body = self._connection
        return {"state": {"model": body.model, "serial": body.serial, **self._poll()}, "clock": body.clock}

    def close(self) -> None:
        self._connection.close()

    def report(self) -> Answer:
        return {"state": self._poll(), "quiet_s": self._quiet_s()}

    def settle(self) -> Answer:
        """Outwait a frame that a failed shot may still deliver, lest it be taken for the next one."""
        time.sleep(self._quiet_s())
        return self.report()

    def expose(self, closed: Callable[[Answer], None]) -> None:
        """Calls `closed` once the shutter is known to have closed, or else raises.

        That is when the body offers the frame, which is before the driver has downloaded it.
        """
        told = False

        def tell() -> None:
            nonlocal told
            if not told:
                told, now = True, unslewed()
                self._shot_times_s.append(now - fired_at)
                closed(answer | {"exposed_between": (fired_at, now)})

        for pause in (*BUSY_PAUSES_S, None):
            answer, fired_at = self.report(), unslewed()
            try:
                with self._log.telling(tell):
                    self._taken = [self._connection.camera.capture(gp.GP_CAPTURE_IMAGE)]
                return tell()
            except gp.GPhoto2Error as error:
                if told:
                    self._broken_off = error
                    return None
                if error.code != gp.GP_ERROR_CAMERA_BUSY or pause is None:
                    raise
                time.sleep(pause)
        return None

    def download(self, *, prefer_raw: bool) -> tuple[str, bytes]:
        """The frame just exposed: of a RAW+JPEG pair, the half that the model was trained on."""
        files, self._taken = self._taken, []
        if self._broken_off:
            raise self._broken_off
        try:
            # A frame in the body's RAM lives only in the driver's cache, which a later event may empty.
            early = {file.name: self._try_fetch(file) for file in files if _is_jpeg(file) != prefer_raw}
            self._await_silence(files)
            chosen = min(files, key=lambda file: _is_jpeg(file) == prefer_raw)
            data = early[chosen.name] if chosen.name in early else self._try_fetch(chosen)
            return chosen.name, data or self._connection.fetch(
                chosen
            )  # a second try, for want of a second shot
        finally:
            self._delete(files)

    def _try_fetch(self, file: Any) -> bytes | None:
        with suppress(gp.GPhoto2Error):
            return self._connection.fetch(file)
        return None

    def _poll(self) -> dict[str, str]:
        """Keeps the body awake, throws away frames that nobody asked for, and puts the settings right."""
        body, wanted = self._connection, self._config.wanted
        if strays := body.new_files():
            say(f"camera: threw away {', '.join(file.name for file in strays)}, which nobody asked for")
            self._delete(strays)
        for name, label in wanted.items():
            body.ensure(name, label)
        for name, (is_unsteady, steady) in UNSTEADY.items():
            if name not in wanted and is_unsteady(body.read(name)):
                body.ensure(name, steady)
        for name, words in AUTOMATIC.items():
            # A RAW file is developed with a fixed balance.
            matters = name == "iso" or body.read("imageformat") != "RAW"
            if matters and body.read(name).lower().startswith(("auto", "awb")):
                raise SetUpError(
                    f"the camera's {words} is automatic, which would hide a fading lamp; "
                    f"give {name} a fixed value under [source.settings], or with --set"
                )
        return {"battery": body.read("batterylevel")}

    def _quiet_s(self) -> float:
        """How long a frame that is on its way may take to be announced."""
        exposure_s = exposure_of({"shutterspeed": self._connection.read("shutterspeed")}).get("shutter_s", 0)
        # Twice the exposure, since noise reduction takes a dark frame after it.
        return max([self._config.late_frame_s + 2 * exposure_s, *self._shot_times_s])

    def _await_silence(self, files: list[Any]) -> None:
        """The driver hands over the first frame that the body announces, whichever shot it came from.

        If that was an earlier one, the true frame follows.
        """
        expected = 2 if "+" in self._connection.read("imageformat") else 1
        quiet_s, heard_at = self._quiet_s(), time.monotonic()
        while True:
            asked_at = time.monotonic()
            if news := self._connection.new_files():
                files += news
                asked_at = heard_at = time.monotonic()
            # In the camera's RAM the two halves of a pair may have different names, so go by their types.
            if len(files) > min(expected, len({_is_jpeg(file) for file in files})):
                raise CameraError("the camera gave more than one frame, so this one may show an earlier part")
            if len(files) == expected and asked_at - heard_at >= quiet_s:
                return
            # The missing half could come during the next shot, and release that part too early.
            if asked_at - heard_at >= max(quiet_s, PAIR_WAIT_S):
                raise CameraError("the camera gave only half of a RAW+JPEG pair; choose one imageformat")
            time.sleep(EVENT_PAUSE_S)

    def _delete(self, files: list[Any]) -> None:
        for file in files:
            self._connection.delete(file)


class VirtualBody(Body):
    """libgphoto2's virtual camera. It notes its file's length on connecting, and is full after 26 shots."""

    def __init__(self, config: CameraConfig, log: DriverLog, folder: Path) -> None:
        super().__init__(config, log)
        self._folder = folder
        self._shots, self._scene = 0, self._scene_now()

    def expose(self, closed: Callable[[Answer], None]) -> None:
        if self._shots >= VIRTUAL_SHOTS or self._scene != self._scene_now():
            self._shots, self._scene = 0, self._scene_now()
            self.close()
            self._connection = CameraConnection(self._connection.port)
        self._shots += 1
        super().expose(closed)

    def _scene_now(self) -> dict[str, int]:
        return {file.name: file.stat().st_size for file in self._folder.glob("[!.]*")}

    def _quiet_s(self) -> float:
        return 0

    def _delete(self, files: list[Any]) -> None:
        """Deleting frees nothing here, and takes 0.3 s."""
