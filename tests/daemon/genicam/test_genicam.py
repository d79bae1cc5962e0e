"""An industrial camera's pixels, and the tests that need Aravis's fake camera and so a namespace."""

import os
import subprocess
import sys

import numpy as np
import pytest

from fluxglow.imaging.decode import decode
from fluxglow.imaging.handed import HandedFrame, with_header
from fluxglow.sources.camera.faults import CameraError
from fluxglow.sources.genicam.pixels import unpack
from tests.support.fixtures import ROOT


def test_on_the_fake_gige_camera(tmp_path, mfl_model, mfl_unseen):
    files = ["tests/daemon/genicam/in_namespace.py", "tests/daemon/sources/test_contract.py"]
    inside = [
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "sh",
        sys.executable,
        "-m",
        "pytest",
        "-q",
        *files,
    ]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    environment |= {"FLUXGLOW_NAMESPACE": "1", "FLUXGLOW_BUILT": str(mfl_model.parent)}
    command = ["unshare", "--map-root-user", "--net", *inside, "--tb=short", f"--basetemp={tmp_path}/inner"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_the_top_level_is_white_and_no_two_levels_merge(bits):
    levels = unpack(np.arange(2**bits, dtype="<u2").tobytes(), f"Mono{bits}", (2**bits, 1))[0]
    assert (levels[0], levels[-1]) == (0, 65535) and (np.diff(levels.astype(int)) > 0).all()


@pytest.mark.parametrize("tile", ["RGGB", "GRBG", "GBRG", "BGGR"])
def test_each_bayer_pattern_gives_its_own_colours(tile):
    sites = np.tile(
        np.array([{"R": 200, "G": 100, "B": 10}[each] for each in tile], np.uint8).reshape(2, 2), (4, 4)
    )
    assert (unpack(sites.tobytes(), f"Bayer{tile[:2]}8", (8, 8)) == [200, 100, 10]).all()


def test_padding_is_left_out_and_what_does_not_fit_its_format_is_refused():
    assert unpack(bytes([1, 2, 3, 0, 4, 5, 6, 0]), "BGR8Packed", (1, 2), 1).tolist() == [
        [[3, 2, 1]],
        [[6, 5, 4]],
    ]
    for data, name in (
        (b"\0", "Mono12"),
        (b"\0\x10", "Mono12"),
        (b"\0\0", "Mono12Packed"),
        (b"\0\0", "Mono12p"),
    ):
        with pytest.raises(CameraError):
            unpack(data, name, (1, 1))


@pytest.mark.parametrize(("shape", "sample"), [((30, 41), "uint16"), ((30, 41, 3), "uint8")])
def test_a_handed_frame_is_not_copied_and_is_what_its_file_gives_later(shape, sample):
    pixels, exposure = (
        np.random.default_rng(0).integers(0, 255, shape, sample),
        {"shutter_s": 0.02, "iso": 200},
    )
    handed = HandedFrame.of(*with_header(pixels, exposure))
    now, later = decode(handed), decode(bytes(handed) + b"\0")
    assert np.shares_memory(now.pixels, handed.pixels) and now.exposure == later.exposure == exposure
    assert np.array_equal(now.pixels, pixels) and np.array_equal(later.pixels, pixels)
