"""Writing model files. Every graph is compared with the model that it came from."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from pydantic import BaseModel

from fluxglow.artifacts.model import MANIFEST, CheckVectors, Graph, Manifest, Model, TrainingData, parse_model
from fluxglow.domain.coverage import CoverageMap
from fluxglow.domain.errors import ModelError
from fluxglow.imaging.layout import AS_STORED
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.runtime.files import write_atomic
from fluxglow_training.datasets.samples import FpiDataset, MflDataset, fingerprint

CHECK_ROWS = 16


@dataclass(frozen=True)
class Exported:
    onnx: bytes
    check: CheckVectors


def checked(
    graph: onnx.ModelProto, rows: ArrayLike, expected: ArrayLike, tolerance: float = 1e-4
) -> Exported:
    """Fail unless `graph` answers all `rows` as its source model did, which is `expected`."""
    graph.graph.name = "fluxglow"  # converters make up a random one, and a seed should give one file
    data = graph.SerializeToString()
    inputs = np.asarray(rows, dtype=np.float32)
    outputs = np.asarray(expected, dtype=np.float64).reshape(len(inputs), -1)
    mismatch = Graph(data).mismatch(inputs, outputs)
    if not mismatch <= tolerance:
        raise ModelError(
            f"the ONNX export differs from its source model by {mismatch:.2g}; nothing was written"
        )
    # Spread over the range of answers: rows taken at random would nearly all be non-cracks.
    answers, first = np.unique(outputs[:, -1], return_index=True)
    kept = first[np.unique(np.linspace(0, len(answers) - 1, CHECK_ROWS).astype(int))]
    vectors = CheckVectors(inputs=inputs[kept].tolist(), outputs=outputs[kept].tolist(), tolerance=tolerance)
    return Exported(data, vectors)


@dataclass(frozen=True)
class Trained:
    """What a trainer hands back."""

    variant: str
    settings: BaseModel
    graphs: dict[str, Exported]
    baseline: dict[str, tuple[float, float]]
    validation: dict[str, Any]
    summary: list[str]  # what to expect of the model, in lines for the person who trained it
    coverage: Sequence[CoverageMap] = ()


def _training_data(dataset: FpiDataset | MflDataset, panels: FpiDataset | None) -> TrainingData:
    """Panels are named too, so that no trial counts them. Their exposure says nothing of the parts'."""
    own = fingerprint(dataset)
    if not (panels and isinstance(dataset, FpiDataset)):
        return own
    both = fingerprint(replace(dataset, samples=dataset.samples + panels.samples))
    return both.model_copy(update={"exposure": own.exposure})


def _manifest(trained: Trained, dataset: FpiDataset | MflDataset, seed: int, data: TrainingData) -> Manifest:
    return Manifest(
        method="fpi" if isinstance(dataset, FpiDataset) else "mfl",
        variant=trained.variant,
        software=version("fluxglow"),
        seed=seed,
        simulated=dataset.simulated,
        mm_per_px=dataset.mm_per_px,
        view_scales=dataset.view_scales if isinstance(dataset, FpiDataset) else {},
        coverage=list(trained.coverage),
        layout=AS_STORED if isinstance(dataset, FpiDataset) else dataset.layout,
        settings=trained.settings.model_dump(mode="json"),
        training=data,
        baseline=trained.baseline,
        validation=trained.validation,
        checks={name: graph.check for name, graph in trained.graphs.items()},
    )


def runnable(trained: Trained, dataset: FpiDataset) -> Model:
    """For trials before there is a file."""
    manifest = _manifest(trained, dataset, 0, TrainingData(sha256="", images=[], specimens=[]))
    return Model(manifest, {name: Graph(graph.onnx) for name, graph in trained.graphs.items()}, "")


def pack(
    trained: Trained, dataset: FpiDataset | MflDataset, seed: int, panels: FpiDataset | None = None
) -> bytes:
    """The model file's bytes, which a station is known to open."""
    manifest = _manifest(trained, dataset, seed, _training_data(dataset, panels))
    entries = {MANIFEST: manifest.model_dump_json(indent=1).encode()}
    entries |= {f"{name}.onnx": graph.onnx for name, graph in trained.graphs.items()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)  # undated, so repeatable
    InspectionPipeline(parse_model(buffer.getvalue()))
    return buffer.getvalue()


def write_model(
    path: Path,
    trained: Trained,
    dataset: FpiDataset | MflDataset,
    seed: int,
    panels: FpiDataset | None = None,
) -> None:
    write_atomic(path, pack(trained, dataset, seed, panels))
