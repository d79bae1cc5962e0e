"""The archived models that are in service, of which only the latest used stay in memory."""

import threading
from collections import OrderedDict

from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.station.admission import admit_archived
from fluxglow.station.config import StationTables


class Models:
    """May be used from any thread."""

    def __init__(self, config: StationTables) -> None:
        self._config, self.state_dir = config, config.station.state_dir
        self._loaded: OrderedDict[str, InspectionPipeline] = OrderedDict()
        self._lock, self._loading = threading.Lock(), threading.Lock()

    def add(self, pipeline: InspectionPipeline) -> InspectionPipeline:
        with self._lock:
            self._loaded[pipeline.model.sha256] = pipeline
            while len(self._loaded) > self._config.station.models_in_memory:
                self._loaded.popitem(last=False)
        return pipeline

    def in_memory(self, sha256: str) -> InspectionPipeline | None:
        with self._lock:
            if sha256 in self._loaded:
                self._loaded.move_to_end(sha256)
            return self._loaded.get(sha256)

    def get(self, sha256: str) -> InspectionPipeline:
        """Raises `ModelError`."""
        if pipeline := self.in_memory(sha256):
            return pipeline
        with self._loading:  # one at a time, or two views of a part would each load its model
            return self.in_memory(sha256) or self.add(admit_archived(sha256, self._config))

    def keep_only(self, hashes: set[str]) -> None:
        with self._lock:
            for sha256 in self._loaded.keys() - hashes:
                del self._loaded[sha256]
