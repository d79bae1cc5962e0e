"""The part of Aravis 0.8 that a station uses, through ctypes, since its own binding has no wheel."""

import ctypes
import re
import socket
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv4Address
from typing import Any

from fluxglow.sources.camera.faults import CameraError, SetUpError

LIBRARY = "libaravis-0.8.so.0"  # which also gives the functions of GLib that it is linked to
CONTROL_PORT = 3956
SUCCESS = 0  # a buffer's status
CHECK_RANGES = NO_PACKET_SOCKET = 1  # the service may open no packet socket
BUFFERS = 3
RETENTION_US = 1_000_000  # Aravis gives a frame up after 0.1 s of silence, which a busy board can exceed
NANOSECONDS = 10**9


class _GError(ctypes.Structure):
    _fields_ = [("domain", c_uint), ("code", c_int), ("message", c_char_p)]


@cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(LIBRARY)
    except OSError:
        raise SetUpError("Aravis 0.8 is not installed; on Debian: apt-get install libaravis-0.8-0") from None


def call(gives: Any, name: str, *arguments: object) -> Any:
    """Text is passed as UTF-8, and a Python integer as a C one. A pointer is given as one, or as None."""
    function = _library()[name]
    function.restype = gives
    value = function(*(each.encode() if isinstance(each, str) else each for each in arguments))
    if gives is c_char_p:
        return (value or b"").decode(errors="replace")
    return c_void_p(value) if gives is c_void_p and value else value


def _checked(gives: Any, name: str, *arguments: object) -> Any:
    """For a function whose last argument is a place for an error."""
    error = POINTER(_GError)()
    value = call(gives, name, *arguments, byref(error))
    if error:
        message = error.contents.message.decode(errors="replace")
        call(None, "g_error_free", error)
        raise CameraError(f"the camera: {message}")
    return value


@dataclass(frozen=True)
class Block:
    """A frame as it came."""

    id: int
    whole: bool
    time_ns: int = 0  # by the camera's clock
    size_px: tuple[int, int] = (0, 0)
    padding: int = 0  # bytes after each row
    pixel_format: int = 0
    data: bytes = b""


def _open_gige(address: IPv4Address) -> c_void_p:
    """By both addresses, since opening by name broadcasts."""
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as route:
            route.connect((str(address), CONTROL_PORT))  # which sends nothing
            own = route.getsockname()[0]
        ends = [call(c_void_p, "g_inet_address_new_from_string", str(each)) for each in (own, address)]
        device: c_void_p = _checked(c_void_p, "arv_gv_device_new", *ends)
    except SetUpError:
        raise
    except (OSError, CameraError):
        raise CameraError(f"no camera answers at {address}; check its power, cable and address") from None
    if not call(c_int, "arv_gv_device_is_controller", device):
        raise SetUpError(
            f"another program controls the camera at {address}; close it, and wait a few seconds"
        )
    call(None, "arv_gv_device_set_stream_options", device, NO_PACKET_SOCKET)
    return device


def _open_usb(serial: str | None) -> c_void_p:
    call(None, "arv_disable_interface", "GigEVision")
    call(None, "arv_update_device_list")
    found = {
        call(c_char_p, "arv_get_device_serial_nbr", n): n for n in range(call(c_uint, "arv_get_n_devices"))
    }
    if not (wanted := [index for number, index in found.items() if serial in (None, number)]):
        raise CameraError("no such USB3 camera was found; check its cable, or give a GigE camera's address")
    if len(wanted) > 1:
        raise SetUpError(f"there are several USB3 cameras; give one of {', '.join(found)} as serial")
    device: c_void_p = _checked(c_void_p, "arv_open_device", call(c_char_p, "arv_get_device_id", wanted[0]))
    return device


class Device:
    def __init__(self, address: IPv4Address | None, serial: str | None) -> None:
        self._device = _open_gige(address) if address else _open_usb(serial)
        self._is_gige, self._stream = bool(address), None
        call(None, "arv_device_set_range_check_policy", self._device, CHECK_RANGES)

    def close(self) -> None:
        """Or the camera would obey nobody else until its heartbeat had run out."""
        for each in filter(None, (self._stream, self._device)):
            call(None, "g_object_unref", each)

    def _feature(self, name: str) -> c_void_p | None:
        feature: c_void_p | None = call(c_void_p, "arv_device_get_feature", self._device, name)
        return feature

    def names(self) -> dict[str, str]:
        """Those of all its features, by their spelling in lower case."""
        size = c_size_t()
        text = ctypes.string_at(
            call(c_void_p, "arv_device_get_genicam_xml", self._device, byref(size)), size.value
        )
        found = (each.decode() for each in re.findall(rb"""\sName\s*=\s*["'](\w+)""", text))
        return {name.lower(): name for name in found if self._feature(name)}

    def has(self, name: str) -> bool:
        return bool(
            self._feature(name) and _checked(c_int, "arv_device_is_feature_available", self._device, name)
        )

    def is_command(self, name: str) -> bool:
        return bool(call(c_char_p, "g_type_name_from_instance", self._feature(name)) == "ArvGcCommand")

    def read(self, name: str) -> str:
        return str(_checked(c_char_p, "arv_gc_feature_node_get_value_as_string", self._feature(name)))

    def read_integer(self, name: str) -> int:
        """Of an enumeration, the number that its value stands for."""
        return int(_checked(c_int64, "arv_device_get_integer_feature_value", self._device, name))

    def choices(self, name: str) -> list[str]:
        if call(c_char_p, "g_type_name_from_instance", self._feature(name)) != "ArvGcEnumeration":
            return []
        count, function = c_uint(), "arv_device_dup_available_enumeration_feature_values_as_strings"
        names = _checked(POINTER(c_char_p), function, self._device, name, byref(count))
        choices = [each.decode() for each in names[: count.value]]
        call(None, "g_free", names)
        return choices

    def least(self, name: str) -> str:
        is_float = call(c_int, "g_type_check_instance_is_a", self._feature(name), _type("arv_gc_float"))
        kind, low, high = ("float", c_double(), c_double()) if is_float else ("integer", c_int64(), c_int64())
        _checked(None, f"arv_device_get_{kind}_feature_bounds", self._device, name, byref(low), byref(high))
        return str(low.value)

    def write(self, name: str, value: str) -> None:
        _checked(None, "arv_gc_feature_node_set_value_from_string", self._feature(name), value)

    def execute(self, name: str) -> None:
        _checked(None, "arv_device_execute_command", self._device, name)

    def time_ns(self) -> int | None:
        """By the camera's clock, if it can tell. With no tick rate, its frames get this host's time."""
        rate = NANOSECONDS
        if self._is_gige:
            rate = _checked(c_uint64, "arv_gv_device_get_timestamp_tick_frequency", self._device)
        for latch, value in (
            ("TimestampLatch", "TimestampLatchValue"),
            ("GevTimestampControlLatch", "GevTimestampValue"),
        ):
            if rate and self.has(latch) and self.has(value):
                self.execute(latch)
                return self.read_integer(value) * NANOSECONDS // rate
        return None

    def start(self) -> None:
        size = self.read_integer("PayloadSize")
        self._stream = _checked(c_void_p, "arv_device_create_stream", self._device, None, None)
        if self._is_gige:
            options = ("socket-buffer", 0, "socket-buffer-size", 2 * size, "frame-retention", RETENTION_US)
            call(None, "g_object_set", self._stream, *options, None)  # 0 is a fixed size
        for _ in range(BUFFERS):
            empty = call(c_void_p, "arv_buffer_new_allocate", c_size_t(size))
            call(None, "arv_stream_push_buffer", self._stream, empty)
        if self.has("TLParamsLocked"):
            self.write("TLParamsLocked", "1")
        self.execute("AcquisitionStart")

    def next_block(self, wait_s: float) -> Block | None:
        """Aravis also gives those that lack packets."""
        buffer = call(c_void_p, "arv_stream_timeout_pop_buffer", self._stream, c_uint64(round(wait_s * 1e6)))
        if not buffer:
            return None
        try:
            return _block_of(buffer)
        finally:
            call(None, "arv_stream_push_buffer", self._stream, buffer)


def _type(name: str) -> c_size_t:
    return c_size_t(call(c_size_t, f"{name}_get_type"))


def _block_of(buffer: c_void_p) -> Block:
    number, size, padding = call(c_uint64, "arv_buffer_get_frame_id", buffer), c_size_t(), c_int()
    if call(c_int, "arv_buffer_get_status", buffer) != SUCCESS:
        return Block(number, whole=False)
    data = call(c_void_p, "arv_buffer_get_image_data", buffer, byref(size))
    call(None, "arv_buffer_get_image_padding", buffer, byref(padding), byref(c_int()))
    return Block(
        number,
        bool(data),
        call(c_uint64, "arv_buffer_get_timestamp", buffer),
        (
            call(c_int, "arv_buffer_get_image_width", buffer),
            call(c_int, "arv_buffer_get_image_height", buffer),
        ),
        padding.value,
        call(c_uint, "arv_buffer_get_image_pixel_format", buffer),
        ctypes.string_at(data, size.value) if data else b"",
    )
