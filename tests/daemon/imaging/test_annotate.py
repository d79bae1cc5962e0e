import json
import shutil

import numpy as np

from fluxglow.domain.finding import Finding
from fluxglow.domain.result import Indication
from fluxglow.domain.scene import PlacedZone, Scene
from fluxglow.imaging.annotate import VERDICTS, annotated


def test_the_outline_zones_and_indications_are_drawn_where_they_lie():
    zone = PlacedZone(name="root", ignore=False, polygon_px=[(100, 100), (300, 100), (300, 300), (100, 300)])
    scene = Scene(
        size_px=(4800, 1000), outline_px=[[(20, 20), (4000, 20), (4000, 900), (20, 900)]], zones=[zone]
    )
    crack = Indication(
        x_px=0, y_px=0, box_px=(2000, 400, 200, 200), score=1, length_px=9, width_px=1, verdict="fail"
    )
    shown = annotated(np.zeros((1000, 4800), np.uint8), Finding("fail", [], [crack], scenes=[scene]), False)
    assert shown[10, 1000].all()
    assert shown[150, 100, 2] > 150 > shown[150, 100, 0]
    assert tuple(shown[250, 995]) == VERDICTS["fail"]
    assert not shown[200:300, 1000:1100].any()


def test_inspect_takes_a_folder_and_writes_pictures(cli, tmp_path, fpi_model, fpi_unseen):
    for part, plate in {"cracked": "000", "sound": "003"}.items():
        (tmp_path / part).mkdir()
        shutil.copy(fpi_unseen / f"plate-2-{plate}.png", tmp_path / part / "top.png")
    (tmp_path / "notes.txt").write_text("night shift")
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    done = cli("inspect", tmp_path, "--model", fpi_model, "--json", "--annotate", tmp_path / "out")
    verdicts = {result["part"]: result["verdict"] for result in map(json.loads, done.stdout.splitlines())}
    assert (done.returncode, list(verdicts)) == (1, ["cracked/top", "cut", "sound/top"])
    assert (verdicts["cracked/top"], verdicts["cut"]) == ("fail", "review")
    assert [path.parent.name for path in sorted(tmp_path.glob("out/*/top.annotated.png"))] == [
        "cracked",
        "sound",
    ]
