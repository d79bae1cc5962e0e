import io
from pathlib import Path

import openpyxl
import pytest

from fluxglow.audit.serials import serials_in
from fluxglow.domain.errors import DataError


def workbook(*rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        b"SN-1\n42\n",
        b"SN-1, 42",
        b'"SN-1";;\r\n;;\r\n42;;\r\n',
        "SN-1\r\n\r\n42\xa0".encode("utf-16"),
        b"\xef\xbb\xbfSerial numbers\n\nS/N\nSN-1\n42\n",
        b"Traveller for lot L-7;;\nPart;Serial No.;Note\nPN-1;SN-1;a, b\nPN-1;42;\n",
        b"Lot No\tSerialNumber\nl-7\tSN-1\n\t42\nL-8\tSN-3\n\tSN-4\n",
        workbook(["Lot L-7"], [], ["No", "Part ID"], [1, "SN-1"], [2, 42]),
        workbook([None, "SN-1"], [None, 42]),
    ],
    ids=range(9),
)
def test_a_list_is_read_as_it_was_saved(data):
    assert serials_in(data, Path("list"), "L-7") == ["SN-1", "42"]


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"PN-1,SN-1\nPN-1,SN-2", "write Serial above"),
        (b"", "lists no serial"),
        (b"Lot,SN\nL-8,1", "of lot L-7"),
    ],
)
def test_a_list_that_could_be_misread_is_refused(data, why):
    with pytest.raises(DataError, match=why):
        serials_in(data, Path("list"), "L-7")
