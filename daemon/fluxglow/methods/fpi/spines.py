"""The centre line of each region, and the image straightened along it.

Points are complex numbers, x + iy, in pixels. Every region has the same number of samples, so that one
array holds them all, and nothing measured from it depends on where a region lies or which way it points.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.regions import Floats, Regions
from fluxglow.methods.fpi.sampling import values_at

Points = NDArray[np.complex64]

SAMPLES = 24
ALONG = np.linspace(0, 1, SAMPLES, dtype=np.float32)


def smoother(deviation: float) -> Floats:
    """A matrix that smooths values at the samples. Its long tails carry a line over a gap."""
    apart = np.subtract.outer(np.arange(SAMPLES), np.arange(SAMPLES)) / deviation
    weights = np.exp(-(apart**2) / 2) + 1e-6 / (1 + apart**4)
    return np.asarray(weights / weights.sum(axis=0), np.float32)


_SMOOTH = smoother(1.0)


@dataclass(frozen=True)
class Spines:
    points: Points  # regions by samples
    normals: Points
    extent: Floats  # along each region's long axis
    spread: Floats  # the deviation of its cells across that axis
    scatter: Floats  # and about the spine

    def across(self, pixels: Pixels, offsets: Floats) -> NDArray[np.float32]:
        """The image at `offsets` to the side of each sample: offsets by regions by samples."""
        # One read for each region keeps its pixels in the processor's cache.
        places = self.points[:, None] + self.normals[:, None] * offsets[:, None]
        return np.ascontiguousarray(values_at(pixels, places).swapaxes(0, 1))


def quantile(values: Floats, share: float) -> Floats:
    """Along each spine. Sorting so few values is several times quicker than `np.quantile`."""
    return np.sort(values, axis=-1)[..., round(share * (values.shape[-1] - 1))]


def trace(regions: Regions, weights: Floats) -> Spines:
    """Follow the weighted middle of each region along its long axis."""
    cell, owner = regions.cell, regions.owner
    places = regions.centres
    mass = regions.total(weights)
    centre = np.add.reduceat(places * weights, regions.starts) / mass
    places = places - centre[owner]
    axis = np.exp(0.5j * np.angle(np.add.reduceat(places**2 * weights, regions.starts)))
    places *= axis.conj()[owner]
    first = -regions.highest(-places.real) - cell / 2
    extent = regions.highest(places.real) + cell / 2 - first
    sample_of = np.rint((places.real - first[owner]) / extent[owner] * (SAMPLES - 1)).astype(np.int64)

    def by_sample(values: Floats) -> Floats:
        sums = np.bincount(owner * SAMPLES + sample_of, values, len(regions) * SAMPLES)
        return np.asarray(sums.reshape(-1, SAMPLES).astype(np.float32) @ _SMOOTH)

    # A short region has too few cells to show a bend.
    bend = (
        by_sample(weights * places.imag)
        / by_sample(weights)
        * np.clip(extent / cell / 8 - 0.5, 0, 1)[:, None]
    )
    line = first[:, None] + extent[:, None] * ALONG + 1j * bend
    heading = np.gradient(line.real + 1j * (bend @ _SMOOTH), axis=1)
    return Spines(
        (centre[:, None] + line * axis[:, None]).astype(np.complex64),
        (1j * heading / np.abs(heading) * axis[:, None]).astype(np.complex64),
        extent,
        np.sqrt(regions.total(weights * places.imag**2) / mass),
        np.sqrt(regions.total(weights * (places.imag - bend[owner, sample_of]) ** 2) / mass),
    )
