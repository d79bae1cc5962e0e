"""Teaching the frozen backbone what a crack is: a small perceptron on each patch, one for each fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import NamedTemporaryFile

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.artifacts.model import Graph
from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.network import STRIDE, CrackMap, Plane, Windows
from fluxglow.methods.fpi.regions import Flags, Ints
from fluxglow_training.export import Exported, checked
from fluxglow_training.fpi.backbone import WINDOWS, Backbone, GraphBuilder
from fluxglow_training.fpi.perceptron import Hyperparameters, Perceptron, fit_perceptron, mean_of

# On the training specimens of the scoreboard's real sets, it missed fewer cracks than a linear head did.
HEAD = Hyperparameters(hidden_units=(64,), weight_decay=3.0, updates=1000)
CRACK_PATCHES, EASY_PATCHES, HARD_PATCHES = 7500, 25_000, 10_000  # of each sort, at most, for one head
HARD_A_PICTURE = 0.01  # the share of a picture's harmless patches that count as its worst
CLEARANCE = 2  # patches round a crack that are neither crack nor harmless


@dataclass(frozen=True)
class Head:
    """Gives the mean of its perceptrons' log-odds."""

    perceptrons: list[Perceptron]

    def __call__(self, features: NDArray[np.floating]) -> Plane:
        return np.asarray(np.mean([each(features) for each in self.perceptrons], axis=0))


@dataclass(frozen=True)
class Patches:
    """The backbone's features for one picture. They wait on disk, since they are larger than its pixels."""

    path: Path
    windows: Windows
    crack: Ints  # the patches on a crack
    harmless: Ints
    drawn: bool

    @property
    def features(self) -> NDArray[np.float16]:
        return np.asarray(np.load(self.path, mmap_mode="r"))

    def map_by(self, head: Head) -> CrackMap:
        return self.windows.paste(head(self.features).reshape(len(self.windows.corners), -1))


class Extractor:
    def __init__(self, backbone: Backbone, folder: Path) -> None:
        graph = GraphBuilder()
        model = graph.model(*WINDOWS, backbone.features(graph))
        self.graph, self._folder = Graph(model.SerializeToString()), folder

    def patches(
        self, pixels: Pixels, windows: Windows, cracks: Flags, unsure: Flags, *, drawn: bool, turn: int = 0
    ) -> Patches:
        """`unsure` is neither crack nor harmless. `turn`, up to 7, picks a rotation or a reflection."""

        def turned(pictures: Plane) -> Plane:
            return np.rot90(pictures[..., :: -1 if turn > 3 else 1], turn, (-2, -1))

        def near(mask: Flags, reach: int) -> Flags:
            kernel = np.ones((2 * reach * windows.patch_px // STRIDE + 1,) * 2, np.uint8)
            grown = windows.crops(cv2.dilate(mask.view(np.uint8), kernel))
            return np.asarray(turned(grown[..., 0])[:, ::STRIDE, ::STRIDE].ravel() > 0)

        on, off = near(cracks, STRIDE // 2), ~near(cracks | unsure, STRIDE // 2 + CLEARANCE * STRIDE)
        features = self.graph.answer(turned(windows.cut(pixels))).reshape(len(on), -1)
        with NamedTemporaryFile(suffix=".npy", dir=self._folder, delete=False) as file:
            np.save(file, features.astype(np.float16))
        return Patches(Path(file.name), windows, np.flatnonzero(on), np.flatnonzero(off), drawn)


def _sample(
    pictures: Sequence[Patches], chosen: Sequence[Ints], most: int, rng: np.random.Generator
) -> Plane:
    """An equal number from each picture that has so many."""
    each = -(-most // max(1, sum(len(own) > 0 for own in chosen)))
    return np.vstack(
        [p.features[np.sort(rng.permutation(own)[:each])] for p, own in zip(pictures, chosen, strict=True)],
        dtype=np.float32,
    )


def _learnt(pictures: Sequence[Patches], rng: np.random.Generator) -> Perceptron:
    """Fitted twice: the second time also on the harmless patches that the first took most for cracks."""
    sorts = ([p for p in pictures if p.drawn == drawn] for drawn in (False, True))
    cracks = np.vstack([_sample(own, [p.crack for p in own], CRACK_PATCHES, rng) for own in sorts if own])
    harmless = _sample(pictures, [p.harmless for p in pictures], EASY_PATCHES, rng)

    def fitted(updates: int) -> Perceptron:
        rows = np.vstack([cracks, harmless])
        return fit_perceptron(
            rows, np.arange(len(rows)) < len(cracks), None, replace(HEAD, updates=updates), rng
        )

    first = fitted(HEAD.updates // 3)
    worst = [
        p.harmless[np.argsort(-first(p.features)[p.harmless])[: int(HARD_A_PICTURE * len(p.harmless)) + 1]]
        for p in pictures
    ]
    harmless = np.vstack([harmless, _sample(pictures, worst, HARD_PATCHES, rng)])
    return fitted(HEAD.updates)


def learn_head(pictures: Sequence[Patches], rng: np.random.Generator, *, labelled: bool) -> Head:
    """One perceptron learns from all the cracks, and if some are `labelled`, another from those alone.

    Drawn cracks widen what the first will find, but they outnumber a few real ones and blur what is
    particular to them.
    """
    lessons = [pictures, [p for p in pictures if not p.drawn]][: 1 + labelled]
    return Head([_learnt(own, rng) for own in lessons])


def export_network(backbone: Backbone, extractor: Extractor, heads: Sequence[Head]) -> Exported:
    """The backbone and the mean of the heads, which must answer a made-up window as the heads do."""
    graph, perceptrons = GraphBuilder(), [each for head in heads for each in head.perceptrons]
    model = graph.model(*WINDOWS, mean_of(perceptrons, graph, backbone.features(graph)))
    windows = np.random.default_rng(0).integers(-4, 5, (1, 3, 24, 24)) / 4
    features = extractor.graph.answer(windows).reshape(-1, len(perceptrons[0].bounds[0]))
    return checked(model, windows, np.mean([head(features) for head in heads], axis=0), 1e-2)
