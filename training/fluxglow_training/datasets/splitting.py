"""Dividing a data set, by specimen, into one to train on and one to test on."""

import random
from collections.abc import Iterator
from pathlib import Path

from fluxglow.domain.errors import DataError
from fluxglow.tables.reader import read_table
from fluxglow_training.datasets.audit import Audit, audit
from fluxglow_training.datasets.folder import FACTS, labels_file, require_labels
from fluxglow_training.datasets.fpi_labels import CLEAN
from fluxglow_training.datasets.load import load
from fluxglow_training.datasets.paths import Finder
from fluxglow_training.datasets.writing import path_from, write_dataset

SIDES = ("train", "test")
_PATH_COLUMNS = ("image", "mask", "part_mask")


def _held_out(found: Audit, share: float, seed: int, for_training: set[str]) -> set[str]:
    """That share of the flawed specimens and of the sound ones, with some of each left on either side."""
    parts: dict[str, list[str]] = {}
    for specimen, part in sorted(found.parts.items()):
        parts.setdefault(part, []).append(specimen)
    groups = list(parts.values())
    random.Random(seed).shuffle(groups)
    flawed = [group for group in groups if found.flawed.intersection(group)]
    sound = [group for group in groups if not found.flawed.intersection(group)]
    if len(flawed) < 2:
        raise DataError(
            f"a split needs two specimens with flaws, one for each side; there is {len(flawed) or 'none'}"
        )
    held: set[str] = set()
    for kind in (flawed, sound):
        free = [group for group in kind if for_training.isdisjoint(group)]
        held.update(*free[: min(max(1, round(share * len(kind))), len(kind) - 1)])
    return held


def split(folder: Path, out: Path, share: float, seed: int) -> Iterator[str]:
    """Write `out/train` and `out/test`, and describe each."""
    if existing := next(
        filter(None, (Finder(out / s).find(FACTS) or labels_file(out / s) for s in SIDES)), None
    ):
        raise DataError(f"{existing}: exists already; delete it, or name another folder with --out")
    dataset, files = load(folder), Finder(folder)
    found = audit(dataset)
    found.warn_of_polarity()
    specimen_of = {sample.image: sample.specimen for sample in dataset.samples}
    table, described = read_table(require_labels(folder), ["image"]), files.find(FACTS)
    columns = [name for name in _PATH_COLUMNS if table.position(name) is not None]
    table = read_table(table.path, columns, ["view"] if "part_mask" in columns else [])
    places = {column: table.position(column) or 0 for column in columns}
    # A view's part mask is drawn on one image, which training must then have.
    outlined = {row.cells["view"]: row for row in table.rows if row.cells.get("part_mask")}.values()
    kept = {specimen_of[files.require(row.cells["image"], "image", row.where)] for row in outlined}
    held = _held_out(found, share, seed, kept)
    for side in SIDES:
        own = held if side == "test" else set(found.parts) - held
        rows, images = [], set()
        for row in table.rows:
            if specimen_of[image := files.require(row.cells["image"], "image", row.where)] in own:
                cells = list(row.line)
                for column, at in places.items():
                    if (text := row.cells[column]) and text.casefold() != CLEAN:
                        cells[at] = path_from(out / side, files.require(text, column, row.where))
                rows.append(cells)
                images.add(image)
        write_dataset(
            out / side, table.header, rows, described.read_bytes() if described else b"", table.separator
        )
        flawed = len(own & found.flawed)
        yield f"{out / side}: {len(images)} images of {len(own)} specimens, {flawed} of them with flaws"
