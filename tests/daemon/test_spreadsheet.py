import io
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from fluxglow.tables.spreadsheet import as_text, as_written, write_csv

texts = st.text('a;,\t\n "=+-@1', max_size=12)


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(texts)
def test_no_cell_is_a_formula_whatever_a_spreadsheet_splits_on(text):
    write_csv(file := io.StringIO(), ["id", "size"], [[text, 1]])
    for separator in ";,\t":
        cells = re.split(f"[{separator}\n]", file.getvalue())
        assert not [cell for cell in cells if cell.lstrip(' \t"').startswith(tuple("=+-@"))]
    assert as_written(as_text(text)) == text


def test_an_id_with_a_semicolon_stays_text_and_a_number_stays_a_number():
    assert (as_text("a;=1+1"), as_text(-1.5), as_text("SN-1; cracked")) == ("a;'=1+1", -1.5, "SN-1; cracked")
