"""The Modbus register map. Every value is a level or an id; nothing toggles."""

from enum import IntEnum

from fluxglow.connectors.handshake import DISPOSITIONS, VERDICTS, Refusal
from fluxglow.connectors.modbus.part_ids import PART_REGISTERS

# With the values that the registers take, this is all that a PLC's program needs.
__all__ = ["DISPOSITIONS", "VERDICTS", "FromPlc", "PartAnswer", "PartFacts", "Refusal", "ToPlc"]


class FromPlc(IntEnum):
    TRIGGER = 0
    """Level: the part is in place."""
    TRIGGER_ID = 1
    """1 to 65535, new for each trigger."""
    VIEW = 2
    """From 1. 0 means 1."""
    RECIPE = 3
    """A recipe's `number`, never its part number. 0 means `station.recipe`."""
    RESULT_ACK = 4
    """Level: the verdict has been taken."""
    RESULT_ACK_ID = 5
    """A copy of register 108."""
    PART = 10
    """To 41: the id of the part before the camera."""
    ASKED_PART = 50
    """To 81: the id of the part whose disposition is wanted."""
    ASKED_RECIPE = 82
    """That part's recipe's `number`. 0 means any."""


class PartFacts(IntEnum):
    """Written with the part id, and read as the trigger rises. Texts are laid out as that id is."""

    LOT = 200
    """To 231: the part's lot. All from here on are read as the trigger rises, and may be left at 0."""
    DEVELOPED_AT = 232
    """To 263: when developer was applied, as text such as `2027-01-04T09:30:00Z`."""
    OTHER_FACTS = 264
    """To 295: text such as `penetrant_batch=B7;developer=D2`."""
    DEVELOPED_S_HIGH = 296
    """The high word of the seconds since developer was applied. If not 0, leave 232 to 263 empty."""
    DEVELOPED_S_LOW = 297
    """Their low word."""


class ToPlc(IntEnum):
    READY = 100
    """Level: a trigger may be raised."""
    FAULT = 101
    """The gravest thing that is wrong."""
    HEARTBEAT = 102
    """Counts up about once a second, while the station makes progress."""
    TRIGGER_ACK = 103
    """Level: the part is on record, and will get a result."""
    TRIGGER_REFUSED = 104
    """Why it is not."""
    TRIGGER_ID = 105
    """The trigger that 103, 104 and 106 answer."""
    EXPOSURE_COMPLETE = 106
    """Level: the carousel may move."""
    RESULT_VALID = 107
    """Level: a verdict waits."""
    RESULT_ID = 108
    """The id of that part's last trigger."""
    VERDICT = 109
    """0 none, 1 pass, 2 fail, 3 review."""
    SEQUENCE_HIGH = 110
    """The high word of the result's sequence number."""
    SEQUENCE_LOW = 111
    """Its low word."""
    PART = 112
    """To 143: the result's part id."""


class PartAnswer(IntEnum):
    """To the id in `FromPlc.ASKED_PART`."""

    DISPOSITION = 150
    """0 unknown part, 1 accepted, 2 rejected, 3 held."""
    PART = 151
    """To 182: a copy of 50 to 81, as they were when register 150 was worked out."""


FROM_PLC_COUNT = FromPlc.ASKED_RECIPE + 1
FACTS_COUNT = PartFacts.DEVELOPED_S_LOW + 1 - PartFacts.LOT
ANSWER_COUNT = 1 + PART_REGISTERS
TO_PLC_COUNT = ToPlc.PART + PART_REGISTERS - ToPlc.READY
