"""Whether a data set is a fair test of a model: new to it, and of the kind that it was made for."""

from collections.abc import Iterator
from math import isclose
from pathlib import Path

from fluxglow.imaging.layout import AS_STORED
from fluxglow.model import Manifest, TrainingData
from fluxglow_training.datasets.likeness import copies_of, readings_digest
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.samples import Dataset, FpiDataset, file_sha256


def _saved_again(trained: TrainingData, dataset: Dataset) -> list[Path]:
    if isinstance(dataset, FpiDataset):
        return copies_of(trained.likenesses, [sample.image for sample in dataset.samples])
    known = set(trained.likenesses)
    return [sample.image for sample in dataset.samples if readings_digest(sample.read()) in known]


def overlaps(trained: TrainingData, dataset: Dataset, who: str) -> Iterator[str]:
    known = set(trained.images)
    seen = {sample.image for sample in dataset.samples if file_sha256(sample.image) in known}
    if seen := seen.union(_saved_again(trained, dataset)):
        yield (
            f"The data overlaps {who}'s training set: {len(seen)} of {len(dataset.samples)} images, such as "
            f"{min(seen).name}, are in it or are copies. Its figures flatter it; measure on other specimens."
        )
    # A scan with no specimen goes by its file's name, which says nothing of the part.
    named = {s.specimen for s in dataset.samples if Path(s.specimen).name != s.image.name}
    names = set(map(folded, trained.specimens))
    if not seen and (shared := sorted(name for name in named if folded(name) in names)):
        yield (
            f"{len(shared)} specimens, such as {shared[0]}, have names from {who}'s training set. If they "
            "are the same parts, the data overlaps it and flatters it. If not, give them other names."
        )


def _trained_polarity(manifest: Manifest) -> object:
    search = manifest.settings.get("search")
    return search.get("polarity") if isinstance(search, dict) else None


def mismatches(manifest: Manifest, dataset: Dataset, who: str) -> Iterator[str]:
    facts: dict[str, tuple[object, object]] = {"mm_per_px": (dataset.mm_per_px, manifest.mm_per_px)}
    if isinstance(dataset, FpiDataset):
        facts["polarity"] = dataset.polarity, _trained_polarity(manifest)
    elif "wall_mm" in manifest.settings:
        facts["wall_mm"] = dataset.wall_mm, manifest.settings["wall_mm"]
    for key, (ours, its) in facts.items():
        close = isinstance(ours, float) and isinstance(its, float) and isclose(ours, its, rel_tol=1e-3)
        if ours != its and not close:
            yield (
                f"The data's {key} is {ours or 'not given'}, but {who}'s is {its or 'not given'}. "
                "The model does not adapt, so its finds and sizes here may be wrong."
            )
    if not isinstance(dataset, FpiDataset) and dataset.layout not in (manifest.layout, AS_STORED):
        yield f"The data states another layout or colour map than {who} has, so a station would misread it."
