"""A Canon EOS, as the station's own process sees it."""

import os
from collections.abc import Callable
from pathlib import Path

from fluxglow.domain.cause import Cause
from fluxglow.imaging.exposure import departures, is_automatic, read_exif, read_time, spell
from fluxglow.sources.camera.clock import BodyClock, Reading, unslewed
from fluxglow.sources.camera.config import CameraConfig
from fluxglow.sources.camera.faults import CameraError
from fluxglow.sources.camera.labels import battery_is_low, exposure_of, same_label
from fluxglow.sources.camera.process import START_S, CameraProcess, gphoto_process
from fluxglow.sources.camera.recovery import (
    POWER_CYCLE_DEADLINE_S,
    PartGoneError,
    Photograph,
    RecoveringCamera,
)
from fluxglow.sources.causes import WRONG_EXPOSURE

CLOCK_LIFE_S = 7200  # with no frame to follow its drift by, the body's clock may be 0.7 s out by then


class Camera(RecoveringCamera):
    def __init__(
        self, config: CameraConfig, home: Path, prefer_raw: Callable[[], bool] = lambda: False
    ) -> None:
        if "VCAMERADIR" in os.environ and not config.virtual_dir:
            raise CameraError(
                "VCAMERADIR is set, which swaps the camera for a virtual one; "
                "unset it, or for a trial set virtual_dir under [source]"
            )
        super().__init__(config)
        self._config, self._home, self._prefer_raw = config, home, prefer_raw
        # Started at once, so that it is up by the time that the station has loaded its model.
        self._process: CameraProcess | None = gphoto_process(config, home)
        self._connected = False
        self._checks_clock = config.check_clock and not config.virtual_dir
        self._clock: BodyClock | None = None
        self._exposed_between = 0.0, 0.0
        self._shot_failed = False
        self._quiet_s = config.late_frame_s
        self._asked = exposure_of(config.wanted)
        self._exposing_s = 2 * self._asked.get("shutter_s", 0)  # with noise reduction's dark frame

    @property
    def longest_call_s(self) -> float:
        one_call_s = max(self._config.deadline_s, START_S) + self._config.late_frame_s + self._exposing_s
        return 10 * one_call_s + POWER_CYCLE_DEADLINE_S

    @property
    def battery_low(self) -> bool:
        return battery_is_low(self.state.get("battery", ""))

    def poll(self) -> None:
        if self._clock and unslewed() > self._clock.as_of + CLOCK_LIFE_S:
            self.close()  # only a new connection reads the clock
        super().poll()

    def download(self) -> Photograph:
        try:
            if not (self._process and self._connected):
                raise CameraError("no frame was exposed")
            call = "download raw" if self._prefer_raw() else "download jpeg"
            answer, data = self._process.call(call, 2 * self._quiet_s)
            if self._checks_clock:
                self._require_fresh(data)
        except CameraError:
            self._shot_failed = True  # more frames may be on their way
            self.close()
            raise
        if doubt := self._wrong_exposure(data):
            self.close()  # a new connection reads the settings afresh
        return Photograph(answer["name"], data, doubt)

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process, self._connected, self._clock = None, False, None

    def _wrong_exposure(self, frame: bytes) -> Cause | None:
        """Reading a setting back reads the driver's note of it. Only the frame tells what the body did."""
        if same_label(self._config.wanted.get("autoexposuremode"), "Manual") and is_automatic(frame):
            return WRONG_EXPOSURE(taken="an automatic exposure", meant="manual one")
        taken = read_exif(frame)
        for setting, value in self._asked.items():
            if departure := next(departures(taken, {setting: (value, value)}), None):
                return WRONG_EXPOSURE(**departure)
            if setting not in taken and not self._config.virtual_dir:
                return WRONG_EXPOSURE(taken="a setting that it does not record", meant=spell(setting, value))
        return None

    def _require_fresh(self, frame: bytes) -> None:
        """Silence after a frame is no proof, since the true one may be later still."""
        if (stamp := read_time(frame)) is None:
            raise CameraError("the frame has no time in its EXIF, so it may show an earlier part")
        reading = Reading(stamp, *self._exposed_between)
        self._clock = self._clock or BodyClock(reading)
        if error_s := self._clock.error_s(reading):
            raise CameraError(
                f"by the camera's clock the frame is from {abs(error_s):.0f} s "
                f"{'before' if error_s < 0 else 'after'} this shot, so it may show another part"
            )

    def _attempt(self, call: str, part_there: Callable[[], bool]) -> None:
        self._process = self._process or gphoto_process(self._config, self._home)
        if not self._connected:
            answer = self._process.call("connect")[0]
            self.state, self._connected = answer["state"], True
            if answer["clock"] and self._checks_clock:
                self._clock = BodyClock(Reading(*answer["clock"]))
        if self._shot_failed:
            self._process.call("settle", self._quiet_s)
            self._shot_failed = False
        if not part_there():
            raise PartGoneError
        self._shot_failed = call == "expose"
        answer = self._process.call(call, self._exposing_s)[0]
        self.state |= answer["state"]
        self._quiet_s = answer["quiet_s"]
        self._exposed_between = answer.get("exposed_between", self._exposed_between)
        self._shot_failed = False
