"""Aravis's fake GigE Vision camera, showing our own pictures.

It binds the broadcast address on a fixed port, so it runs only in a network namespace of its own.
"""

import ctypes
import fcntl
import os
import socket
import time
from ctypes import byref, c_char_p, c_double, c_int, c_size_t, c_uint, c_uint64, c_void_p

import cv2
import numpy as np

from fluxglow.sources.genicam.aravis import call

IN_NAMESPACE = "FLUXGLOW_NAMESPACE" in os.environ
REGISTERS = {"ExposureTime": 0x120, "GainAuto": 0x114, "Gain": 0x110, "TriggerMode": 0x300, "latched": 0x1E0}
# What most real cameras have, and this one lacks. Its own clock is this host's.
MORE_FEATURES = """
<Command Name="TimestampLatch"><pValue>Latch</pValue><CommandValue>1</CommandValue></Command>
<Integer Name="Latch"><Value>0</Value></Integer>
<IntReg Name="TimestampLatchValue"><Address>0x1e0</Address><Length>8</Length><AccessMode>RO</AccessMode>
<pPort>Device</pPort><Cachable>NoCache</Cachable><Sign>Unsigned</Sign><Endianess>BigEndian</Endianess></IntReg>
"""
MORE_FORMATS = {"Mono12": 0x01100005, "Mono12p": 0x010C0047}
SIOCGIFFLAGS = 0x8913
FILL = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_uint, c_uint, c_uint)


def _description():
    plain, size = call(c_void_p, "arv_fake_camera_new", "0"), c_size_t()
    text = call(c_char_p, "arv_fake_camera_get_genicam_xml", plain, byref(size))[: size.value]
    entries = "".join(
        f'<EnumEntry Name="{n}"><Value>{v}</Value></EnumEntry>' for n, v in MORE_FORMATS.items()
    )
    first = '<EnumEntry Name="Mono8"'
    return text.replace(first, entries + first).replace("<Port ", MORE_FEATURES + "<Port ", 1)


class GigE:
    """`meddle` is called with each frame's buffer, just before it is sent."""

    def __init__(self, folder):
        assert IN_NAMESPACE and [name for _, name in socket.if_nameindex() if _is_up(name)] == ["lo"]
        (folder / "camera.xml").write_text(_description())
        self._server = call(
            c_void_p, "arv_gv_fake_camera_new_full", "127.0.0.1", "GV01", str(folder / "camera.xml")
        )
        assert call(c_int, "arv_gv_fake_camera_is_running", self._server)
        self._camera = call(c_void_p, "arv_gv_fake_camera_get_fake_camera", self._server)
        self.pixels, self.frames, self.meddle = np.zeros((8, 8), np.uint8), 0, lambda _buffer: None
        self._fill = FILL(self._draw)
        call(None, "arv_fake_camera_set_fill_pattern", self._camera, self._fill, None)
        self.latch()

    def show(self, image):
        """Gives the `[source]` table that suits it."""
        self.pixels = image if isinstance(image, np.ndarray) else cv2.imread(str(image), cv2.IMREAD_UNCHANGED)
        height, width = self.pixels.shape[:2]
        kind = "RGB8" if self.pixels.ndim == 3 else f"Mono{8 * self.pixels.itemsize}"
        settings = {"PixelFormat": kind, "Width": width, "Height": height, "ExposureTime": 20000}
        return {"kind": "genicam", "address": "127.0.0.1", "settings": settings}

    def _draw(self, buffer, *_):
        size, buffer = call(c_size_t, "arv_fake_camera_get_payload", self._camera), c_void_p(buffer)
        data = call(c_void_p, "arv_buffer_get_data", buffer, None)
        ctypes.memmove(data, self.pixels.tobytes(), min(size, self.pixels.nbytes))
        self.frames += 1
        self.meddle(buffer)

    def latch(self):
        now = time.time_ns().to_bytes(8, "big")
        call(c_int, "arv_fake_camera_write_memory", self._camera, REGISTERS["latched"], 8, now)

    def backdate(self, buffer):
        call(None, "arv_buffer_set_timestamp", buffer, c_uint64(time.time_ns() - 3600 * 10**9))

    def skip_an_id(self, buffer):
        call(
            None,
            "arv_buffer_set_frame_id",
            buffer,
            c_uint64(call(c_uint64, "arv_buffer_get_frame_id", buffer) + 1),
        )

    def lose(self, share):
        call(None, "g_object_set", self._server, "gvsp-lost-ratio", c_double(share), None)

    def __getitem__(self, name):
        call(c_int, "arv_fake_camera_read_register", self._camera, REGISTERS[name], byref(value := c_uint()))
        return value.value

    def __setitem__(self, name, value):
        call(c_int, "arv_fake_camera_write_register", self._camera, REGISTERS[name], value)

    def close(self):
        if self._server:
            call(None, "g_object_unref", self._server)
        self._server = None


def _is_up(name):
    with socket.socket() as probe:
        return bool(fcntl.ioctl(probe, SIOCGIFFLAGS, name.encode().ljust(40, b"\0"))[16] & 1)
