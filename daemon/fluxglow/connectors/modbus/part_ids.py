"""Part ids in registers. Modbus says nothing of text, so PLCs differ in how they lay it out."""

import struct
from dataclasses import dataclass
from typing import Literal

from fluxglow.domain.identity import visible

ByteOrder = Literal["high_first", "low_first", "one_per_register"]
PART_REGISTERS = 32
PART_BYTES = 2 * PART_REGISTERS
SIEMENS_CHARS = PART_BYTES - 2  # after its capacity and its length
# Bytes that no UTF-8 text has: control characters as its second, or these as its first.
CONTROL, NEVER_UTF_8 = range(1, 0x20), range(0xF8, 0x100)


class BadIdError(ValueError):
    """Says what is wrong with the registers."""


@dataclass(frozen=True)
class IdFormat:
    order: ByteOrder = "high_first"
    capacity: int | None = None  # of a Siemens STRING; None for plain text padded with zeros

    def _layout(self) -> str:
        return f"{'<' if self.order == 'low_first' else '>'}{PART_REGISTERS}H"

    def to_registers(self, part: str) -> list[int]:
        text = part.encode()
        if self.order == "one_per_register":
            return list(text.ljust(PART_REGISTERS, b"\0")[:PART_REGISTERS])
        header = bytes([self.capacity, min(len(text), SIEMENS_CHARS)]) if self.capacity else b""
        return list(struct.unpack(self._layout(), (header + text).ljust(PART_BYTES, b"\0")[:PART_BYTES]))

    def is_blank(self, registers: list[int]) -> bool:
        data = struct.pack(self._layout(), *registers)
        return not data.strip(b"\0 ") or bool(self.capacity and not data[1])

    def from_registers(self, registers: list[int]) -> tuple[str, "IdFormat"]:
        """The id, and the form that it came in. A Siemens header that cannot be text is known untold."""
        data = struct.pack(self._layout(), *registers)
        halves = data[::2], data[1::2]
        one_byte_each = [half for half, other in (halves, halves[::-1]) if not any(other)]
        if self.order == "one_per_register":
            if not one_byte_each:
                raise BadIdError("has two characters in a register; check plc.byte_order")
            return _printable(one_byte_each[0].partition(b"\0")[0]), self
        if one_byte_each and all(one_byte_each[0][:2]):
            raise BadIdError('has one character in each register; set plc.byte_order = "one_per_register"')
        capacity, length = data[:2]
        text = data[2 : 2 + length]
        fits = 0 < length <= min(capacity, SIEMENS_CHARS) and b"\0" not in text
        if fits and (self.capacity or length in CONTROL or capacity in NEVER_UTF_8):
            return _printable(text), IdFormat(self.order, capacity)
        if self.capacity:
            raise BadIdError("is not a Siemens STRING of up to 62 bytes; check plc.byte_order")
        text, _, rest = data.partition(b"\0")
        # Swapped, an id of odd length has its last character after the first zero.
        if len(text) % 2 == 0 and rest[:1].strip(b"\0") and not rest[1:].strip(b"\0"):
            raise BadIdError("seems to have each pair of bytes swapped; set plc.byte_order")
        return _printable(text), self


def _printable(text: bytes) -> str:
    try:
        part = text.decode()
    except UnicodeDecodeError:
        part = ""
    # A barcode reader ends an id with a line break or a tab. Any other control character means binary data.
    if not visible(part) or any(c < " " for c in part.strip("\r\n\t ")):
        raise BadIdError("is empty, or is not text; check plc.byte_order")
    return visible(part)


def to_registers(part: str) -> list[int]:
    """In the default form."""
    return IdFormat().to_registers(part)


def from_registers(registers: list[int]) -> str:
    return IdFormat().from_registers(registers)[0]
