"""The Modbus register map. Every value is a level or an id; nothing toggles."""

from enum import IntEnum

from fluxglow.connectors.handshake import DISPOSITIONS, VERDICTS, Refusal
from fluxglow.connectors.modbus.part_ids import PART_REGISTERS

# With the values that the registers take, this is all that a PLC's program needs.
__all__ = ["DISPOSITIONS", "VERDICTS", "FromPlc", "PartAnswer", "Refusal", "ToPlc"]


class FromPlc(IntEnum):
    TRIGGER = 0
    TRIGGER_ID = 1
    VIEW = 2
    RECIPE = 3
    RESULT_ACK = 4
    RESULT_ACK_ID = 5
    PART = 10
    ASKED_PART = 50
    ASKED_RECIPE = 82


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


class PartAnswer(IntEnum):
    """To the id in `FromPlc.ASKED_PART`."""

    DISPOSITION = 150
    PART = 151


FROM_PLC_COUNT = FromPlc.ASKED_RECIPE + 1
ANSWER_COUNT = 1 + PART_REGISTERS
TO_PLC_COUNT = ToPlc.PART + PART_REGISTERS - ToPlc.READY
