import io
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fluxglow.domain.errors import UnusableImageError
from fluxglow.imaging.decode import decode
from fluxglow.imaging.layout import Columns, ScanLayout

COUNTS = np.random.default_rng(0).integers(30_000, 35_000, (20, 24)).astype(np.uint16)
FIELD = ((COUNTS - 32768.0) / 64).astype(np.float32)


def text(values, separator=",", mark="."):
    return "".join(separator.join(str(v).replace(".", mark) for v in row) + "\n" for row in values.tolist())


def npy(values, **options):
    file = io.BytesIO()
    np.save(file, values, **options)
    return file.getvalue()


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    values=st.sampled_from([COUNTS, FIELD]),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|.", ",,"]),
    title=st.sampled_from(
        ["", "\ufeff", "Tube 7, pass 2\n\n", "# gain 12\n", "sep=;\n", "gain;12\nrate,50\n"]
    ),
    header=st.sampled_from([False, True, [f"S{n}" for n in range(24)]]),
    index=st.sampled_from([None, range(20), range(1, 21), [f"row{n}" for n in range(20)]]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_a_grid_reads_the_same_however_it_is_saved(values, style, title, header, index, newline):
    table = pd.DataFrame(values.astype(float) if values is FIELD else values, index)
    body = table.to_csv(sep=style[0], decimal=style[1], header=header, index=index is not None)
    frame = decode((title + body + "\n").replace("\n", newline).encode())
    np.testing.assert_array_equal(frame.pixels, values, strict=True)
    assert not frame.causes


def test_unicode_text_from_a_spreadsheet():
    np.testing.assert_array_equal(decode(text(COUNTS, "\t").encode("utf-16")).pixels, COUNTS)


def test_padding_and_trailing_separators():
    for separator in (", ", "   ", " ; "):
        data = text(FIELD, separator).replace("\n", f"{separator}\n")
        np.testing.assert_array_equal(decode(data.encode()).pixels, FIELD)


def test_an_even_slope_is_no_index_and_a_dead_first_sensor_no_header():
    slope, dead = np.arange(480).reshape(20, 24), COUNTS.copy()
    dead[0] = 0
    for values in (slope, dead):
        np.testing.assert_array_equal(decode(text(values).encode()).pixels, values)


@pytest.mark.parametrize(
    "stored", [COUNTS, COUNTS.astype(">f8"), np.asfortranarray(COUNTS), COUNTS[..., None]]
)
def test_npy_of_whole_numbers_is_16_bit(stored):
    np.testing.assert_array_equal(decode(npy(stored)).pixels, COUNTS, strict=True)


def spoiled(row, column, cell):
    cells = COUNTS.astype(object)
    cells[row, column] = cell
    return text(cells).encode()


HOLED = [
    (spoiled(0, 0, ""), "line 1 "),
    (spoiled(0, 0, "err"), "line 1 .*'err'"),
    (spoiled(0, 3, "err"), "line 1 .*'err'"),
    (spoiled(0, slice(None), "NaN"), "line 1 .*'NaN'"),
    (spoiled(0, slice(2, None), ""), "line 1 "),
    (spoiled(slice(None), 0, "NaN"), "line 1 .*'NaN'"),
    (spoiled(7, 0, "#DIV/0!"), "line 8 "),
    (spoiled(0, 0, "#N/A"), "line 1 "),
    (spoiled(4, 3, ""), "line 5 "),
    (spoiled(0, 0, "####"), "line 1 .*'####'"),
    (spoiled(3, 0, "#NV"), "line 4 .*'#NV'"),
    (spoiled(0, slice(None), "+OVER"), "line 1 .*OVER"),
    (spoiled(19, slice(None), "OVER"), "line 20 .*OVER"),
    (spoiled(slice(2, 5), slice(None), ""), "line 3 .*no readings"),
    (spoiled(14, slice(None), "NaN"), "line 15 "),
    (text(COUNTS).encode()[:-30], "line 20 .*cut short"),
    (npy(np.where(np.eye(20, 24) * np.arange(24) == 3, np.nan, COUNTS)), "row 4, column 4"),
]


@pytest.mark.parametrize(("data", "cause"), HOLED, ids=[cause for _, cause in HOLED])
def test_a_grid_with_holes_keeps_its_other_readings_and_names_the_first(data, cause):
    frame = decode(data)
    assert [each.code for each in frame.causes] == ["readings_missing"]
    assert re.search(cause, frame.causes[0].text)
    np.testing.assert_array_equal(frame.pixels[8:14, 4:], COUNTS[8:14, 4:])


@pytest.mark.parametrize("between", ["# paused, 3 s\n", "," * 23 + "\n", "\n\n", "#" * 40 + "\n"])
def test_a_remark_or_a_blank_line_among_the_readings_is_no_hole(between):
    frame = decode(f"{text(COUNTS[:9])}{between}{text(COUNTS[9:])}{between * 3}".encode())
    np.testing.assert_array_equal(frame.pixels, COUNTS)
    assert not frame.causes


def test_two_scans_in_one_file_are_named():
    (cause,) = decode(f"{text(COUNTS)}Pass,2\n{text(COUNTS)}".encode()).causes
    assert re.search("line 21 .*under one header", cause.text)


REFUSED = [
    (b"31.639;31.761\n33.818;30.783\n", "may mean 31639 or 31,639"),
    ((",".join(sorted(f"S{n}" for n in range(24))) + "\n" + text(COUNTS)).encode(), "out of order"),
    (npy(COUNTS)[:-2], "cut short"),
    (npy(np.array([[print]]), allow_pickle=True), "not a 2-D grid"),
    (npy(np.zeros((4, 4, 3))), "not a 2-D grid"),
    (npy(np.full((4, 4), 1e300)), "no finite number"),
    (npy(np.full((4, 4), np.nan)), "no finite number"),
]


@pytest.mark.parametrize(("data", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_faulty_grid_is_refused_by_name(data, cause):
    with pytest.raises(UnusableImageError, match=cause):
        decode(data)


NAMES = [f"Hall_{n}" for n in range(1, 25)]
COUNT, ANGLE = np.arange(1, 21), (np.arange(20) * 18.75 + 270).round(1)
CLOCK = np.cumsum(COUNTS[:, 0])


def with_columns(*columns):
    return np.column_stack([*columns, COUNTS.astype(object)])


def labview(x_values):
    head = "LabVIEW Measurement\t\nSeparator\tTab\n***End_of_Header***\t\n\t\nChannels\t24\n"
    for name, value in [("Samples", "20"), ("Y_Unit_Label", "Volts"), ("Delta_X", "0.001")]:
        head += "\t".join([name, *[value] * 24, "\n"])
    head += "***End_of_Header***\n" + "\t".join(["X_Value", "Voltage", *(f"Voltage_{n}" for n in range(23))])
    return f"{head}\tComment\n" + text(with_columns(x_values), "\t").replace("\n", "\tfirst pass\n", 1)


AXES = {
    "count and angle": text(with_columns(COUNT, ANGLE)),
    "headed": ",".join(["time", "angle", *NAMES]) + "\n" + text(with_columns(CLOCK, ANGLE % 360)),
    "positions": ",".join(["sensor", *map(str, np.arange(24) / 2)]) + "\n" + text(with_columns(COUNT)),
    "settings": "Gain" + ",12" * 24 + "\n" + ",".join(["t", *NAMES]) + "\n" + text(with_columns(COUNT)),
    "date and time": text(with_columns(["2027-01-04"] * 20, [f"09:30:{n:02}" for n in COUNT])),
    "last column": ",".join([*NAMES, "temperature"]) + "\n" + text(np.column_stack([COUNTS, CLOCK])),
    "wrapping angle": text(with_columns(ANGLE % 360)),
    "angle last": text(np.column_stack([COUNTS, ANGLE])),
    "numbered encoder": ",".join(["Encoder1", *NAMES]) + "\n" + text(with_columns(CLOCK)),
    "clock": text(with_columns(CLOCK)),
    "labview": labview(COUNT / 1000),
    "one comment": labview([""] * 20),
    "one event": ",".join(["Event", *NAMES]) + "\n" + text(with_columns(["", "", "probe stuck", *[""] * 17])),
}


@pytest.mark.parametrize("kind", AXES)
def test_another_column_is_no_sensor_and_is_not_dropped_until_the_offered_table_says_so(kind):
    frame = decode(AXES[kind].encode())
    np.testing.assert_array_equal(frame.pixels, COUNTS, strict=True)
    (cause,) = frame.causes
    offered = tomllib.loads(cause.text[cause.text.index("columns = ") :])["columns"]
    if "position_mm" in offered:
        offered["ignore"] = [*offered.get("ignore", []), offered.pop("position_mm")]
    explained = decode(AXES[kind].encode(), layout=ScanLayout(columns=Columns.model_validate(offered)))
    np.testing.assert_array_equal(explained.pixels, COUNTS if kind == "positions" else COUNTS.T, strict=True)
    assert (cause.code, explained.causes) == ("columns_unexplained", ())


@pytest.mark.parametrize(
    "data", [text(COUNTS) + "*** End of data ***\n", labview([""] * 20).replace("first pass", "")]
)
def test_what_holds_no_data_needs_no_explaining(data):
    frame = decode(data.encode())
    np.testing.assert_array_equal(frame.pixels, COUNTS, strict=True)
    assert not frame.causes


def test_a_stated_layout_is_followed():
    data = ("7,7,7\n" + text(with_columns(CLOCK, ANGLE % 360))).encode()
    layout = ScanLayout(sensors_in="columns", skip_rows=1, skip_columns=2)
    np.testing.assert_array_equal(decode(data, layout=layout).pixels, COUNTS.T)
    ramp = with_columns(COUNT)
    np.testing.assert_array_equal(decode(text(ramp).encode(), layout=ScanLayout(skip_columns=0)).pixels, ramp)


@pytest.mark.parametrize(
    ("piece", "count", "cause"),
    [
        (b"1\n", 8 << 20, "200000 lines"),
        (b"1,", 8 << 20, "200000 numbers"),
        (b"1.5\n", 9000, "single column"),
    ],
)
def test_what_is_no_scan_is_refused_before_it_is_parsed(piece, count, cause):
    with pytest.raises(UnusableImageError, match=cause):
        decode(piece * count)
