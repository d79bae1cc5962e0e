"""Does the quick RAW route cost a crack? Simulated plates go through a Bayer sensor, and then both routes."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import tifffile

from benchmarks.measure import Row
from fluxglow.imaging.decode import read_frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow_training.datasets.load import load_fpi
from fluxglow_training.datasets.samples import FpiDataset
from fluxglow_training.export import write_model
from fluxglow_training.fpi.evaluate import evaluate_fpi
from fluxglow_training.fpi.train import train_fpi
from fluxglow_training.simulate.fpi import write_dataset
from tests.support.dng import by_libraw, dng


def _plates(folder: Path, seed: int, count: int) -> FpiDataset:
    """Each plate is also saved as a DNG, and as the TIFF that LibRaw's default demosaicing makes of that."""
    write_dataset(folder, seed, count, size=(640, 480), distractors=40)
    plates = load_fpi(folder)
    for sample in plates.samples:
        data = dng(read_frame(sample.image).pixels / 65535)
        sample.image.with_suffix(".dng").write_bytes(data)
        tifffile.imwrite(sample.image.with_suffix(".tif"), by_libraw(data))
    return plates


def _as(plates: FpiDataset, suffix: str) -> FpiDataset:
    return replace(plates, samples=[replace(s, image=s.image.with_suffix(suffix)) for s in plates.samples])


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        seen, unseen = _plates(Path(scratch, "seen"), 1, 64), _plates(Path(scratch, "unseen"), 2, 128)
        model, figures = Path(scratch, "model"), []
        for suffix in (".dng", ".tif"):
            write_model(model, train_fpi(_as(seen, suffix), 0, paper=False), _as(seen, suffix), 0)
            figures.append(evaluate_fpi(InspectionPipeline.load(model), _as(unseen, suffix)).figures)
    ours, peer = (each["cracks"] - each["cracks_found_at_0.1_false_calls"] for each in figures)
    work = f"Misses among {figures[0]['cracks']} simulated cracks in RAW, at 0.1 false calls an image"
    yield Row(work, ours, "LibRaw's AHD", peer, "cracks", "1 or more")
