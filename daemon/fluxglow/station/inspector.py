"""Which model, if any, inspects an image of an open part."""

import logging
from collections.abc import Callable
from functools import partial

from fluxglow.domain.causes import NO_MODEL_YET
from fluxglow.domain.errors import ModelError
from fluxglow.domain.finding import Finding
from fluxglow.domain.source import Shot
from fluxglow.domain.system_check import model_reads_panel
from fluxglow.imaging.decode import decode
from fluxglow.inspection.modelless import inspect_with, panel_finding, unjudged
from fluxglow.station.causes import RECIPE_BROKEN
from fluxglow.station.in_service import Service
from fluxglow.station.intake import OpenPart
from fluxglow.station.setup import Setups
from fluxglow.station.system_check import SystemChecks

log = logging.getLogger(__name__)


class Inspector:
    """May be used from any thread."""

    def __init__(self, setups: Setups, checks: SystemChecks, *, fingerprinted: bool) -> None:
        self._setups, self._checks, self._fingerprinted = setups, checks, fingerprinted

    def _explained(self, finding: Finding, service: Service, shot: Shot, data: bytes) -> Finding:
        # Imported here so that an MFL station loads its own method alone.
        from fluxglow.station.strangers import SUSPICIOUS, with_lookalike

        setup = self._setups.current
        if len(setup.services) < 2 or SUSPICIOUS.isdisjoint(cause.code for cause in finding.causes):
            return finding
        try:
            pixels = decode(data, shot.name).pixels
            return with_lookalike(finding, self._setups.models.state_dir, setup, service, pixels, shot.view)
        except Exception:  # the part is held already, and another recipe's damaged files must not lose that
            log.exception("the part could not be compared with the other part numbers")
            return finding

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
                if opened.method == "fpi" and service.recipe and finding.verdict != "pass":
                    finding = self._explained(finding, service, shot, data)
                return finding.doubted(RECIPE_BROKEN(problem=fault)) if fault else finding
        except ModelError as error:
            fault = fault or str(error)
        look = unjudged(RECIPE_BROKEN(problem=fault) if fault else NO_MODEL_YET())
        if self._checks.is_panel(shot.part.part) and not model_reads_panel(opened.method):
            look = partial(panel_finding, dark=self._checks.has_dark_defects)
        return inspect_with(
            look, data, shot.name, shot.view, fingerprinted=self._fingerprinted, await_memory=await_memory
        )
