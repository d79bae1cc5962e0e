"""From a frame to scored candidates, by a model's graphs."""

import numpy as np

from fluxglow.artifacts.model import Model
from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.candidates import Candidates, FrameSearch, find_candidates
from fluxglow.methods.fpi.network import choose_windows
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.probe import check_probe
from fluxglow.methods.fpi.regions import MAX_REGIONS, Floats
from fluxglow.methods.fpi.settings import GRAPH, NETWORK_GRAPH, SUMMARY_GRAPH, ContrastSearch, FpiSettings


class FpiDetector:
    def __init__(self, model: Model, settings: FpiSettings) -> None:
        check_probe(settings.search, settings.probe, settings.network)
        self._search, self._network_settings = settings.search, settings.network
        self._network = model.graph(NETWORK_GRAPH) if settings.network else None
        self._summary = model.graphs.get(SUMMARY_GRAPH)
        self._forest = model.graph(GRAPH)

    def candidates(
        self, pixels: Pixels, grey: Pixels, part: PlacedPart | None, limit: int = MAX_REGIONS
    ) -> Candidates:
        """Raises `UnusableImageError` on more than `limit` marks, before any time is spent on them."""
        search, settings = self._search, self._network_settings
        if not (self._network and settings and isinstance(search, ContrastSearch)):
            return find_candidates(pixels, grey, search, part, limit)
        found = FrameSearch(pixels, grey, search, part, limit)
        windows = choose_windows(grey.shape, lambda: found.marks, part, settings)
        return found.with_network(windows.seen_by(self._network, pixels), settings)

    def scores(self, found: Candidates) -> Floats:
        """From 0 to 1."""
        if not found.count:
            return np.empty(0)
        rows = found.features
        if self._summary:
            rows = np.hstack([rows, self._summary.answer(rows)])
        return self._forest.run(rows)[:, -1].clip(0, 1)
