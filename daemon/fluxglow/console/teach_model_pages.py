"""Teaching a part number: training its model or taking one in, the trial, and the signature."""

import io
import json
import zipfile
import zlib
from functools import partial
from typing import Annotated, Any

import tomlkit
from fastapi import APIRouter, Header, HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from fluxglow.artifacts.model import MANIFEST, MAX_BYTES, read_model_bytes
from fluxglow.console.forms import number_in
from fluxglow.console.site import Anyone, Form, Viewer, Visit, see_other
from fluxglow.console.teach_desk import (
    JOBS,
    Book,
    address,
    books_of,
    commit,
    reload,
    resolution_warnings,
    scale_misfit,
    status_of,
    teacher,
)
from fluxglow.console.teach_pages import set_or_drop, whole_number
from fluxglow.domain.errors import RefusedError
from fluxglow.domain.identity import part_key
from fluxglow.domain.result import timestamp
from fluxglow.records.archive import QUALIFICATIONS
from fluxglow.records.evidence import ModelFacts
from fluxglow.teaching import trials
from fluxglow.teaching.jobs import can_train
from fluxglow.teaching.work import ARCHIVE, MODEL, PLAN, Kind, Order, own_model
from fluxglow.teaching.workbook import Workbook

# A report is a page of its own, with its style and pictures inside it, and no script.
REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
COUNTS = {
    "min_flaws": "flaws",
    "min_sound_parts": "sound parts",
    "max_wrong_passes": "wrong passes",
    "max_challenge_passes": "drawn-in cracks",
}
SIZES = {"max_held_up_percent": "good parts held", "max_a90_95_mm": "a90/95"}

router = APIRouter(prefix="/teach/{name}")


def _start(
    visit: Visit, book: Workbook, by: str, kind: Kind, files: dict[str, bytes], **more: object
) -> Response:
    if kind in ("train", "qualify") and not can_train():
        raise RefusedError("this station lacks the training extra; download the data set, and work elsewhere")
    site = visit.site
    known = {"kind": kind, "by": by, "time": timestamp(), "revision": len(book.history)}
    order = Order.model_validate(known | {"state_dir": site.db.state_dir, "recipe": book.path} | more)
    # A trial that fails withdraws the qualification in force, with no signature.
    JOBS.start(book, order, files, partial(reload, site) if kind == "qualify" else lambda: None)
    return see_other(address(book))


@router.post("/train")
def train(visit: Anyone, book: Book, form: Form) -> Response:
    by, panels = teacher(visit, form), books_of(visit.site).get(form.get("panels", ""))
    kind: Kind = "dataset" if form.get("where") == "elsewhere" else "train"
    held = number_in(form.get("held", ""), "good parts to hold")
    if held is not None and not 1 <= held <= 50:
        raise RefusedError("good parts to hold: give 1 to 50%")
    options = {"network": "plain" not in form, "review_rate": held and held / 100}
    return _start(visit, book, by, kind, {}, panels=panels and panels.path, **options)


@router.post("/map")
def map_coverage(visit: Anyone, book: Book, form: Form) -> Response:
    return _start(visit, book, teacher(visit, form), "map", {})


@router.post("/stop")
def stop(visit: Anyone, book: Book, form: Form) -> Response:
    teacher(visit, form)
    JOBS.stop()
    return see_other(address(book))


@router.get("/dataset.zip")
def dataset(visit: Viewer, book: Book) -> Response:
    if not ((job := JOBS.latest(book, "dataset")) and job.state == "done"):
        raise HTTPException(404, "no data set has been made for downloading")
    return FileResponse(job.folder / ARCHIVE, filename=f"{book.name}.zip")


@router.get("/coverage/{view}.png")
def coverage(visit: Viewer, book: Book, view: int) -> Response:
    job = JOBS.latest_maps(book)
    if not (path := job and job.maps.get(view)):
        raise HTTPException(404, "that view's coverage has not been mapped")
    return FileResponse(path)


def _manifest(model: bytes) -> Any:
    try:
        with zipfile.ZipFile(io.BytesIO(model)) as archive, archive.open(MANIFEST) as file:
            return json.loads(file.read(MAX_BYTES))
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, RecursionError):
        raise RefusedError("nothing was changed: that is no model file, or it is damaged") from None


def _put_in_service(visit: Visit, book: Workbook, form: dict[str, str], data: bytes, what: str) -> Response:
    by = teacher(visit, form)
    if misfit := scale_misfit(ModelFacts.model_validate(_manifest(data)), book.views):
        raise RefusedError(f"nothing was changed: {misfit}; train it again")
    name = book.keep("model", data, ".model")
    revision = book.edited(by, what, lambda document: set_or_drop(document, "model", name))
    try:
        return commit(visit, book, form, revision)
    except RefusedError:
        if not any(name in each.recipe for each in book.history):
            (book.path.parent / name).unlink()
        raise


@router.post("/use")
def use_trained(visit: Anyone, book: Book, form: Form) -> Response:
    teacher(visit, form)
    if not ((job := JOBS.latest(book, "train")) and job.state == "done"):
        raise RefusedError("no model has been trained here")
    return _put_in_service(visit, book, form, read_model_bytes(job.folder / MODEL), "took the trained model")


@router.post("/model")
async def upload(
    visit: Anyone, book: Book, x_csrf: Annotated[str, Header()] = "", x_seen: Annotated[str, Header()] = ""
) -> Response:
    """The body is the model file, and is read only once its sender is known."""
    form = {"csrf": x_csrf, "seen": x_seen}
    teacher(visit, form)
    data = await visit.request.body()
    return await run_in_threadpool(_put_in_service, visit, book, form, data, "uploaded a model")


def _trained_on(book: Workbook) -> list[str]:
    return [part_key(name) for name in _manifest(read_model_bytes(own_model(book)))["training"]["specimens"]]


@router.post("/qualify")
def qualify(visit: Anyone, book: Book, form: Form) -> Response:
    by, plan = teacher(visit, form), tomlkit.document()
    for key, words in COUNTS.items():
        set_or_drop(plan, key, whole_number(form, key, words))
    for key, words in SIZES.items():
        set_or_drop(plan, key, number_in(form.get(key, ""), words))
    trials.bring_failures(book, [book.path.parent, visit.site.db.state_dir / QUALIFICATIONS])
    return _start(
        visit, book, by, "qualify", {PLAN: tomlkit.dumps(plan).encode()}, leave_out=_trained_on(book)
    )


def _trial(book: Workbook, key: str) -> trials.Trial:
    if (
        found := next((each for each in trials.trials(book) if each.record.reference.id == key), None)
    ) is None:
        raise HTTPException(404, "this part number has no such trial")
    return found


@router.get("/trials/{key}")
def report(visit: Viewer, book: Book, key: str) -> Response:
    if (path := _trial(book, key).report) is None:
        raise HTTPException(404, "that trial's report is not here")
    return FileResponse(path, headers={"Content-Security-Policy": REPORT_POLICY})


@router.get("/trials/{key}/sign")
def signing(visit: Viewer, book: Book, key: str) -> Response:
    record = _trial(book, key).record
    return visit.page(
        "teach_sign.html",
        record=record,
        warnings=resolution_warnings(book),
        address=f"{address(book)}/trials/{record.reference.id}",
    )


@router.post("/trials/{key}")
def sign(visit: Anyone, book: Book, key: str, form: Form) -> Response:
    by, record, site = teacher(visit, form), _trial(book, key).record, visit.site
    if not site.logins.verify(by, form.get("password", ""), visit.address):
        raise RefusedError("that is not your password, so nothing was signed")
    if record.approver != by or not record.qualified:
        raise RefusedError("only a trial that met its plan can be signed, and only by the person who ran it")
    status = status_of(site, record.recipe.part_number)
    if not status or (status.model, book.recipe.reference) != (record.model.sha256, record.recipe):
        raise RefusedError("the model or the recipe has changed since that trial; run another")
    trials.publish(book, record)
    reload(site)
    if not ((status := status_of(site, record.recipe.part_number)) and status.qualification):
        raise RefusedError(f"it is signed, but not in force. {site.station.status().assisted_why or ''}")
    return see_other(address(book))
