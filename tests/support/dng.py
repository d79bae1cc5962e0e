"""Synthetic camera RAW files, so that no test or benchmark needs a camera's."""

import io

import imagecodecs
import numpy as np
import rawpy
import tifffile

BLACK, WHITE = 2048, 16383
# XYZ to camera, in ten-thousandths: sRGB's, so that the daylight balance is neutral.
_MATRIX = (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570)
_RATIONAL, _SHORT, _BYTE, _TEXT = 10, 3, 1, 2


def _mosaic(light, sites):
    mosaic = np.empty(light.shape[:2], np.float32)
    for at, colour in enumerate(sites):
        mosaic[at // 2 :: 2, at % 2 :: 2] = light[at // 2 :: 2, at % 2 :: 2, colour]
    return mosaic


def dng(light, pattern="RGGB", orientation=1, compressed=False, clip=None, tile=None, margin=0):
    """`light` is linear RGB from 0 to 1. Like a camera's file, this starts with a thumbnail.

    With no `pattern` all three colours are stored. `compressed` is lossless JPEG, as in a CR2, in one strip
    or in square tiles. `clip` is the light at which the sensor is full, which the file then states.
    A `margin` of sites that see no light lies all round.
    """
    light = np.minimum(light, clip) if clip else light
    sites = ["RGB".index(colour) for colour in pattern or ""]
    counts = np.rint(BLACK + (_mosaic(light, sites) if pattern else light) * (WHITE - BLACK)).astype(
        np.uint16
    )
    counts = np.pad(counts, margin, constant_values=BLACK) if margin else counts
    camera = [
        (50706, _BYTE, 4, (1, 4, 0, 0)),
        (50708, _TEXT, 0, "Synthetic"),
        (50721, _RATIONAL, 9, [part for value in _MATRIX for part in (value, 10000)]),
        (50778, _SHORT, 1, 21),
        (274, _SHORT, 1, orientation),
    ]
    camera += [(50734, 5, 1, (round(clip * 1000), 1000))] if clip else []
    sensor = [(50714, _SHORT, 1, BLACK), (50717, _SHORT, 1, WHITE)]
    if pattern:
        sensor += [(33421, _SHORT, 2, (2, 2)), (33422, _BYTE, 4, sites)]
    if margin:
        sensor += [(50829, _SHORT, 4, (margin, margin, *(side - margin for side in counts.shape)))]
    layout = {"data": counts}
    if compressed:
        pieces = [counts]
        if tile:
            pieces = [
                counts[y : y + tile, x : x + tile]
                for y in range(0, counts.shape[0], tile)
                for x in range(0, counts.shape[1], tile)
            ]
        pairs = (np.ascontiguousarray(piece).reshape(len(piece), -1, 2) for piece in pieces)
        blocks = (
            imagecodecs.jpeg8_encode(each, lossless=True, bitspersample=16, predictor=1) for each in pairs
        )
        layout = {"data": blocks, "shape": counts.shape, "dtype": "uint16", "compression": "jpeg"}
        layout |= {"tile": tile and (tile, tile)}
        layout |= {"bitspersample": 16, "compressionargs": {"lossless": True, "bitspersample": 16}}
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as tiff:
        tiff.write(
            np.full((24, 32, 3), 90, np.uint8), subfiletype=1, subifds=1, extratags=camera, metadata=None
        )
        kind = "cfa" if pattern else "linear_raw"
        tiff.write(**layout, photometric=kind, rowsperstrip=len(counts), extratags=sensor, metadata=None)
    return file.getvalue()


def by_libraw(data):
    """Linear, through rawpy's default demosaicing."""
    with rawpy.imread(io.BytesIO(data)) as raw:
        options = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16, "adjust_maximum_thr": 0}
        return raw.postprocess(output_color=rawpy.ColorSpace.raw, **options)
