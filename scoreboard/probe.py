"""The peer to beat: logistic regression on the frozen backbone's patches.

It has no threshold of its own. One is put where 15% of the test's good parts are held, which flatters it.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fluxglow.methods.fpi.network import STRIDE, Windows
from fluxglow_training.datasets.load import load_fpi
from fluxglow_training.fpi.backbone import DEFAULT_BACKBONE, load_backbone
from fluxglow_training.fpi.heads import Extractor, Patches
from scoreboard.figures import Results, parts_of

CRACK_PATCHES, OTHER_PATCHES, WORST_PATCHES = 60, 80, 25  # from each image
HELD = 0.15


def _patches(folder: Path, extractor: Extractor) -> Iterator[tuple[str, Patches]]:
    for sample in load_fpi(folder).samples:
        frame, mask = sample.read()
        grid = mask.shape[0] // STRIDE, mask.shape[1] // STRIDE
        whole = Windows(np.zeros((1, 2), int), grid, grid, STRIDE)
        yield sample.image.name, extractor.patches(frame.pixels, whole, mask, mask, drawn=False)


def probe_results(folder: Path, seed: int) -> Results | None:
    """None if there is no crack to train on."""
    rng, probe = (
        np.random.default_rng(seed),
        make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=300)),
    )
    with TemporaryDirectory() as scratch:
        extractor = Extractor(load_backbone(DEFAULT_BACKBONE), Path(scratch))
        seen = [own for _, own in _patches(folder / "train", extractor)]
        cracks = np.vstack([own.features[rng.permutation(own.crack)[:CRACK_PATCHES]] for own in seen])
        if not len(cracks):
            return None
        others = [own.features[rng.permutation(own.harmless)[:OTHER_PATCHES]] for own in seen]

        def fit() -> None:
            rows = np.vstack([cracks, *others], dtype=np.float32)
            probe.fit(rows, np.arange(len(rows)) < len(cracks))

        def answers(own: Patches) -> np.ndarray:
            return probe.decision_function(own.features.astype(np.float32))

        fit()
        others += [
            own.features[own.harmless[np.argsort(-answers(own)[own.harmless])[:WORST_PATCHES]]]
            for own in seen
        ]
        fit()
        scores = {
            name: np.sort(answers(own))[-2:].mean() for name, own in _patches(folder / "test", extractor)
        }
    good = [max(map(scores.get, images)) for cracked, images in parts_of(folder / "test") if not cracked]
    if not good:
        return None
    level = np.quantile(good, 1 - HELD)
    return {name: {"verdict": "review" if score > level else "pass"} for name, score in scores.items()}
