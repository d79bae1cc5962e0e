"""The Modbus register map. Every value is a level or an id; nothing toggles."""

import struct
from enum import IntEnum

PART_REGISTERS = 32  # two bytes each


class FromPlc(IntEnum):
    TRIGGER = 0
    TRIGGER_ID = 1
    VIEW = 2
    RECIPE = 3
    RESULT_ACK = 4
    RESULT_ACK_ID = 5
    PART = 10


class ToPlc(IntEnum):
    READY = 100
    FAULT = 101
    HEARTBEAT = 102
    TRIGGER_ACK = 103
    TRIGGER_REFUSED = 104
    TRIGGER_ID = 105
    EXPOSURE_COMPLETE = 106
    RESULT_VALID = 107
    RESULT_ID = 108
    VERDICT = 109
    SEQUENCE_HIGH = 110
    SEQUENCE_LOW = 111
    PART = 112


FROM_PLC_COUNT = FromPlc.PART + PART_REGISTERS
TO_PLC_COUNT = ToPlc.PART + PART_REGISTERS - ToPlc.READY

# As in OPC UA for Machinery. 0 is undefined, so a register that was never written is no pass.
VERDICTS = {"pass": 1, "fail": 2, "review": 3}


class Fault(IntEnum):
    NONE = 0
    STORAGE = 1
    CAMERA = 2
    STOPPING = 3
    RESULTS_WAITING = 4
    SYSTEM_CHECK = 5  # the station stays ready, for the panel, but nothing passes

    @property
    def takes_parts(self) -> bool:
        return self in (Fault.NONE, Fault.SYSTEM_CHECK)


class Refusal(IntEnum):
    NONE = 0
    BAD_PART_ID = 1
    BAD_TRIGGER_ID = 2
    BAD_RECIPE = 3
    BAD_VIEW = 4
    NOT_READY = 5


def to_registers(part: str) -> list[int]:
    return list(struct.unpack(f">{PART_REGISTERS}H", part.encode().ljust(2 * PART_REGISTERS, b"\0")[:64]))


def from_registers(registers: list[int]) -> str:
    """UTF-8, high byte first, up to the first zero byte. Gives "" for anything but printable text."""
    try:
        part = struct.pack(f">{len(registers)}H", *registers).partition(b"\0")[0].decode().strip()
    except UnicodeDecodeError:
        return ""
    return part if part.isprintable() else ""
