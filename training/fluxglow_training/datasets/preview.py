"""Pictures of a data set as it was read, and of RAW files so that they can be labelled."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fluxglow.domain.errors import DataError, FluxglowError
from fluxglow.domain.frame import Frame
from fluxglow.domain.result import Box
from fluxglow.domain.text import printable
from fluxglow.imaging.annotate import LABEL, Overlay
from fluxglow.imaging.decode import RAW_SUFFIXES, read_frame
from fluxglow.imaging.picture import picture, png
from fluxglow.runtime.files import distinct_stems, files_under, write_atomic
from fluxglow.runtime.progress import track
from fluxglow_training.datasets.samples import Dataset, FpiSample, Mask, MflLabel, MflSample

MASK_SUFFIX, OVERLAY_SUFFIX = ".mask.png", ".overlay.png"
_MARK_PX = 5  # of a flaw in a scan whose labels give it a place but no box


def _write_raw(frame: Frame, path: Path) -> None:
    """Pixel for pixel, and named after the RAW file, so that its labels are known to fit that file."""
    write_atomic(path.with_name(f"{path.name}.png"), png(picture(frame.pixels)))


def _box(label: MflLabel, rows: int) -> Box | None:
    if label.x_px is None:
        return None
    width = round(label.box_width_px or _MARK_PX)
    height = rows if label.y_px is None else round(label.box_height_px or _MARK_PX)
    top = 0 if label.y_px is None else round(label.y_px - (height - 1) / 2)
    return round(label.x_px - (width - 1) / 2), top, width, height


def _scan(sample: MflSample) -> tuple[Overlay, Mask]:
    pixels = sample.read().pixels
    overlay, mask, lines = Overlay(pixels, field=True), np.zeros(pixels.shape[:2], np.bool_), []
    for label in (*sample.flaws, *sample.landmarks):
        sizes = {"length": label.length_mm, "width": label.width_mm, "depth": label.depth_mm}
        if given := [f"{name} {size:g} mm" for name, size in sizes.items() if size]:
            lines.append((f"{label.kind}: {', '.join(given)}", LABEL))
        if box := _box(label, len(pixels)):
            overlay.box(box, LABEL, label.kind)
            x, y, width, height = box
            mask[max(y, 0) : y + height, max(x, 0) : x + width] |= not label.is_landmark
    overlay.caption([(printable(f"{sample.specimen}{': sound' * sample.sound}"), LABEL), *lines])
    return overlay, mask


def _photograph(sample: FpiSample, stem: Path) -> tuple[Overlay, Mask]:
    frame = read_frame(sample.image)
    if frame.raw:  # first, since labels that do not fit are to be drawn again on this
        _write_raw(frame, stem.with_name(sample.image.name))
    overlay, mask = Overlay(frame.pixels, field=False), sample.draw_mask(frame)
    overlay.mask(mask, LABEL)
    overlay.caption([(printable(f"{sample.specimen}: {'cracked' if mask.any() else 'sound'}"), LABEL)])
    return overlay, mask


def preview_dataset(dataset: Dataset, out: Path) -> Iterator[FluxglowError]:
    """Write each image's mask and overlay, and yield what is wrong with those that cannot be read."""
    samples: dict[Path, FpiSample | MflSample] = {sample.image: sample for sample in dataset.samples}
    stems = distinct_stems(list(samples))
    inputs = {p.resolve() for s in samples.values() for p in (s.image, *getattr(s, "label_files", ()))}
    for image, sample in track(samples.items(), "Drawing"):
        mask_file, overlay_file = (
            out / f"{stems[image]}{suffix}" for suffix in (MASK_SUFFIX, OVERLAY_SUFFIX)
        )
        if inputs & {mask_file.resolve(), overlay_file.resolve()}:
            raise DataError(
                f"{out}: holds the data set's own {mask_file.name}; name another folder with --out"
            )
        try:
            overlay, mask = _photograph(sample, mask_file) if isinstance(sample, FpiSample) else _scan(sample)
        except FluxglowError as error:
            yield error
        else:
            write_atomic(mask_file, png(mask * np.uint8(255)))
            write_atomic(overlay_file, png(overlay.pixels))


def preview_raw_files(folder: Path, out: Path) -> int:
    """For a folder that has no labels yet. Gives the number of pictures written."""
    files = [path for path in files_under(folder) if path.suffix.lower() in RAW_SUFFIXES]
    for path in track(files, "Developing RAW files"):
        _write_raw(read_frame(path), out / path.relative_to(folder))
    return len(files)
