"""Whole files and unmounted shares."""

import io
import os

import cv2
import numpy as np
import pytest
import tifffile

from fluxglow.runtime.files import files_under
from fluxglow.sources.folder import mount
from fluxglow.sources.folder.config import FolderConfig
from fluxglow.sources.folder.inbox import Inbox
from fluxglow.sources.folder.mount import CLAIMS, Mount, UnmountedError
from fluxglow.sources.folder.whole import looks_whole

PIXELS = np.random.default_rng(0).integers(1, 255, (64, 96), np.uint8)


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


FILES = {
    "plain.tif": written(lambda file: tifffile.imwrite(file, PIXELS)),
    "directory last.tif": cv2.imencode(".tif", PIXELS)[1].tobytes(),
    "a.bmp": cv2.imencode(".bmp", PIXELS)[1].tobytes(),
    "trailer.jpg": cv2.imencode(".jpg", PIXELS)[1].tobytes() + bytes(100),
    "a.npy": written(lambda file: np.save(file, PIXELS)),
    "a.csv": written(lambda file: np.savetxt(file, PIXELS / 7, "%.3e", ";", "\r\n", header="gain 3")),
    "wide.txt": written(lambda file: np.savetxt(file, np.tile(PIXELS[:8], 400))),
    "utf-16.tsv": written(lambda file: np.savetxt(file, PIXELS, "%d", "\t")).decode().encode("utf-16"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_cut_short_is_told_without_decoding_it(tmp_path, name):
    path, data = tmp_path / name, FILES[name]
    for kept, whole in {len(data): True, len(data) * 7 // 10: False, 5: False, 0: False}.items():
        path.write_bytes(data[:kept])
        assert looks_whole(path, kept) == whole, kept


def test_a_share_is_missed_even_if_files_land_on_its_mount_point(tmp_path, monkeypatch):
    share, mounted = tmp_path / "the share", {"/"}
    share.mkdir()
    monkeypatch.setattr(os.path, "ismount", lambda path: str(path) in mounted)
    monkeypatch.setattr(mount, "FSTAB", tmp_path / "fstab")
    watched = Mount(share, tmp_path / "state")
    mount.FSTAB.write_text(f"# comment\n\n//probe/scans {tmp_path}/the\\040share cifs defaults 0 0\n")
    with pytest.raises(UnmountedError, match="not mounted"):
        watched.claim()  # at the very first start
    mount.FSTAB.unlink()
    mounted.add(str(share))
    watched.claim()

    mounted.remove(str(share))
    (share / CLAIMS).rmdir()
    (share / "A.png").touch()
    with pytest.raises(UnmountedError, match="not mounted"):
        watched.claim()
    (share / CLAIMS).mkdir()  # as the alarm says, if this is now the right folder
    watched.claim()


def test_a_file_servers_own_folders_are_no_parts_for_the_station_or_for_inspect(tmp_path):
    own = [
        "@Recycle",
        "#snapshot/2027-01-02",
        "#recycle",
        "lot/@eaDir",
        "@GMT-2027.01.02",
        "$RECYCLE.BIN",
        "~snapshot",
    ]
    parts = [tmp_path / name for name in ("#17/a.png", "#A.png", "lot/a.png")]
    for path in [*parts, *(tmp_path / folder / "a.png" for folder in [*own, "System Volume Information"])]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(FILES["a.bmp"])
    inbox = Inbox(FolderConfig(kind="folder", path=tmp_path))
    assert sorted(inbox.files()) == files_under(tmp_path) == parts
    inbox.close()
