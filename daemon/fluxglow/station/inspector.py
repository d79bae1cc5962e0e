"""Which model, if any, inspects an image of an open part."""

from collections.abc import Callable
from functools import partial

from fluxglow.domain.causes import NO_MODEL_YET
from fluxglow.domain.finding import Finding
from fluxglow.domain.source import Shot
from fluxglow.errors import ModelError
from fluxglow.inspection.modelless import inspect_with, panel_finding, unjudged
from fluxglow.station.causes import RECIPE_BROKEN
from fluxglow.station.intake import OpenPart
from fluxglow.station.setup import Setups
from fluxglow.station.system_check import SystemChecks


class Inspector:
    """May be used from any thread."""

    def __init__(self, setups: Setups, checks: SystemChecks, *, fingerprinted: bool) -> None:
        self._setups, self._checks, self._fingerprinted = setups, checks, fingerprinted

    def inspect(
        self, opened: OpenPart, shot: Shot, data: bytes, await_memory: Callable[[], object]
    ) -> Finding:
        """It does not raise."""
        service, fault = opened.service, opened.service.fault
        try:
            if service.model:
                finding = self._setups.models.get(service.model).inspect(
                    data,
                    shot.name,
                    service.recipe,
                    shot.view,
                    fingerprinted=self._fingerprinted,
                    await_memory=await_memory,
                )
                return finding.doubted(RECIPE_BROKEN(problem=fault)) if fault else finding
        except ModelError as error:
            fault = fault or str(error)
        look = unjudged(RECIPE_BROKEN(problem=fault) if fault else NO_MODEL_YET())
        if opened.method == "fpi" and self._checks.is_panel(shot.part.part):
            look = partial(panel_finding, dark=self._checks.has_dark_defects)
        return inspect_with(
            look, data, shot.name, shot.view, fingerprinted=self._fingerprinted, await_memory=await_memory
        )
