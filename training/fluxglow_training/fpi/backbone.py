"""The first three stages of a pretrained ResNet (He and others, 2016), as an ONNX graph.

They are plain convolutions, so neither training nor a station needs a deep-learning framework.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from fluxglow.domain.errors import DataError
from fluxglow.runtime.progress import say

DEFAULT_BACKBONE = "timm/resnet18.a1_in1k"
WEIGHTS = "model.safetensors"
WINDOWS: tuple[str, list[int | None]] = ("windows", [None, 3, None, None])  # as `Windows.cut` gives them
STAGES = 3
BATCH_NORM_EPSILON = 1e-5
OTHERWISE = (
    f"give --backbone a folder that holds {WEIGHTS} from https://huggingface.co/{DEFAULT_BACKBONE}, "
    "or train with --backbone none, which finds fewer cracks on a rough surface"
)


class GraphBuilder:
    """Each method adds nodes, and gives the name of their output."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = []
        for each in inputs:
            if not isinstance(each, str):
                self._constants.append(numpy_helper.from_array(each, f"constant{len(self._constants)}"))
            names.append(each if isinstance(each, str) else self._constants[-1].name)
        self._nodes.append(helper.make_node(operator, names, [f"node{len(self._nodes)}"], **attributes))
        return str(self._nodes[-1].output[0])

    def convolve(self, picture: str, kernel: NDArray[Any], bias: NDArray[Any], stride: int = 1) -> str:
        weights = (np.ascontiguousarray(each, np.float32) for each in (kernel, bias))
        return self.add("Conv", picture, *weights, strides=[stride] * 2, pads=[kernel.shape[2] // 2] * 4)

    def model(self, source: str, shape: list[int | None], output: str) -> onnx.ModelProto:
        inputs = [helper.make_tensor_value_info(source, TensorProto.FLOAT, shape)]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, [None] * len(shape))]
        graph = helper.make_graph(self._nodes, "network", inputs, outputs, self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


@dataclass(frozen=True)
class Backbone:
    name: str
    sha256: str
    weights: dict[str, NDArray[Any]]  # under torchvision's names, which timm shares

    def _layer(self, graph: GraphBuilder, picture: str, kernel: str, norm: str, stride: int = 1) -> str:
        """A convolution, with its batch normalisation folded in."""
        gain, shift, mean, variance = (
            self.weights[f"{norm}.{name}"] for name in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gain / np.sqrt(variance + BATCH_NORM_EPSILON)
        folded = self.weights[f"{kernel}.weight"] * gain[:, None, None, None]
        return graph.convolve(picture, folded, shift - gain * mean, stride)

    def _block(self, graph: GraphBuilder, picture: str, name: str, stride: int) -> str:
        inner = graph.add("Relu", self._layer(graph, picture, f"{name}.conv1", f"{name}.bn1", stride))
        inner = self._layer(graph, inner, f"{name}.conv2", f"{name}.bn2")
        if stride > 1:
            picture = self._layer(graph, picture, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return graph.add("Relu", graph.add("Add", inner, picture))

    def features(self, graph: GraphBuilder) -> str:
        """From `windows`: the outputs of the stages, brought to a stride of 8, along the last axis."""
        halving = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
        picture = graph.add("Relu", self._layer(graph, "windows", "conv1", "bn1", 2))
        picture, stages = graph.add("MaxPool", picture, **halving), []
        for stage in range(1, STAGES + 1):
            block = 0
            while f"layer{stage}.{block}.conv1.weight" in self.weights:
                picture = self._block(
                    graph, picture, f"layer{stage}.{block}", 2 if stage > 1 and not block else 1
                )
                block += 1
            stages.append(picture)
        fine, middle, coarse = stages
        scales, none = np.array([1, 1, 2, 2], np.float32), np.empty(0, np.float32)
        doubled = graph.add(
            "Resize", coarse, none, scales, mode="linear", coordinate_transformation_mode="asymmetric"
        )
        size, axes = graph.add("Shape", middle, start=2), np.array([2, 3])
        coarse = graph.add("Slice", doubled, np.zeros(2, np.int64), size, axes)
        stacked = graph.add("Concat", graph.add("AveragePool", fine, **halving), middle, coarse, axis=1)
        return graph.add("Transpose", stacked, perm=[0, 2, 3, 1])


def _weights_file(name: str) -> Path:
    if Path(name).exists():
        return Path(name) / WEIGHTS if Path(name).is_dir() else Path(name)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if isinstance(cached := try_to_load_from_cache(name, WEIGHTS), str):
            return Path(cached)
        say(f"Fetching the pretrained network {name} from Hugging Face. It is kept for next time.")
        return Path(hf_hub_download(name, WEIGHTS))
    except Exception as error:  # the hub's errors and its HTTP client's share no base class
        problem = f"{name} is no folder, and could not be fetched from Hugging Face ({type(error).__name__})"
        raise DataError(f"the pretrained network {problem}; {OTHERWISE}") from None


def load_backbone(name: str) -> Backbone:
    """`name` is a folder, or a model on Hugging Face, which is fetched once."""
    from safetensors import SafetensorError
    from safetensors.numpy import load

    path = _weights_file(name)
    try:
        data = path.read_bytes()
        weights = load(data)
    except (OSError, SafetensorError, KeyError) as error:
        raise DataError(f"{path}: cannot be read as a network's weights ({error}); {OTHERWISE}") from None
    backbone = Backbone(
        Path(name).resolve().name if Path(name).exists() else name, hashlib.sha256(data).hexdigest(), weights
    )
    try:
        backbone.features(GraphBuilder())
        basic = f"layer{STAGES}.0.conv1.weight" in weights and "layer1.0.conv3.weight" not in weights
    except (KeyError, ValueError):
        basic = False
    if not basic:
        raise DataError(f"{name} is not a ResNet-18 or ResNet-34 as timm saves them; {OTHERWISE}")
    say(f"Using the pretrained network {name}.")
    return backbone
