import struct

import pytest

from fluxglow.connectors.modbus.part_ids import BadIdError, IdFormat

HIGH, LOW, SIEMENS = IdFormat(), IdFormat("low_first"), IdFormat(capacity=62)


def registers(data):
    return list(struct.unpack(">32H", data.ljust(64, b"\0")))


@pytest.mark.parametrize("form", [HIGH, LOW, SIEMENS, IdFormat("low_first", 62)])
@pytest.mark.parametrize("part", ["7", "SN-1042", "SN-10420", "Öse é", "X" * 40, "Y" * 62])
def test_an_id_comes_back_as_it_went(form, part):
    assert form.from_registers(form.to_registers(part)) == (part, form)


@pytest.mark.parametrize(
    ("data", "part"),
    [
        (b"\xfe\x04SN-1 and what was there before", "SN-1"),
        (b"\x20\x0aSN-1234567stale", "SN-1234567"),  # a header of a space and a line feed
        (b"\xfe\x28" + b"Z" * 50, "Z" * 40),
        (b"SN-1\0\0stale", "SN-1"),
        (b"SN-12   ", "SN-12"),
        (b"A\r\n", "A"),
    ],
)
def test_ids_as_plcs_send_them(data, part):
    assert HIGH.from_registers(registers(data))[0] == part


@pytest.mark.parametrize(
    ("form", "sent", "cause"),
    [
        (HIGH, LOW.to_registers("SN-1042"), "swapped"),
        (LOW, HIGH.to_registers("SN-1043"), "swapped"),
        (HIGH, LOW.to_registers("7"), "swapped"),
        (HIGH, IdFormat("low_first", 254).to_registers("SN-1"), "not text"),
        (SIEMENS, HIGH.to_registers("SN-1"), "not a Siemens STRING"),
        (HIGH, registers(b""), "empty"),
    ],
)
def test_an_id_in_another_form_is_refused(form, sent, cause):
    with pytest.raises(BadIdError, match=cause):
        form.from_registers(sent)


@pytest.mark.parametrize("shift", [0, 8], ids=["low byte", "high byte"])
def test_one_character_in_each_register_is_never_read_as_its_first(shift):
    sent, single = [ord(c) << shift for c in "SN-1044".ljust(32, "\0")], IdFormat("one_per_register")
    for form in (HIGH, LOW):
        with pytest.raises(BadIdError, match="one_per_register"):
            form.from_registers(sent)
    assert (
        single.from_registers(sent)[0]
        == single.from_registers(single.to_registers("SN-1044"))[0]
        == "SN-1044"
    )
    with pytest.raises(BadIdError, match="two characters"):
        single.from_registers(HIGH.to_registers("SN-1044"))
    assert HIGH.from_registers(registers(b"S\0-1044"))[0] == "S"  # a leftover after one zero byte
