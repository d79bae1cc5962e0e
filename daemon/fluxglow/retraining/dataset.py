"""Inspectors' decisions as a data set that `fluxglow train` takes."""

import io
import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fluxglow.domain.decision import Decision
from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import ImageRef, Result
from fluxglow.errors import UnusableImageError
from fluxglow.files import write_atomic
from fluxglow.imaging.decode import decode
from fluxglow.imaging.picture import png
from fluxglow.progress import track
from fluxglow.records.database import Database, RecordsError
from fluxglow.records.decisions import decisions_in_force
from fluxglow.records.evidence import image_path, model_facts, verified_bytes
from fluxglow.records.journal import doubts_on
from fluxglow.records.search import result_for
from fluxglow.retraining.labels import NoTruthError, Spot, crack_mask, measured_stretches, spots_in
from fluxglow.spreadsheet import write_csv
from fluxglow.text import printable

LABELS = {"fpi": ("image", "mask"), "mfl": ("image", "length_mm", "width_mm", "depth_mm")}
ORIGIN = ("specimen", "result", "inspector", "decided")
Row = list[object]


@dataclass
class Outcome:
    images: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # images, by cause


def _save(out: Path, name: str, data: bytes) -> str:
    write_atomic(out / name, data)
    return name


def _save_stretch(out: Path, stem: str, pixels: Pixels) -> str:
    if pixels.dtype.kind == "u":
        return _save(out, f"{stem}.png", png(pixels))
    grid = io.BytesIO()
    np.save(grid, pixels)
    return _save(out, f"{stem}.npy", grid.getvalue())


class _Writer:
    def __init__(self, db: Database, out: Path) -> None:
        self.rows: list[Row] = []
        self._db, self._out = db, out
        self._kind: tuple[str, dict[str, object]] | None = None  # of the first image that is taken
        self._simulated = False
        self._met: set[str | None] = set()

    def add(self, result: Result, decision: Decision, image: ImageRef) -> None:
        path = image_path(self._db, result, image)
        if image.view in doubts_on(self._db, result.id):
            raise NoTruthError("the image may show another part")
        # Even a later decision that proves nothing puts an earlier one on the same picture in doubt.
        if image.sha256 in self._met:
            raise NoTruthError("the same image has a later decision")
        self._met.add(image.sha256)
        spots = spots_in(result, decision, image.view)
        facts = model_facts(self._db.state_dir, result.model.sha256)
        kind = result.method, facts.model_dump(include={"mm_per_px", "polarity", "wall_mm"})
        if kind != (self._kind or kind):
            raise NoTruthError("its method, scale, polarity or wall differs from the latest decisions'")
        name = f"images/{result.sequence:07}-{image.view}{path.suffix}"
        data = verified_bytes(path, image)
        pixels = decode(data, image.name).pixels
        if result.method == "fpi":
            labels = [self._plate(name, data, pixels, spots)]
        else:
            labels = self._scan(name, data, pixels, spots, facts.min_columns)
        specimen = printable(result.part).strip() or result.id
        self.rows += [[*label, specimen, result.id, decision.inspector, decision.time] for label in labels]
        self._kind, self._simulated = kind, self._simulated or result.simulated

    def _plate(self, name: str, data: bytes, pixels: Pixels, spots: list[Spot]) -> Row:
        if not any(spot.crack for spot in spots):
            return [_save(self._out, name, data), "none"]
        mask = crack_mask(spots, pixels.shape)
        if not 0 < np.count_nonzero(mask) <= mask.size / 2:
            raise NoTruthError("its cracks lie outside the image, or cover most of it")
        return [_save(self._out, name, data), _save(self._out, f"masks/{Path(name).stem}.png", png(mask))]

    def _scan(self, name: str, data: bytes, pixels: Pixels, spots: list[Spot], fewest: int) -> list[Row]:
        if not any(spot.crack for spot in spots):
            return [[_save(self._out, name, data), 0, 0, 0]]
        rows: list[Row] = []
        for columns, size in measured_stretches(spots, pixels.shape[1], fewest):
            stem = f"images/{Path(name).stem}-{columns.start}"
            whole = len(spots) == 1
            saved = (
                _save(self._out, name, data) if whole else _save_stretch(self._out, stem, pixels[:, columns])
            )
            rows.append([saved, size.length_mm, size.width_mm, size.depth_mm])
        return rows

    def finish(self) -> None:
        """The labels go last, so that an interrupted export is no data set."""
        if self._kind is None:
            return
        method, facts = self._kind
        facts = facts | {
            "simulated": self._simulated,
            "labels_drawn_on": "upright" if method == "fpi" else None,
        }
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in facts.items() if value is not None]
        write_atomic(self._out / "dataset.toml", "".join(lines).encode())
        table = io.StringIO()
        write_csv(table, (*LABELS[method], *ORIGIN), sorted(self.rows, key=lambda row: str(row[0])))
        write_atomic(self._out / "labels.csv", table.getvalue().encode("utf-8-sig"))


def export_dataset(db: Database, out: Path) -> Outcome:
    """Write every image whose truth an inspector has given. If there is none, nothing is written."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise RecordsError(f"{out} is in use; name a new or empty folder")
    writer, outcome = _Writer(db, out), Outcome()
    for decision in track(decisions_in_force(db), "Exporting"):
        result = result_for(db, decision.sequence)
        for image in result.images:
            try:
                writer.add(result, decision, image)
            except (NoTruthError, UnusableImageError) as cause:
                outcome.left_out[str(cause)] += 1
    writer.finish()
    outcome.images = len(writer.rows)
    return outcome
