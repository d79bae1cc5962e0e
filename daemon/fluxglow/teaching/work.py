"""The long steps of teaching. They run in a process of their own, through the ordinary commands."""

import os
import runpy
import shutil
import sys
from contextlib import closing
from pathlib import Path
from typing import Literal

from fluxglow.artifacts.qualification import TRIALS
from fluxglow.domain.errors import FluxglowError, RefusedError
from fluxglow.domain.message import Message
from fluxglow.imaging.decode import read_frame
from fluxglow.imaging.picture import png
from fluxglow.records.database import Database
from fluxglow.retraining.dataset import TaughtSetup, export_dataset
from fluxglow.runtime.children import link_to_station
from fluxglow.runtime.files import write_atomic
from fluxglow.runtime.progress import say
from fluxglow.teaching.collection import collected
from fluxglow.teaching.outline import mask_of
from fluxglow.teaching.workbook import Workbook

Kind = Literal["train", "dataset", "map", "qualify"]
LOG, EXIT, ORDER = "log.txt", "exit", "order.json"
MODEL, ARCHIVE, PLAN = "trained.model", "dataset.zip", "plan.toml"


class Order(Message):
    kind: Kind
    by: str
    time: str
    state_dir: Path
    recipe: Path
    revision: int
    panels: Path | None = None  # the recipe under which flat crack panels have been collected
    network: bool = True  # train with the pretrained network, which may have to be fetched
    review_rate: float | None = None
    leave_out: list[str] = []  # the specimens that the model was trained on


def _export(order: Order, book: Workbook, out: Path) -> Path:
    recipe, views = book.recipe, book.views
    numbers = range(1, recipe.views + 1)
    if lacking := [number for number in numbers if number not in views]:
        raise RefusedError(f"view {lacking[0]} of {recipe.part_number} has no scale yet; set it up first")
    masks = {}
    for number in numbers if order.kind != "qualify" else ():
        if (view := views[number]).outline:
            shape = read_frame(book.path.parent / view.picture).pixels.shape
            masks[view.result, number] = png(mask_of(view.outline, shape))
    setting = TaughtSetup(
        [views[number].mm_per_px for number in numbers],
        masks,
        frozenset(order.leave_out),
        order.kind == "qualify",
    )
    with closing(Database(order.state_dir)) as db:
        outcome = export_dataset(db, out, recipe.part_number, setting)
        if failed := len(collected(db, recipe.part_number).failed_undecided):
            say(f"Warning: this leaves out the parts that the model failed and nobody has decided ({failed})")
    for cause, count in outcome.left_out.most_common():
        say(f"Left out {count}: {cause}")
    if not outcome.images:
        raise RefusedError(f"no further part of {recipe.part_number} has been decided, and searched all over")
    for _, number in masks.keys() - outcome.masked:
        raise RefusedError(
            f"the part that view {number} was set up on gives no label; decide it, or choose another"
        )
    return out


def own_model(book: Workbook) -> Path:
    if (path := book.recipe.model_beside(book.path)) is None:
        raise RefusedError("this part number has no model of its own yet")
    return path


def _command(*words: object) -> int:
    sys.argv = ["fluxglow", *map(str, words)]
    try:
        runpy.run_module("fluxglow", run_name="__main__")
    except SystemExit as end:
        return int(end.code or 0)
    return 0


def _do(order: Order, folder: Path) -> int:
    book, data = Workbook(order.recipe), folder / "data"
    if order.kind == "map":
        # Imported here, since the console takes its orders from this module and has no use for a model.
        from fluxglow.inspection.coverage_maps import write_coverage

        print(*write_coverage(own_model(book), book.recipe, folder), sep="\n")
        return 0
    parts = _export(order, book, data / "parts")
    if order.kind == "qualify":
        given = ["--recipe", book.path, "--plan", folder / PLAN, "--approver", order.by]
        return _command("qualify", own_model(book), parts, *given, "--out", book.folder / TRIALS)
    panels = ["--panels", _export(order, Workbook(order.panels), data / "panels")] if order.panels else []
    if order.kind == "train":
        options = [] if order.network else ["--backbone", "none"]
        options += ["--review-rate", str(order.review_rate)] if order.review_rate else []
        return _command(
            "train", "fpi", parts, *panels, *options, "--recipe", book.path, "--out", folder / MODEL
        )
    shutil.make_archive(str(folder / ARCHIVE.removesuffix(".zip")), "zip", data)
    return 0


def main() -> None:
    folder = Path(link_to_station().recv_bytes().decode())
    with (folder / LOG).open("w", encoding="utf-8") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    os.nice(19)  # the line comes first
    code = 2
    try:
        code = _do(Order.model_validate_json((folder / ORDER).read_bytes()), folder)
    except (FluxglowError, OSError) as error:
        say(f"Stopped: {error}")
    finally:
        sys.stdout.flush()
        shutil.rmtree(folder / "data", ignore_errors=True)
        write_atomic(folder / EXIT, str(code).encode())


if __name__ == "__main__":
    main()
