import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import imagecodecs
import matplotlib
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Frame, PixelFormat, conform
from fluxglow.imaging.decode import decode, read_frame
from fluxglow.imaging.layout import ScanLayout
from fluxglow.imaging.picture import picture, png
from fluxglow.records.evidence import ModelFacts
from tests.support.dng import dng

RNG = np.random.default_rng(0)
DEEP = RNG.integers(0, 65536, (40, 56, 3), np.uint16)
RGB = (DEEP >> 8).astype(np.uint8)
GREY = RGB[..., 0].copy()
RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)


def saved(image, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def with_alpha(pixels, alpha=255):
    return np.dstack([pixels, np.full(pixels.shape[:2], alpha, pixels.dtype)])


PALETTE = Image.fromarray(RGB).quantize(50)
SAME = {
    "png": (saved(RGB, "png"), RGB),
    "png 16": (cv2.imencode(".png", DEEP[..., ::-1])[1].tobytes(), DEEP),
    "png 16 grey": (saved(DEEP[..., 0].copy(), "png"), DEEP[..., 0]),
    "png opaque": (saved(with_alpha(RGB), "png"), RGB),
    "png grey opaque": (saved(with_alpha(GREY), "png"), GREY),
    "png grey as rgb": (saved(np.dstack([GREY] * 3), "png"), GREY),
    "png palette": (saved(PALETTE, "png"), np.asarray(PALETTE.convert("RGB"))),
    "png grey palette": (saved(Image.fromarray(GREY).convert("P"), "png"), GREY),
    "png 1 bit": (saved(GREY > 127, "png"), (GREY > 127) * np.uint8(255)),
    "bmp": (saved(RGB, "bmp"), RGB),
    "bmp grey": (saved(GREY, "bmp"), GREY),
    "bmp palette": (saved(PALETTE, "bmp"), np.asarray(PALETTE.convert("RGB"))),
    "pgm": (saved(GREY, "ppm"), GREY),
    "pgm 12 bit": (
        b"P5\n# camera\n56 40\n4095\n" + (DEEP[..., 0] >> 4).astype(">u2").tobytes(),
        DEEP[..., 0] >> 4,
    ),
    "pgm as text": (f"P2 56 40 255\n{' '.join(map(str, GREY.flat))}\n".encode(), GREY),
    "pgm from Windows": (b"P5\r\n56 40 # size\r\n255\r\n" + GREY.tobytes(), GREY),
    "ppm": (saved(RGB, "ppm"), RGB),
    "gif": (saved(GREY, "gif"), GREY),
    "webp": (saved(RGB, "webp", lossless=True), RGB),
    "tiff": (tiff(DEEP), DEEP),
    "tiff big-endian": (tiff(DEEP, byteorder=">"), DEEP),
    "tiff lzw": (tiff(DEEP, compression="lzw", predictor=True), DEEP),
    "tiff deflate tiles": (tiff(DEEP, compression="zlib", tile=(16, 16)), DEEP),
    "tiff planar": (tiff(np.moveaxis(DEEP, 2, 0), photometric="rgb", planarconfig="separate"), DEEP),
    "tiff planar lzw": (
        tiff(np.moveaxis(DEEP, 2, 0), photometric="rgb", planarconfig=2, compression="lzw"),
        DEEP,
    ),
    "tiff min-is-white": (tiff(255 - GREY, photometric="miniswhite"), GREY),
    "tiff lzw min-is-white": (tiff(255 - GREY, photometric="miniswhite", compression="lzw"), GREY),
    "tiff lzw tiles big-endian": (tiff(DEEP, compression="lzw", tile=(32, 32), byteorder=">"), DEEP),
    "tiff lzw palette": (saved(PALETTE, "tiff", compression="tiff_lzw"), np.asarray(PALETTE.convert("RGB"))),
    "tiff 1 bit": (saved(GREY > 127, "tiff", compression="group4"), (GREY > 127) * np.uint8(255)),
    "tiff palette": (saved(PALETTE, "tiff"), np.asarray(PALETTE.convert("RGB"))),
    "tiff opaque": (tiff(with_alpha(DEEP, 65535)), DEEP),
    "tiff float": (tiff(GREY / np.float32(8)), GREY / np.float32(8)),
}


@pytest.mark.parametrize("name", SAME)
def test_one_picture_gives_one_frame_however_it_is_saved(name):
    data, expected = SAME[name]
    np.testing.assert_array_equal(decode(data, "wrong.JPG").pixels, expected, strict=True)


def test_a_jpeg_matches_opencv_even_when_padded_with_zeros():
    data = saved(RGB, "jpeg")
    expected = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    np.testing.assert_array_equal(decode(data + bytes(5000)).pixels, expected)
    assert decode(saved(np.dstack([GREY] * 3), "jpeg")).pixels.shape == GREY.shape


@pytest.mark.parametrize("kind", ["jpeg", "png", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_as_a_viewer_would(kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = saved(RGB, kind, exif=exif, compression="tiff_lzw")
    frame = decode(data)
    np.testing.assert_array_equal(frame.pixels, ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    assert frame.orientation == orientation


def huge_png():
    data = saved(GREY, "png")
    return data[:16] + struct.pack(">II", 60_000, 60_000) + data[24:]


def huge_jpeg():
    data = saved(GREY, "jpeg")
    at = data.index(b"\xff\xc0") + 5
    return data[:at] + struct.pack(">HH", 60_000, 60_000) + data[at + 4 :]


JPEG = saved(RGB, "jpeg")
REFUSED = [
    (b"", "empty"),
    (b"hello\n", "neither an image nor a grid"),
    (b'<svg xmlns="http://www.w3.org/2000/svg">\n1 2 3\n</svg>', "SVG"),
    (b"\0\0\0\x18ftypheic" + bytes(50), "HEIC"),
    (b"PK\x03\x04" + bytes(50), "workbook"),
    (b"P5 60000 60000 255\n", "limit of 80 megapixels"),
    (bytes(500), "not a JPEG, PNG"),
    (saved(with_alpha(RGB, 254), "png"), "transparent"),
    (saved(PALETTE, "png", transparency=3), "transparent"),
    (saved(Image.fromarray(RGB).convert("CMYK"), "jpeg"), "CMYK"),
    (saved(Image.fromarray(RGB).convert("CMYK"), "tiff"), "SEPARATED"),
    (tiff(np.stack([GREY] * 2)), "several pages"),
    (saved(RGB, "png", save_all=True, append_images=[Image.fromarray(255 - RGB)]), "2 frames"),
    (huge_png(), "limit of 80 megapixels"),
    (huge_jpeg(), "limit of 80 megapixels"),
    (JPEG[:-400] + b"\xff\xd9", "cut short"),
    (JPEG[:-400] + bytes(4000), "cut short"),
    (b"II*\0\x10\0\0\0CR\x02\0" + tiff(RGB)[12:], "RAW file"),
]


SCAN = JPEG.index(b"\xff\xda")
QUIRKS = {
    "padding": JPEG.replace(b"\xff\xdb", b"\0\0\xff\xff\xdb", 1),
    "padding before the scan": JPEG[:SCAN] + bytes(7) + JPEG[SCAN:],
    "zero scan parameters": JPEG[: SCAN + 11] + bytes(3) + JPEG[SCAN + 14 :],
    "padding at the start": JPEG[:2] + bytes(4) + JPEG[2:],
    "broken notes": JPEG[:2] + b"\xff\xfe\0\0\xff\xee\0\7Adobe\xff\xe0\0\7JFIF\0" + JPEG[2:],
    "unknown version": JPEG.replace(b"JFIF\0\1", b"JFIF\0\2"),
    "broken EXIF": JPEG[:2] + b"\xff\xe1\0\x10Exif\0\0nonsense" + JPEG[2:],
    "broken profile": JPEG[:2] + b"\xff\xe2\0\x12ICC_PROFILE\0\5\1ab" + JPEG[2:],
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_harmless_quirk_of_a_jpeg_changes_nothing_and_hides_no_damage(quirk):
    np.testing.assert_array_equal(decode(QUIRKS[quirk]).pixels, decode(JPEG).pixels)
    with pytest.raises(UnusableImageError, match="cut short"):
        decode(QUIRKS[quirk][:-400] + b"\xff\xd9")


@pytest.mark.parametrize(("data", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_what_cannot_be_trusted_is_refused_by_name(data, cause):
    with pytest.raises(UnusableImageError, match=cause):
        decode(data)


@pytest.mark.parametrize("compression", ["lzw", "zlib"])
@pytest.mark.parametrize("tile", [None, (16, 16)])
@pytest.mark.parametrize("blank", [50, 4000])
def test_a_compressed_tiff_with_a_blank_end_is_refused(compression, tile, blank):
    data = tiff(DEEP, compression=compression, rowsperstrip=8, tile=tile)
    with pytest.raises(UnusableImageError, match="damaged"):
        decode(data[:-blank] + bytes(blank))


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def spoiled(data, junk):
    middle = len(data) // 2
    return data[:middle] + junk + data[middle + len(junk) :]


PNG = saved(GREY, "png")
WARNED_OF = {
    "fax 4": spoiled(saved(GREY > 200, "tiff", compression="group4"), b"\0\x10\0"),
    "fax 3": spoiled(saved(GREY > 200, "tiff", compression="group3"), b"\0\x10\0"),
    "jpeg in tiff": spoiled(tiff(RGB, compression="jpeg"), b"\xff\xd9"),
    "deflate": spoiled(tiff(RGB, compression="zlib"), b"x"),
    "png with more rows than it states": PNG[:8]
    + chunk(b"IHDR", struct.pack(">II", 56, 30) + PNG[24:29])
    + PNG[33:],
}


@pytest.mark.parametrize("name", WARNED_OF)
def test_a_decoders_warning_is_a_refusal(name):
    with pytest.raises(UnusableImageError, match="damaged"):
        decode(WARNED_OF[name])


def test_a_warning_about_a_note_is_none(caplog):
    np.testing.assert_array_equal(decode(PNG[:33] + chunk(b"iCCP", b"x\0\0junk") + PNG[33:]).pixels, GREY)
    unsorted = bytearray(tiff(GREY, compression="lzw", description="no zero at its end", metadata=None))
    unsorted[10:34] = unsorted[22:34] + unsorted[10:22]
    np.testing.assert_array_equal(decode(bytes(unsorted).replace(b"end\0", b"end!")).pixels, GREY)
    assert not [record for record in caplog.records if record.name == "imagecodecs"]


def test_a_last_strip_that_is_padded_to_full_height_is_read():
    strips = [zlib.compress(np.resize(GREY[top:], (16, 56)).tobytes()) for top in (0, 16, 32)]
    data = tiff(iter(strips), shape=GREY.shape, dtype="u1", compression="zlib", rowsperstrip=16)
    np.testing.assert_array_equal(decode(data).pixels, GREY)


def bmp(bits, compression, extra):
    header = struct.pack("<IiiHHI20x", 40, 4, 4, 1, bits, compression) + extra
    return b"BM" + struct.pack("<I4xI", 78 + len(header), 14 + len(header)) + header + bytes(range(64))


def with_compression(number):
    data = tiff(GREY, compression="lzw")
    return data.replace(struct.pack("<HHIH", 259, 3, 1, 5), struct.pack("<HHIH", 259, 3, 1, number))


NOT_READ = {
    "bit fields": bmp(32, 3, struct.pack("<III", 0xFF000000, 0xFFF, 0xFF0000)),
    "png in a bmp": bmp(24, 5, b""),
    "64-bit bmp": bmp(64, 0, b""),
    "jbig": with_compression(34661),
    "a maker's compression": with_compression(40000),
    "jpeg-ls": imagecodecs.jpegls_encode(GREY),
    "apple's png": PNG[:8] + chunk(b"CgBI", bytes(4)) + PNG[8:],
}


@pytest.mark.parametrize("name", NOT_READ)
def test_a_kind_that_is_not_read_is_not_called_damaged(name):
    with pytest.raises(UnusableImageError, match=r"this kind of \w+ file is not read.*save it as PNG"):
        decode(NOT_READ[name])


def test_a_thumbnail_page_is_no_second_page():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(RGB)
        writer.write(RGB[::4, ::4], subfiletype=1)
    np.testing.assert_array_equal(decode(file.getvalue()).pixels, RGB)


FILES = [data for data, _ in SAME.values()] + [JPEG, dng(DEEP / 65535), dng(DEEP / 65535, compressed=True)]


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(range(len(FILES))), st.floats(0, 1))
def test_a_cut_file_is_refused_or_whole(which, share):
    data = FILES[which]
    try:
        pixels = decode(data[: int(share * len(data))]).pixels
    except UnusableImageError:
        return
    np.testing.assert_array_equal(pixels, decode(data).pixels)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(range(len(FILES))), st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_a_damaged_header_gives_a_valid_frame_or_a_refusal(which, at, junk):
    data = FILES[which]
    try:
        frame = decode(data[:at] + junk + data[at + len(junk) :])
    except UnusableImageError:
        return
    assert frame.pixels.shape[2:] == {1: (), 3: (3,)}[frame.format.channels]


def test_threads_do_not_disturb_each_other():
    with ThreadPoolExecutor(4) as pool:
        frames = list(pool.map(decode, FILES * 3))
    for frame, data in zip(frames, FILES * 3, strict=True):
        np.testing.assert_array_equal(frame.pixels, decode(data).pixels)


RELEASED = ScanLayout(any_known_map=True)


def test_a_colour_map_is_guessed_only_for_a_released_model():
    coloured = cv2.applyColorMap(RAMP, cv2.COLORMAP_JET)[..., ::-1].copy()
    np.testing.assert_array_equal(decode(saved(coloured, "png")).pixels, coloured)
    facts = {"simulated": True, "variant": "", "software": "", "mm_per_px": None, "baseline": {}}
    layouts = [ModelFacts(format=number, method="mfl", **facts).layout for number in (1, 2, 3)]
    assert [decode(saved(coloured, "png"), layout=each).format.channels for each in layouts] == [1, 1, 3]


def test_opencv_jet_is_inverted_exactly():
    coloured = cv2.applyColorMap(RAMP, cv2.COLORMAP_JET)[..., ::-1].copy()
    np.testing.assert_array_equal(decode(saved(coloured, "png"), layout=RELEASED).pixels, RAMP, strict=True)
    coloured[3, 5] = (1, 2, 3)
    with pytest.raises(UnusableImageError, match="pseudo-colour"):
        conform(decode(saved(coloured, "png"), layout=RELEASED), Frame(RAMP).format)


@pytest.mark.parametrize("name", ["jet", "turbo", "viridis", "plasma", "inferno", "magma", "cividis"])
def test_matplotlib_maps_are_inverted_as_far_as_their_colours_differ(name):
    colours = matplotlib.colormaps[name]
    levels = decode(saved(colours(RAMP, bytes=True), "png"), layout=RELEASED).pixels
    np.testing.assert_array_equal(colours(levels, bytes=True), colours(RAMP, bytes=True))
    assert np.abs(levels.astype(int) - RAMP).max() <= 2


def test_conform_converts_only_what_is_exact():
    eight, sixteen = Frame(GREY).format, Frame(DEEP[..., 0]).format
    floating = PixelFormat(channels=1, sample="float32")
    np.testing.assert_array_equal(conform(Frame(GREY * np.uint16(257)), eight), GREY, strict=True)
    np.testing.assert_array_equal(conform(Frame(GREY.astype(np.uint16), grid=True), eight), GREY, strict=True)
    np.testing.assert_array_equal(conform(Frame(DEEP[..., 0], grid=True), floating), DEEP[..., 0])
    assert conform(Frame(GREY * 0), Frame(RGB).format).shape == RGB.shape
    assert conform(Frame(RGB), Frame(RGB).format) is RGB
    for frame, wanted in [
        (Frame(DEEP[..., 0]), eight),
        (Frame(DEEP[..., 0], grid=True), eight),
        (Frame(GREY / np.float32(8), grid=True), sixteen),
        (Frame(GREY), sixteen),
        (Frame(GREY), Frame(RGB).format),
        (Frame(RGB), eight),
        (Frame(DEEP, raw=True), Frame(DEEP).format),
    ]:
        with pytest.raises(UnusableImageError, match=f"is {frame.format}, but .* trained on {wanted}"):
            conform(frame, wanted)


@pytest.mark.parametrize("pixels", [RGB, DEEP // 16, DEEP[..., 0], GREY / np.float32(-8)])
@pytest.mark.parametrize("field", [False, True])
def test_a_crop_of_a_picture_looks_as_it_does_in_the_whole(pixels, field):
    whole = picture(pixels, field=field)
    assert whole.dtype == np.uint8
    assert np.ptp(whole) > 200
    np.testing.assert_array_equal(picture(pixels, box=(-3, 5, 20, 10), field=field), whole[5:15, :17])
    np.testing.assert_array_equal(Image.open(io.BytesIO(png(whole))), whole)
    assert picture(pixels, max_side=28).shape[:2] == (20, 28)
    assert picture(pixels, 2).mean() > picture(pixels).mean()


def test_real_camera_files(reference_data):
    folder = reference_data("camera-files")
    planar, plain = (read_frame(folder / f"flower-rgb-{kind}-16.tif").pixels for kind in ("planar", "contig"))
    np.testing.assert_array_equal(planar, plain)
    by_opencv = cv2.imread(folder / "flower-rgb-contig-16.tif", cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(plain, by_opencv[..., ::-1])
    assert read_frame(folder / "Canon_EOS_1000D.jpg").pixels.shape == (3888, 2592, 3)
    assert read_frame(folder / "RAW_CANON_G2.CRW").pixels.shape == (1720, 2312, 3)


def test_real_pseudo_colour_scans(reference_data):
    for path in reference_data("mfl-weld").glob("*.png"):
        np.testing.assert_array_equal(
            cv2.applyColorMap(read_frame(path, RELEASED).pixels, cv2.COLORMAP_JET), cv2.imread(path)
        )
