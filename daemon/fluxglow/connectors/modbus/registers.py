"""The Modbus register map. Every value is a level or an id; nothing toggles."""

from enum import IntEnum

from fluxglow.connectors.modbus.part_ids import PART_REGISTERS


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


class Answer(IntEnum):
    """To the id in `FromPlc.ASKED_PART`."""

    DISPOSITION = 150
    PART = 151


FROM_PLC_COUNT = FromPlc.ASKED_RECIPE + 1
ANSWER_COUNT = 1 + PART_REGISTERS
TO_PLC_COUNT = ToPlc.PART + PART_REGISTERS - ToPlc.READY

# As in OPC UA for Machinery. 0 is undefined, so a register that was never written is no pass.
VERDICTS = {"pass": 1, "fail": 2, "review": 3}
DISPOSITIONS = {None: 0, "accepted": 1, "rejected": 2, "held": 3}


class Refusal(IntEnum):
    NONE = 0
    BAD_PART_ID = 1
    BAD_TRIGGER_ID = 2
    BAD_RECIPE = 3
    BAD_VIEW = 4
    NOT_READY = 5
