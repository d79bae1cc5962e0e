"""A result as the pages show it: its views, and its indications with the gravest first."""

from contextlib import suppress
from functools import cached_property
from typing import Annotated

from fastapi import Depends, HTTPException

from fluxglow.bundle.pulls import is_placed, spoils_sizes
from fluxglow.console.pictures import PictureSource
from fluxglow.console.site import Site, Viewer
from fluxglow.console.standing import gravity
from fluxglow.console.views import ShownView
from fluxglow.domain.decision import Decision
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.result import Indication, Result
from fluxglow.domain.scene import Scene
from fluxglow.imaging.layout import AS_STORED
from fluxglow.records.blind import blinded, is_blind
from fluxglow.records.causes import other_causes
from fluxglow.records.database import RecordsError
from fluxglow.records.decisions import decision_in_force
from fluxglow.records.evidence import ModelFacts, image_path, model_facts
from fluxglow.records.search import result_for


class Exhibit:
    def __init__(self, site: Site, key: str, *, to_decide: bool = False) -> None:
        """`key` is the result's id or sequence number. One that is `to_decide` may hide its findings."""
        self._site = site
        try:
            self.result: Result = result_for(site.db, key)
        except RecordsError:
            raise HTTPException(404, "this station has no such result") from None
        self.blind = to_decide and is_blind(site.db, self.result)
        if self.blind:
            self.result = blinded(self.result)
        # A sequence number names another part once the records have been reset. An id never does.
        self.by_id = key == self.result.id
        self.address = f"/parts/{self.result.id}"

    @cached_property
    def facts(self) -> ModelFacts | None:
        """A lost model file does not cost the part its page."""
        with suppress(RecordsError):
            return model_facts(self._site.db.state_dir, self.result.model.sha256)
        return None

    def source(self, number: int) -> PictureSource:
        image = next((image for image in self.result.images if image.view == number), None)
        if image is None:
            raise HTTPException(404, "the part has no such view")
        scene = next((scene for scene in self.result.scenes if scene.view == number), None)
        return PictureSource(
            image_path(self._site.db, self.result, image),
            image,
            field=self.result.method == "mfl",
            layout=(self.facts.layout if self.facts else AS_STORED).of(scene),
            transposed=bool(scene and scene.transposed),
        )

    def _scene(self, number: int, size: tuple[int, int]) -> Scene:
        result = self.result
        if recorded := next((scene for scene in result.scenes if scene.view == number), None):
            return recorded
        # An image that was refused may be of any scale. Early results have no scenes, but only an image
        # that suited the model can have passed, or have shown an indication.
        suited = result.verdict == "pass" or any(found.view == number for found in result.indications)
        scale = self.facts.mm_per_px if self.facts and suited else None
        return Scene(view=number, size_px=size, mm_per_px=scale, wraps=suited and result.method == "mfl")

    def view(self, number: int) -> ShownView:
        """Raises `UnusableImageError` if it has no picture."""
        whole = self._site.pictures.format(self.source(number))
        scene = self._scene(number, (whole.width, whole.height))
        return ShownView(scene, whole.strip, f"{self.address}/views/{number}", is_placed(self.result, scene))

    @cached_property
    def _pictured(self) -> tuple[dict[int, ShownView], dict[int, str]]:
        views, faults = {}, {}
        # Backwards, so that the first view is the one that stays decoded.
        for image in reversed(self.result.images):
            try:
                views[image.view] = self.view(image.view)
            except UnusableImageError as error:
                faults[image.view] = str(error)
        return views, faults

    @property
    def views(self) -> dict[int, ShownView]:
        return self._pictured[0]

    @property
    def faults(self) -> dict[int, str]:
        """Why each other view has no picture."""
        return self._pictured[1]

    @property
    def spoiled(self) -> bool:
        return spoils_sizes(self.result)

    @property
    def searchable(self) -> bool:
        """Every image that was stored can be shown."""
        return bool(self.views) and all(
            image.view in self.views for image in self.result.images if image.sha256
        )

    @cached_property
    def decision(self) -> Decision | None:
        """The one in force."""
        return decision_in_force(self._site.db, self.result.sequence)

    def was_all_wiped(self, later: Result) -> bool:
        """The wiped marks of that later run show all that was seen in this one."""
        result = self.result
        wiped = {mark.indication for mark in later.wipes if mark.result == result.sequence}
        held = {number for number, found in enumerate(result.indications, 1) if found.verdict != "pass"}
        flawed = self.decision is not None and self.decision.finds_a_flaw
        return bool(wiped) and held <= wiped and not flawed and not other_causes(result)

    @property
    def indications(self) -> list[tuple[int, Indication]]:
        """Each with its number."""
        return sorted(enumerate(self.result.indications, 1), key=lambda numbered: gravity(numbered[1]))


def _exhibit(visit: Viewer, key: str) -> Exhibit:
    return Exhibit(visit.site, key)


def _to_decide(visit: Viewer, key: str) -> Exhibit:
    return Exhibit(visit.site, key, to_decide=True)


Exhibited = Annotated[Exhibit, Depends(_exhibit)]
ToDecide = Annotated[Exhibit, Depends(_to_decide)]
