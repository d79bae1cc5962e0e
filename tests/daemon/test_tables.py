import pytest

from fluxglow.errors import DataError
from fluxglow.spreadsheet import write_csv
from fluxglow.tables import read_table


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
        ("name,length_mm\na,1\nb,2\nc,2\nd,4\n,9\n", "line 6: length_mm is the sum"),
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
