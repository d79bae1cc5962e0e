import io
from contextlib import nullcontext
from datetime import date

import openpyxl
import pytest

from fluxglow.domain.errors import DataError
from fluxglow.tables.reader import decode_text, read_table
from fluxglow.tables.spreadsheet import write_csv


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        table = read_table(path, ["name", "length_mm"], ["note"])
        return [
            (row.cells["name"], *size)
            for row, size in zip(table.rows, table.numbers("length_mm"), strict=True)
        ]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "name,length_mm\né,0.5\nb,1.799\n",
        "\ufeffName;LENGTH_MM\r\né;0,5\r\nb;1,799\r\n",
        "Cracks, 2027\n,,\n name , Length (mm) ,\n\n é , 0.5 ,\n,,\nb,1.799,",
        "name,length_mm\né\0,0.5 mm\n# checked\nb,1.799mm\nTotal,2.299\n",
        "name,length_mm\n-,[mm]\né,0.5\nb,1.799\n",
        'sep=,\nname,length_mm\n"é", "0,5"\nb,"1,799"\n',
        "other\tlength_mm\tname\rx\t5e-1\té\rx\t1.799\tb\r",
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(read, text):
    assert read(text) == [("é", 0.5), ("b", 1.799)]


def test_thousands_marks_where_they_are_certain(read):
    assert read("name;length_mm\na;1.234,5\n") == [("a", 1234.5)]
    assert read('name,length_mm\na,"1,234"\nb,0.5\n') == [("a", 1234), ("b", 0.5)]


def test_text_protected_from_a_spreadsheet_comes_back(tmp_path):
    names = ["=A1", "-7", "'quoted", "@x"]
    with (path := tmp_path / "table.csv").open("w", newline="") as file:
        write_csv(file, ["name"], [[name] for name in names])
    assert [row.cells["name"] for row in read_table(path, ["name"]).rows] == names


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("name,length_mm\n", "no rows"),
        ("name,size\na,1\n", "no column named length_mm; line 1 has 'name', 'size'"),
        ("name,length_mm,Length mm\na,1,2\n", "two columns"),
        ("name,length_mm\na,1,5\n", "line 2: has more cells"),
        ("name,length_mm\na,\n", "line 2: length_mm is empty"),
        ("name,length_mm\na,nan\n", "not a number"),
        ('name,length_mm\n"a,1\nb,2\n', "quotation mark"),
        ('name,length_mm\na,"1,234"\n', "may mean 1234 or 1.234"),
        ("name;length_mm\na;1.234\n", "may mean 1234 or 1,234"),
        ("name;length_mm\na;1.234\nb;0,5\n", "both decimal points and decimal commas"),
        (b"name,length_mm\n\x81\x8d,1\n", "UTF-8"),
        ("name,length_mm\na,1\nb,2\nc,2\nd,4\n,9\n", "line 6: has no name, and holds the sums"),
        ("name,length_mm\na,1\nb,2\nMax,7\n", "line 4: is called max, but does not sum up"),
        ("name,length_mm\na,1\nb,2\nTotal,7\n", "line 4: is called total, but does not sum up"),
    ],
)
def test_a_faulty_table_is_refused_by_name(read, text, cause):
    with pytest.raises(DataError, match=cause):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["é", "Müller\\prüfung", "pièce n°1", "plain"])
def test_accents_as_windows_saves_them(tmp_path, encoding, name):
    (tmp_path / "t.csv").write_text(f"name;length_mm\n{name};1,5\n", encoding)
    assert [row.cells for row in read_table(tmp_path / "t.csv", ["name"]).rows] == [{"name": name}]


def test_real_rows_are_not_taken_for_totals(read):
    assert len(read("name,length_mm\na,0.1\nb,0.2\nc,0.3\nd,0.4\ne,1.0\n")) == 5
    assert len(read("length_mm,name\n0.1,\n0.2,\n0.3,\n0.4,\n1.0,\n")) == 5
    assert [name for name, _ in read("name,length_mm\nsum,1\nmean,7\nb,2\n")] == ["sum", "mean", "b"]
    assert len(read("name,length_mm,note\na,1,x\nb,3,y\nmean,2,z\n")) == 3


def test_totals_and_means_that_prove_themselves_are_left_out(read):
    assert len(read("name;length_mm\na;1,1\nb;2\nc;4\nTotal;7,1\nMean;2,37\n")) == 3
    assert len(read("name,length_mm\na,1\nb,2\nc,6\nMin,1\nMax,6\nMedian,2\nStd. dev.,2.65\nCount,3\n")) == 3


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_a_workbook_reads_as_its_csv_would(read):
    rows = [["Trial 4"], [], ["Name", "Length (mm)"], [17, 0.1 + 0.2], ["b", "1.799"], ["Total", 2.099]]
    assert read(workbook(notes=[["By the night shift"]], trial=rows)) == [("17", 0.3), ("b", 1.799)]
    for data, cause in [
        (
            workbook(trial=[*rows[:4], ["b", date(2027, 1, 5)]]),
            "sheet 'trial', row 5: length_mm is '2027-01-05",
        ),
        (workbook(first=rows, second=rows), "2 sheets have the columns"),
        (workbook(trial=rows)[:-40], "not a whole Excel workbook"),
        (b"\xd0\xcf\x11\xe0" + bytes(500), "old or password-protected"),
    ]:
        with pytest.raises(DataError, match=cause):
            read(data)


@pytest.mark.parametrize(
    ("start", "piece", "limit"),
    [("name,length_mm\n", "1\n", "lines"), ("name,length_mm\r", "1\r", "lines"), ("", "1,", "cells")],
)
def test_a_huge_table_is_refused_before_it_is_parsed(read, start, piece, limit):
    with pytest.raises(DataError, match=rf"over the limit of \d+ {limit}"):
        read(start + piece * (8 << 20))


def test_the_empty_rows_that_excel_saves_do_not_count(read):
    assert read("name,length_mm\na,1\n" + ",\r\n" * 300_000) == [("a", 1)]


@pytest.mark.parametrize(
    ("heading", "near"), [("Depth", True), ("true depth (mm)", True), ("outside_diameter", False)]
)
def test_an_optional_column_under_another_name_is_not_lost(tmp_path, heading, near):
    (path := tmp_path / "t.csv").write_text(f"name,{heading}\na,1\n")
    with pytest.raises(DataError, match="name it depth_mm") if near else nullcontext():
        assert read_table(path, ["name"], ["depth_mm", "side"]).rows[0].cells["side"] == ""


def test_utf_8_is_never_taken_for_another_encoding(tmp_path):
    rows = "image,specimen,kind,side,x_px,y_px,length_mm,width_mm,depth_mm\nimg/a.png,t-1,肋玻登法肋\n"
    (path := tmp_path / "t.csv").write_text(rows + "img/b.png,t-2,pit,inner,30,2,2.5,2.125,1.799\n" * 3)
    assert read_table(path, ["kind"]).rows[0].cells["kind"] == "肋玻登法肋"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("start", ["ÅÄÖ", "aÅÄÖÅÄÖ", "°±µ§", "Größe", "肋玻登法肋", "трещина"])
def test_text_comes_back_whatever_it_starts_with(encoding, start):
    text = f"{start};x\r\n".encode(encoding, "ignore").decode(encoding) + "a;1\r" * 200
    assert decode_text(text.encode(encoding)) == text.replace("\r\n", "\n").replace("\r", "\n")


@pytest.mark.parametrize("remarks", [('"faint', "", ""), ('"', '"', ""), ('"as before', '"x"', "")])
def test_a_stray_quote_in_an_unread_column_swallows_no_row(read, remarks):
    rows = [f"{name},1,{remark}" for name, remark in zip("abc", remarks, strict=True)]
    with pytest.raises(DataError, match="line 2: a cell runs over several lines"):
        read("\n".join(["name,length_mm,remark", *rows]))


def test_a_remark_may_have_several_lines(read):
    assert read('name,length_mm,remark\na,1,"faint,\nnear the root"\nb,2,') == [("a", 1), ("b", 2)]


@pytest.mark.parametrize("text", ["a,1\nb,2\nname,length_mm\nz,3", "a.png,1\nname,length_mm\nz.png,3"])
def test_rows_that_were_sorted_above_the_header_are_not_taken_for_titles(read, text):
    with pytest.raises(DataError, match="line 1: looks like a row"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "name,length_mm,remarks\na,1,5\nb,2,25",
        "name,length_mm,obs.\na,1,5\nb,2\nc,3,faint",
        "name,length_mm,obs.,seen by\na,1,5,faint\nb,2,,ada",
        "name,length_mm,found,obs.\na,1,5,1\nb,2.5,1",
        "name,length_mm,note\na,1,5,\nb,2,\nc,3,\n",
    ],
)
def test_a_decimal_comma_that_spills_into_an_empty_column_is_refused(read, text):
    with pytest.raises(DataError, match="line 2: length_mm may be 1,5 or 1; write"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "name,length_mm,inspector\na,1,5\nb,2,6",
        "name,length_mm,inspector\na,1,5,\nb,2,6,\n",
        "name,length_mm,remarks\na,1.0,5\nb,2,",
        "name;length_mm;remarks\na;1;5\nb;2;",
    ],
)
def test_whole_numbers_side_by_side_are_two(read, text):
    assert read(text) == [("a", 1), ("b", 2)]
