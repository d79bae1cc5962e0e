"""An industrial camera, as the station's own process sees it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fluxglow.imaging.handed import HandedFrame, PixelPlace
from fluxglow.sources.camera.faults import CameraError
from fluxglow.sources.camera.process import START_S, CameraProcess
from fluxglow.sources.camera.recovery import (
    POWER_CYCLE_DEADLINE_S,
    PartGoneError,
    Photograph,
    RecoveringCamera,
)
from fluxglow.sources.causes import WRONG_EXPOSURE
from fluxglow.sources.genicam.config import EXPOSURE, GenICamConfig

FILE_NAME = "frame.tif"


def aravis_process(config: GenICamConfig) -> CameraProcess:
    return CameraProcess("fluxglow.sources.genicam.child", config)


class GenICamera(RecoveringCamera):
    def __init__(self, config: GenICamConfig, _home: Path, _prefer_raw: Callable[[], bool] = bool) -> None:
        super().__init__(config)
        self._config, self._exposure_s = config, 0.0
        self._process: CameraProcess | None = None
        for name, value in config.settings.items():
            if name.lower() in map(str.lower, EXPOSURE):
                with suppress(ValueError):  # connecting tells of a value that is no number
                    self._exposure_s = min(max(0, float(value) / 1e6), 3600)

    @property
    def longest_call_s(self) -> float:
        return 6 * (max(self._config.deadline_s, START_S) + 2 * self._exposure_s) + POWER_CYCLE_DEADLINE_S

    def download(self) -> Photograph:
        try:
            if self._process is None:
                raise CameraError("no frame was exposed")
            answer, data = self._process.call("download")
        except CameraError:
            self.close()
            raise
        doubt = None
        if change := answer["change"]:
            doubt = WRONG_EXPOSURE(taken=change[0], meant=change[1])
            self.close()
        return Photograph(FILE_NAME, HandedFrame.of(data, PixelPlace(**answer["place"])), doubt)

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process = None

    def _attempt(self, call: str, part_there: Callable[[], bool]) -> None:
        if self._process is None:
            self._process = aravis_process(self._config)
            self.state = self._process.call("connect", 2 * self._exposure_s)[0]["state"]
        if not part_there():
            raise PartGoneError
        self._process.call(call, self._exposure_s)
