"""Whether a data set is a fair test of a model: new to it, and of the kind that it was made for."""

from collections.abc import Iterator, Sequence
from math import isclose

from fluxglow.artifacts.model import Manifest, TrainingData
from fluxglow.domain.text import counted, printable
from fluxglow.imaging.layout import AS_STORED
from fluxglow.runtime.progress import say, track
from fluxglow_training.datasets.copies import Gallery
from fluxglow_training.datasets.likeness import kept_thumbnails, match_kept_signs
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.samples import Dataset, FpiDataset, MflSample, file_sha256


def _copied(likenesses: Sequence[str], dataset: Dataset, who: str) -> list[bool]:
    """Whether each image is a copy of a training image. Warns of new images of a training part."""
    thumbnails = [sample.thumbnail() for sample in dataset.samples]
    if not (kept := kept_thumbnails(likenesses)):
        return match_kept_signs(thumbnails, likenesses)
    gallery = Gallery(kept, dataset.copy_agreement)
    matches = [gallery.matches(each) for each in track(thumbnails, "Looking for training images")]
    copied = [any(match.is_copy for match in own) for own in matches]
    images = [sample.image for sample in dataset.samples]
    # Parts that were cut side by side from one stock can look like this too, so it bars nothing.
    if again := [images[at] for at, own in enumerate(matches) if own and not copied[at]]:
        count, example = counted(len(again), "image"), printable(again[0].name)
        say(f"warning: {count}, such as {example}, may show parts that {who} was trained on, and flatter it")
    return copied


def overlaps(trained: TrainingData, dataset: Dataset, who: str) -> Iterator[str]:
    known, samples = set(trained.images), dataset.samples
    copied, images = _copied(trained.likenesses, dataset, who), [sample.image for sample in samples]
    if seen := [
        image for image, copy in zip(images, copied, strict=True) if copy or file_sha256(image) in known
    ]:
        yield (
            f"The data overlaps {who}'s training set: {len(seen)} of {len(samples)} images, such as "
            f"{seen[0].name}, are in it or are copies. Its figures flatter it; measure on other specimens."
        )
    named = {s.specimen for s in samples if not (isinstance(s, MflSample) and s.unnamed)}
    names = set(map(folded, trained.specimens))
    if not seen and (shared := sorted(name for name in named if folded(name) in names)):
        yield (
            f"{len(shared)} specimens, such as {shared[0]}, have names from {who}'s training set. If they "
            "are the same parts, the data overlaps it and flatters it. If not, give them other names."
        )


def _setting(manifest: Manifest, key: str) -> object:
    """Each kind of model keeps it in a table of its own."""
    tables = [manifest.settings, *(each for each in manifest.settings.values() if isinstance(each, dict))]
    return next((table[key] for table in tables if key in table), None)


def mismatches(manifest: Manifest, dataset: Dataset, who: str) -> Iterator[str]:
    facts: dict[str, tuple[object, object]] = {}
    if isinstance(dataset, FpiDataset):
        for view in sorted(views := {sample.view for sample in dataset.samples}):
            key = "mm_per_px" if views == {1} else f"mm_per_px in view {view}"
            facts[key] = dataset.scale_of(view), manifest.scale_of(view)
        facts["polarity"] = dataset.polarity, _setting(manifest, "polarity")
    else:
        facts["mm_per_px"] = dataset.mm_per_px, manifest.mm_per_px
        facts["wall_mm"] = dataset.wall_mm, _setting(manifest, "wall_mm")
        if (pitch := _setting(manifest, "mm_per_sensor")) and dataset.mm_per_sensor:
            facts["mm_per_sensor"] = dataset.mm_per_sensor, pitch
    for key, (ours, its) in facts.items():
        close = isinstance(ours, float) and isinstance(its, float) and isclose(ours, its, rel_tol=1e-3)
        if ours != its and not close:
            yield (
                f"The data's {key} is {ours or 'not given'}, but {who}'s is {its or 'not given'}. "
                "The model does not adapt, so its finds and sizes here may be wrong."
            )
    if not isinstance(dataset, FpiDataset) and dataset.layout.stated not in (
        manifest.layout.stated,
        AS_STORED,
    ):
        yield f"The data states another layout or colour map than {who} has, so a station would misread it."
