"""The model file: a zip of ONNX graphs and a JSON manifest. Nothing in it is executed but the graphs."""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, Field, JsonValue, PositiveFloat, ValidationError

from fluxglow.domain.coverage import CoverageMap
from fluxglow.domain.errors import ModelError, UnusableImageError
from fluxglow.domain.result import Method
from fluxglow.domain.strict import Strict
from fluxglow.imaging.exposure import ExposureRanges
from fluxglow.imaging.layout import AS_STORED, ModelLayout
from fluxglow.runtime.files import read_limited
from fluxglow.runtime.settings import describe

FORMAT = 3  # that is written; every earlier one is read
MANIFEST = "manifest.json"
MAX_BYTES = 256 << 20  # packed and unpacked
AS_REQUESTED = 1  # onnxruntime's pool grows by what is asked for, and does not double

S = TypeVar("S", bound=BaseModel)


class CheckVectors(Strict):
    """Rows, and the source model's answers for them."""

    inputs: list[JsonValue] = Field(min_length=1)
    outputs: list[list[float]] = Field(min_length=1)
    tolerance: float = Field(gt=0)


class TrainingData(Strict):
    sha256: str
    images: list[str]  # each file's SHA-256, by which `evaluate` spots an overlap
    specimens: list[str]
    exposure: ExposureRanges = {}  # the camera settings that were held fixed for them
    likenesses: list[str] = []  # by which it spots an image that was saved again; format 1 has none


class Manifest(Strict):
    format: int = FORMAT
    method: Method
    variant: str
    software: str
    seed: int
    simulated: bool
    mm_per_px: float | None = Field(gt=0)
    view_scales: dict[int, PositiveFloat] = {}  # in its place, where each view has a scale of its own
    coverage: list[CoverageMap] = []
    layout: ModelLayout = AS_STORED
    settings: dict[str, JsonValue]  # the method's own: features, thresholds, what a usable image is like
    training: TrainingData
    baseline: dict[str, tuple[float, float]]  # the usual range of each measure, and of `review_rate`
    validation: dict[str, JsonValue]
    checks: dict[str, CheckVectors]  # by graph

    def scale_of(self, view: int) -> float | None:
        """In mm a pixel."""
        return self.view_scales.get(view, self.mm_per_px)


@cache
def _share_memory() -> None:
    """One pool for all graphs. A network's run takes up to 200 MB, which each model would otherwise keep."""
    import onnxruntime as ort

    processor = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
    ort.create_and_register_allocator(processor, ort.OrtArenaCfg({"arena_extend_strategy": AS_REQUESTED}))


class Graph:
    """An ONNX graph with one float32 input. Its last output is the answer."""

    def __init__(self, data: bytes) -> None:
        import onnxruntime  # here, since it would cost the console 16 MB to read a manifest

        _share_memory()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.use_env_allocators", "1")
        # A spinning thread pool would take a core from decoding.
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan of memory for each size of input
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name
        self._output = self._session.get_outputs()[-1].name

    def answer(self, inputs: ArrayLike) -> NDArray[np.float32]:
        """As the graph shapes it. `inputs` must not be empty."""
        batch = np.ascontiguousarray(inputs, dtype=np.float32)
        # A tree ensemble gives a normal-looking answer for NaN.
        if not np.isfinite(batch).all():
            raise UnusableImageError("a feature of the image is not a finite number")
        answer = np.asarray(self._session.run([self._output], {self._input: batch})[0])
        if not np.isfinite(answer).all():
            raise UnusableImageError("the model's answer is not a finite number")
        return answer

    def run(self, rows: ArrayLike) -> NDArray[np.float64]:
        """One row of answers for each of `rows`."""
        answer = self.answer(rows)
        return answer.astype(np.float64).reshape(len(answer), -1)

    def mismatch(self, rows: ArrayLike, expected: ArrayLike) -> float:
        """The largest error against `expected`: absolute, or relative where a value is above 1."""
        answer = self.run(rows)
        wanted = np.asarray(expected, dtype=np.float64).reshape(answer.shape)
        return float((np.abs(answer - wanted) / np.maximum(np.abs(wanted), 1)).max())


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    graphs: dict[str, Graph]
    sha256: str

    def settings(self, kind: type[S]) -> S:
        try:
            return kind.model_validate(self.manifest.settings)
        except ValidationError as error:
            raise ModelError(
                f"this version does not know the model's settings ({describe(error)}); "
                "train it again, or upgrade fluxglow"
            ) from None

    def graph(self, name: str) -> Graph:
        if name not in self.graphs:
            raise ModelError(f"the model has no graph named {name}; train it again")
        return self.graphs[name]


def _checked_graph(name: str, data: bytes, check: CheckVectors) -> Graph:
    try:
        graph = Graph(data)
        mismatch = graph.mismatch(np.array(check.inputs), check.outputs)
    except Exception as error:  # onnxruntime's errors share no base class
        raise ModelError(f"graph {name} does not run: {error}") from None
    if mismatch > check.tolerance:
        raise ModelError(f"graph {name} misses its check vectors by {mismatch:.2g}; train the model again")
    return graph


def parse_model(data: bytes) -> Model:
    """Open a model and run its check vectors."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise ModelError(f"unpacks to over the limit of {MAX_BYTES >> 20} MB")
            fields = json.loads(archive.read(MANIFEST))
            if fields["format"] not in range(1, FORMAT + 1):
                raise ModelError(
                    f"has format {fields['format']}; this version reads up to {FORMAT}. Upgrade fluxglow"
                )
            manifest = Manifest.model_validate(fields)
            graphs = {
                name: _checked_graph(name, archive.read(f"{name}.onnx"), check)
                for name, check in manifest.checks.items()
            }
    except ValidationError as error:
        raise ModelError(f"has a damaged manifest: {describe(error)}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"is not a whole fluxglow model ({error}); make one with `fluxglow train`") from None
    return Model(manifest, graphs, hashlib.sha256(data).hexdigest())


def read_model_bytes(path: Path) -> bytes:
    return read_limited(path, MAX_BYTES, ModelError)
