"""A running station with a console, and records made by hand."""

import hashlib
import re
import uuid
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil

from fluxglow.acceptance.causes import DOUBTFUL_INDICATION
from fluxglow.console import users
from fluxglow.domain.causes import UNUSABLE_IMAGE
from fluxglow.domain.decision import Proposal
from fluxglow.domain.finding import Finding
from fluxglow.domain.result import ImageRef, Indication, ModelRef, Result, timestamp
from fluxglow.domain.source import Part, Shot
from fluxglow.imaging.picture import png
from fluxglow.records import journal
from fluxglow.records.archive import keep
from fluxglow.records.database import Database
from fluxglow.records.decisions import decide
from fluxglow.records.search import Query, decisions_on, find, last_sequence
from tests.support.broker import PATIENCE_S, wait_for

PASSWORD = "correct horse"
PLATE = np.random.default_rng(0).integers(20, 40, (384, 512), np.uint8)


def await_console(daemon):
    wait_for(lambda: "the console is at" in daemon.log, lambda: daemon.log)
    return re.search(r"the console is at (\S+)/", daemon.log)[1]


@cache
def _logins():
    """Made once, since hashing a password is slow on purpose."""
    with TemporaryDirectory() as folder:
        for name in ("ada", "bo", "wall"):
            users.add_user(Path(folder), name, PASSWORD, view_only=name == "wall")
        return Path(folder, users.FILE).read_bytes()


class Booth:
    """A station that is running, with its console and logins for `ada`, `bo` and the screen `wall`."""

    def __init__(self, daemon, verify=True):
        daemon.state.mkdir(exist_ok=True)
        (daemon.state / users.FILE).write_bytes(_logins())
        self.daemon = daemon if daemon.process else daemon.start()
        self.url, self._verify = self._await_console(), verify

    def _await_console(self):
        """At the station's own priority, where that is allowed: at its usual one, other tests starve it."""
        station = psutil.Process(self.daemon.process.pid)

        def hurried():
            for child in station.children():
                with suppress(psutil.Error):
                    child.nice(station.nice())
            return "the console is at" in self.daemon.log

        wait_for(hurried, lambda: self.daemon.log)
        return await_console(self.daemon)

    def restart(self):
        self.daemon.stop()
        self.daemon.start()
        self._await_console()

    def client(self, name=None):
        client = httpx.Client(base_url=self.url, timeout=PATIENCE_S, verify=self._verify, trust_env=False)
        if name:
            assert client.post("/login", data={"name": name, "password": PASSWORD}).status_code == 303
            client.csrf = re.search(r'name="csrf" value="(.*?)"', client.get("/search").text)[1]
        return client

    def inspect(self, image, part=None):
        part = part or f"SN-{uuid.uuid4().hex[:8]}"
        self.daemon.drop(f"{part}.png", image)
        found = wait_for(lambda: self.daemon.query("SELECT json FROM results WHERE part = ?", part), part)
        return Result.model_validate_json(found[0][0])

    def record(self, *images_and_indications, **fields):
        """A part whose result is made by hand."""
        fields.setdefault("part", f"SN-{uuid.uuid4().hex[:8]}")
        with closing(Database(self.daemon.state, write=True)) as db:
            return record(db, self.daemon.folder / "live.model", *images_and_indications, **fields)

    def decisions(self, result):
        with closing(Database(self.daemon.state)) as db:
            return decisions_on(db, result.sequence)


def post_decision(client, result, disposition, **fields):
    form = {"csrf": client.csrf, "disposition": disposition} | fields
    return client.post(f"/parts/{result.id}/decision", data=form)


def indication(x=20, y=20, verdict="review", **fields):
    known = {
        "x_px": x,
        "y_px": y,
        "box_px": (x - 5, y - 2, 10, 4),
        "score": 0.5,
        "length_px": 10,
        "width_px": 4,
    }
    return Indication(**known, verdict=verdict, rule=f"a mark at {x}", **fields)


def _cause(said):
    """A `Cause` as it is, or one about the whole part for a sentence."""
    return UNUSABLE_IMAGE(problem=said) if isinstance(said, str) else said


def record(
    db,
    model,
    views=(),
    indications=(),
    *,
    part="SN-1",
    others=(),
    doubt=None,
    method="fpi",
    time=None,
    **more,
):
    """Enter a part as a station would. Each of `views` is pixels, a file's bytes, or None for no image."""
    keep(db.state_dir, "model", model.read_bytes())
    accepted = Part(str(uuid.uuid4()), timestamp(), part, None)
    images, paths = [], {}
    for view, image in enumerate(views, 1):
        data = image if image is None or isinstance(image, bytes) else png(image)
        shot = Shot(f"{accepted.id} {view}", accepted, view, "image.png", doubt and _cause(doubt))
        journal.accept(db, shot, None)
        if path := journal.store_image(db, shot, data):
            paths[view] = path
        images.append(ImageRef(view=view, name=shot.name, sha256=data and hashlib.sha256(data).hexdigest()))
    held = [each for each in indications if each.verdict != "pass"]
    causes = [*map(_cause, others), *(DOUBTFUL_INDICATION(rule=e.rule).in_view(e.view) for e in held)]
    reasons = Finding("review", causes, views=len(views)).reasons
    result = Result(
        id=accepted.id,
        station="line-1",
        sequence=last_sequence(db) + 1,
        time=time or timestamp(),
        part=part,
        method=method,
        verdict="review" if reasons else "pass",
        reasons=reasons,
        causes=causes,
        indications=indications,
        model=ModelRef(sha256=hashlib.sha256(model.read_bytes()).hexdigest()),
        simulated=True,
        timing_ms={},
        images=images,
        **more,
    )
    with db.transaction():
        journal.conclude(db, result, paths)
    assert find(db, Query(), 1) == [result]
    return result


def say(db, result, disposition, *marks, **fields):
    """Each of `marks` is True, False, None, or a crack's measured (length, width, depth)."""
    sizes = ("length_mm", "width_mm", "depth_mm")
    marks = [
        {"crack": True, "measured": dict(zip(sizes, mark, strict=True))}
        if isinstance(mark, tuple)
        else {"crack": mark}
        for mark in marks
    ]
    return decide(
        db, Proposal(result=result.id, inspector="ada", disposition=disposition, marks=marks, **fields)
    )
