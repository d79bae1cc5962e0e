"""Taking one frame, and making sure that it is the whole of the frame that was asked for."""

from fluxglow.sources.camera.faults import CameraError, SetUpError
from fluxglow.sources.genicam.aravis import Block, Device
from fluxglow.sources.genicam.config import GenICamConfig
from fluxglow.sources.genicam.features import Features
from fluxglow.sources.genicam.pixels import parse_format

LAST_SHORT_ID = 0xFFFF  # GigE Vision's first version then goes on from 1
QUIET_S = 0.3  # besides the exposure, within which a camera that runs free would send another frame
PATIENCE = 0.3  # of `deadline_s`, for a frame; connecting must wait for one too


class Shutter:
    def __init__(self, device: Device, config: GenICamConfig) -> None:
        """It takes one frame, which shows that frames get through, and where their numbers start."""
        self._device, self.features = device, Features(device, config.settings)
        self.pixel_format = self.features.held["PixelFormat"]
        parse_format(self.pixel_format)
        self._code, exposure_s = device.read_integer("PixelFormat"), self.features.exposure["shutter_s"]
        self._wait_s = exposure_s + PATIENCE * config.deadline_s
        device.start()
        self._last_id = self._fire().id
        if device.next_block(exposure_s + QUIET_S):
            raise SetUpError("the camera sends frames that nobody asked for; does it heed its trigger mode?")

    def require_as_set(self) -> None:
        """A new connection puts right whatever this finds."""
        if change := self.features.change():
            raise CameraError("the camera has changed to {}, from {}".format(*change))
        if self._device.next_block(0):
            raise CameraError("the camera sent a frame that nobody asked for")

    def take(self) -> Block:
        self.require_as_set()
        asked_ns = self._device.time_ns()
        block = self._fire()
        follows = block.id == self._last_id + 1 or (self._last_id, block.id) == (LAST_SHORT_ID, 1)
        if not follows or (asked_ns is not None and block.time_ns < asked_ns) or self._device.next_block(0):
            raise CameraError("the frame is not the one that was asked for, so it may show another part")
        self._last_id = block.id
        return block

    def _fire(self) -> Block:
        self._device.execute("TriggerSoftware")
        if (block := self._device.next_block(self._wait_s)) is None:
            raise CameraError("the camera sent no frame; check the firewall, and GevSCPSPacketSize")
        if not block.whole:
            raise CameraError("part of the frame was lost on the way; check the cable, and net.core.rmem_max")
        size_px = tuple(int(self.features.held[name]) for name in ("Width", "Height"))
        if (block.pixel_format, block.size_px) != (self._code, size_px):
            raise CameraError("the frame has another size or pixel format than was set")
        return block
