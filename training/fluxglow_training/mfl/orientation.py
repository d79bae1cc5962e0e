"""Scans whose files hold a column for each sensor, though dataset.toml does not say so."""

from dataclasses import replace

from fluxglow.methods.mfl.health import lies_turned
from fluxglow.progress import say
from fluxglow_training.datasets.samples import MflDataset, MflSample

LOOKED_AT = 24  # scans


def _turned(sample: MflSample) -> MflSample:
    return replace(
        sample,
        flaws=tuple(label.transposed() for label in sample.flaws),
        landmarks=tuple(label.transposed() for label in sample.landmarks),
        layout=sample.layout.model_copy(update={"sensors_in": "columns"}),
    )


def turned(dataset: MflDataset) -> MflDataset:
    """The data set, read with a column of each file as a sensor."""
    if dataset.layout.sensors_in == "columns":
        return dataset
    layout = dataset.layout.model_copy(update={"sensors_in": "columns"})
    return replace(dataset, samples=[_turned(sample) for sample in dataset.samples], layout=layout)


def oriented(dataset: MflDataset) -> MflDataset:
    """The data set, turned if its scans show that it must be."""
    if dataset.layout.sensors_in == "columns":
        return dataset
    grids = [sample.read().pixels for sample in dataset.samples[:: len(dataset.samples) // LOOKED_AT + 1]]
    heights, widths = ({grid.shape[axis] for grid in grids} for axis in (0, 1))
    if len(widths) > 1 or any(grid.ndim != 2 for grid in grids):  # a probe has one number of sensors
        return dataset
    if len(heights) > len(grids) / 2 > 1 or sum(map(lies_turned, grids)) > 0.75 * len(grids):
        say("note: each column of these scans is a sensor, and the model will read them so")
        return turned(dataset)
    return dataset
