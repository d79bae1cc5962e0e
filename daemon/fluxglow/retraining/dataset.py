"""Inspectors' decisions as a data set that `fluxglow train` takes."""

import io
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from fluxglow.domain.decision import Decision
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Pixels
from fluxglow.domain.identity import part_key
from fluxglow.domain.result import ImageRef, Result
from fluxglow.domain.scene import Scene
from fluxglow.domain.text import printable
from fluxglow.imaging.decode import decode
from fluxglow.imaging.layout import AS_STORED
from fluxglow.imaging.picture import png
from fluxglow.records.changes import last_revision
from fluxglow.records.database import Database, RecordsError
from fluxglow.records.decisions import decisions_in_force
from fluxglow.records.evidence import image_path, model_facts, verified_bytes
from fluxglow.records.journal import doubts_on
from fluxglow.records.search import result_for
from fluxglow.retraining.labels import LabelledSpot, NoTruthError, crack_mask, spots_in
from fluxglow.runtime.files import write_atomic
from fluxglow.runtime.progress import track
from fluxglow.tables.spreadsheet import write_csv

SIZES = ("length_mm", "width_mm", "depth_mm")
PLACE = ("kind", "x_px", "y_px", "box_width_px", "box_height_px")
LABELS = {"fpi": ("image", "mask", "view"), "mfl": ("image", *SIZES, *PLACE)}
ORIGIN = ("specimen", "result", "inspector", "decided")
Row = list[object]


@dataclass
class ExportOutcome:
    images: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # images, by cause
    masked: set[tuple[str, int]] = field(default_factory=set)  # the keys of the part masks that were used


@dataclass(frozen=True)
class TaughtSetup:
    """What a Level 3 has taught of a part number. It stands over what any model says."""

    mm_per_px: list[float]  # for each view
    part_masks: Mapping[tuple[str, int], bytes]  # PNG files, by a result's id and a view
    leave_out: frozenset[str]  # specimens, as `part_key` folds them
    for_trial: bool


def _save(out: Path, name: str, data: bytes) -> str:
    write_atomic(out / name, data)
    return name


def _save_readings(out: Path, stem: str, pixels: Pixels) -> str:
    if pixels.dtype.kind == "u":
        return _save(out, f"{stem}.png", png(pixels))
    grid = io.BytesIO()
    np.save(grid, pixels)
    return _save(out, f"{stem}.npy", grid.getvalue())


def _flaw(spot: LabelledSpot) -> Row:
    """Whatever sizes were measured, and its place."""
    sizes = [getattr(spot.measured, name, None) or "" for name in SIZES]
    if found := spot.found:
        return [*sizes, found.kind, found.x_px, found.y_px, *found.box_px[2:]]
    x, y = (spot.points.min(axis=0) + spot.points.max(axis=0)) / 2
    return [*sizes, "flaw", x, y, "", ""]


def _probe(scene: Scene | None) -> dict[str, object]:
    """What dataset.toml says of the probe. A result without a scene is from a tube with one pitch."""
    return {"mm_per_sensor": scene and scene.mm_per_row, "wraps": scene is None or scene.wraps}


class _Writer:
    def __init__(self, db: Database, out: Path, setting: TaughtSetup | None) -> None:
        self.rows: list[Row] = []
        self.masked: set[tuple[str, int]] = set()
        self._setting = setting
        self._db, self._out = db, out
        self._kind: tuple[str, dict[str, object]] | None = None  # of the first image that is taken
        self._simulated = False
        self._met: set[str | None] = set()
        self._part_masks: dict[int, tuple[str, str]] = {}  # by view: an image, and the mask of its part

    def add(self, result: Result, decision: Decision, image: ImageRef) -> None:
        specimen = printable("/".join(filter(None, [result.folder, result.part]))).strip() or result.id
        if self._setting and part_key(specimen) in self._setting.leave_out:
            raise NoTruthError("the model was trained on its part")
        if self._setting and not 1 <= image.view <= len(self._setting.mm_per_px):
            raise NoTruthError("the recipe has no such view")
        path = image_path(self._db, result, image)
        if image.view in doubts_on(self._db, result.id):
            raise NoTruthError("the image may show another part")
        # Even a later decision that proves nothing puts an earlier one on the same picture in doubt.
        if image.sha256 in self._met:
            raise NoTruthError("the same image has a later decision")
        self._met.add(image.sha256)
        spots = spots_in(
            result, decision, image.view, for_trial=bool(self._setting and self._setting.for_trial)
        )
        facts = model_facts(self._db.state_dir, result.model.sha256) if result.model.sha256 else None
        scene = next((scene for scene in result.scenes if scene.view == image.view), None)
        stated = facts.model_dump(include={"mm_per_px", "polarity", "wall_mm"}) if facts else {}
        if facts and facts.view_scales:
            last = max(facts.view_scales)
            stated["mm_per_px"] = [
                facts.view_scales.get(n, facts.view_scales[last]) for n in range(1, last + 1)
            ]
        if self._setting:
            stated = {"mm_per_px": self._setting.mm_per_px, "polarity": "bright"}
        layout = (facts.layout if facts else AS_STORED).of(scene)
        kind = result.method, stated | (_probe(scene) if result.method == "mfl" else {})
        if self._kind and kind != self._kind and (facts or result.method != self._kind[0]):
            raise NoTruthError(
                "its method, scale, polarity, probe or wall differs from the latest decisions'"
            )
        name = f"images/{result.sequence:07}-{image.view}{path.suffix}"
        data = verified_bytes(path, image)
        pixels = decode(data, image.name, layout).pixels
        if result.method == "fpi":
            labels = [[*self._plate(name, data, pixels, spots), image.view]]
            if self._setting:
                if mask := self._setting.part_masks.get((result.id, image.view)):
                    self.masked.add((result.id, image.view))
                    self._part_masks[image.view] = (
                        name,
                        _save(self._out, f"masks/part-{image.view}.png", mask),
                    )
            elif facts and scene and facts.is_masked(image.view):
                self._outline(name, scene)
        else:
            turned = scene is not None and scene.transposed
            if turned or layout.stated != AS_STORED:  # the labels' places are in the scan as it was read
                name = _save_readings(
                    self._out, name.removesuffix(path.suffix), pixels.T if turned else pixels
                )
            else:
                _save(self._out, name, data)
            flaws = [_flaw(spot) for spot in spots if spot.crack] or [[0] * len(SIZES) + [""] * len(PLACE)]
            labels = [[name, *flaw] for flaw in flaws]
        self.rows += [[*label, specimen, result.id, decision.inspector, decision.time] for label in labels]
        self._kind, self._simulated = self._kind or kind, self._simulated or result.simulated

    def _plate(self, name: str, data: bytes, pixels: Pixels, spots: list[LabelledSpot]) -> Row:
        if not any(spot.crack for spot in spots):
            return [_save(self._out, name, data), "none"]
        mask = crack_mask(spots, pixels.shape)
        if not 0 < np.count_nonzero(mask) <= mask.size / 2:
            raise NoTruthError("its cracks lie outside the image, or cover most of it")
        return [_save(self._out, name, data), _save(self._out, f"masks/{Path(name).stem}.png", png(mask))]

    def _outline(self, name: str, scene: Scene) -> None:
        """Without it, the next model would take a lit fixture for the part."""
        if scene.outline_px and scene.view not in self._part_masks:
            mask = np.zeros(scene.size_px[::-1], np.uint8)
            cv2.fillPoly(mask, [np.array(ring, np.int32) for ring in scene.outline_px], (255,))
            self._part_masks[scene.view] = (
                name,
                _save(self._out, f"masks/{Path(name).stem}-part.png", png(mask)),
            )

    def finish(self) -> None:
        """The labels go last, so that an interrupted export is no data set."""
        if self._kind is None:
            return
        method, facts = self._kind
        facts = facts | {
            "simulated": self._simulated,
            "labels_drawn_on": "upright" if method == "fpi" else None,
            "sensors_in": "rows" if method == "mfl" else None,
        }
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in facts.items() if value is not None]
        write_atomic(self._out / "dataset.toml", "".join(lines).encode())
        table = io.StringIO()
        header, rows = [*LABELS[method], *ORIGIN], sorted(self.rows, key=lambda row: str(row[0]))
        if outlined := dict(self._part_masks.values()):
            header, rows = [*header, "part_mask"], [[*row, outlined.get(str(row[0]), "")] for row in rows]
        write_csv(table, header, rows)
        write_atomic(self._out / "labels.csv", table.getvalue().encode("utf-8-sig"))


def _decided(db: Database, part_number: str | None) -> list[tuple[Result, Decision]]:
    """A part number that has a model of its own is trained by itself."""
    every = [(result_for(db, decision.sequence), decision) for decision in decisions_in_force(db)]
    if part_number:
        return [pair for pair in every if part_key(pair[0].part_number or "") == part_key(part_number)]
    numbers, setup = {part_key(result.part_number or "") for result, _ in every}, last_revision(db)
    if len(numbers) > 1 and setup and (not setup.model or numbers & setup.recipes.models.keys()):
        raise RecordsError(
            "the decisions are on part numbers with models of their own; choose one with --recipe"
        )
    return every


def export_dataset(
    db: Database, out: Path, part_number: str | None = None, setting: TaughtSetup | None = None
) -> ExportOutcome:
    """Write every image whose truth an inspector has given. If there is none, nothing is written."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise RecordsError(f"{out} is in use; name a new or empty folder")
    writer, outcome = _Writer(db, out, setting), ExportOutcome()
    for result, decision in track(_decided(db, part_number), "Exporting"):
        for image in result.images:
            try:
                writer.add(result, decision, image)
            except (NoTruthError, UnusableImageError) as cause:
                outcome.left_out[str(cause)] += 1
    writer.finish()
    outcome.images, outcome.masked = len({row[0] for row in writer.rows}), writer.masked
    return outcome
