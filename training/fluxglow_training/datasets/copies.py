"""Telling a copy of an image from an image of another part of the same design.

Parts of one design share an outline, a pattern and a fixture, so their correlation proves nothing. Two images
are registered, and whatever similar images also show is regressed out of both. If the texture that remains
still correlates, they show one surface. If they also differ by no more than a tone curve, one is a copy of
the other. The limits were chosen on simulated blades and on half of a set of solar cells.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.runtime.progress import track
from fluxglow_training.datasets.likeness import SIDE, Thumbnail

Floats = NDArray[np.float32]

_MAX_TONE_ERROR = 0.9  # of a copy, in 8-bit grey levels; tilted copies of solar cells gave up to 0.8
_MAX_SHIFTED_ERROR = 0.3  # the same for an image that is merely shifted, as a second exposure is
# Sigmas of two differences of Gaussians, in a thumbnail's pixels. Both must agree, since a fine pattern is
# aliased differently at each position, and the references then explain little of it in the first band.
_BANDS = ((0.5, 1.5), (1.5, 4))
_DUPLICATE = 0.85  # a reference that correlates so well in nearly every tile is itself a copy
_NOISE_LEVELS = 0.5  # of 255; texture this faint is rounding, and is not amplified
_COARSE, _FINE, _TILE = SIDE // 4, SIDE // 2, SIDE // 4
_TILTS_DEGREES = (0, -2.5, 2.5, -5, 5)
_TRIMMED_TO = (0.94, 0.88)  # of a side
_MIN_CORRELATION = 0.3  # under this, two images are not compared any further
_REFERENCES = 6
_COMPONENTS = 8  # principal components that stand for the design, in the search for candidates
_PCA_IMAGES = 200


class Match(NamedTuple):
    known: int  # which of the gallery's images
    is_copy: bool  # if not, it seems to be another image of the same surface


def _blur(square: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(square, (0, 0), sigma))


def _texture(square: Floats, band: tuple[float, float]) -> Floats:
    return _blur(square, band[0]) - _blur(square, band[1])


def _normalised(square: Floats, side: int) -> Floats:
    """Smaller, and with equal local contrast everywhere, so that faint texture counts as much as an edge."""
    small = np.asarray(cv2.resize(square, (side, side), interpolation=cv2.INTER_AREA), np.float32)
    detail = small - _blur(small, 2)
    return np.asarray(detail / np.sqrt(_blur(detail**2, 2) + _NOISE_LEVELS**2))


@cache
def _window(side: int) -> Floats:
    """Falls to 0 at the edges, where a turned copy has blank corners."""
    ramp = np.clip(np.minimum(np.arange(side), np.arange(side)[::-1]) / side * 10 - 0.4, 0, 1)
    return np.outer(ramp, ramp).astype(np.float32)


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6))


def _descriptors(squares: Sequence[Floats]) -> Floats:
    return _unit((np.array(squares) * _window(len(squares[0]))).reshape(len(squares), -1))


def _without_design(descriptors: Floats) -> Floats:
    some = descriptors[:: 1 + len(descriptors) // _PCA_IMAGES]
    components = np.linalg.svd(some, full_matrices=False)[2][: min(_COMPONENTS, len(some) // 5)]
    return _unit(descriptors - descriptors @ components.T @ components)


def _turns(square: Floats) -> list[Floats]:
    """Its four quarter turns, and then their mirror images."""
    return [np.rot90(side, turn) for side in (square, square.T) for turn in range(4)]


def _warped(
    square: Floats, warp: Floats, interpolation: int = cv2.INTER_LINEAR, border: int = cv2.BORDER_REPLICATE
) -> Floats:
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(square, warp, (SIDE, SIDE), flags=flags, borderMode=border))


def _tilt(degrees: float, aspect: float) -> Floats:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    linear = np.array([[cos, sin / aspect], [-sin * aspect, cos]])
    return np.column_stack([linear, (1 - linear.sum(axis=1)) * (SIDE - 1) / 2]).astype(np.float32)


def _poses(levels: Floats, aspect: float) -> Iterator[tuple[int, Floats, Floats]]:
    """Each way in which a copy may lie: its turn, the warp after that turn, and how it then looks."""
    for degrees in _TILTS_DEGREES:
        for turn, seen in enumerate(_turns(_normalised(_warped(levels, _tilt(degrees, aspect)), _COARSE))):
            mirrored = turn >= 4
            sideways = (turn % 2 == 1) != mirrored
            yield turn, _tilt(-degrees if mirrored else degrees, 1 / aspect if sideways else aspect), seen
    for kept, x, y in product(_TRIMMED_TO, (0, 0.5, 1), (0, 0.5, 1)):
        cut = (1 - kept) * SIDE
        warp = np.array([[1, 0, -x * cut], [0, 1, -y * cut]], np.float32) / np.float32(kept)
        yield 0, warp, _normalised(_warped(levels, warp), _COARSE)


class _Pyramid(NamedTuple):
    levels: Floats
    coarse: Floats
    fine: Floats

    @classmethod
    def of(cls, levels: Floats) -> "_Pyramid":
        square = np.ascontiguousarray(levels)
        return cls(square, _normalised(square, _COARSE), _normalised(square, _FINE))


def _register(moving: _Pyramid, fixed: _Pyramid, warp: Floats) -> Floats | None:
    """Refines an affine `warp` by enhanced correlation (Evangelidis and Psarakis, 2008), coarse to fine."""
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 2e-3)
    for source, target, blur in ((moving.coarse, fixed.coarse, 3), (moving.fine, fixed.fine, 1)):
        step = SIDE / len(source)
        centre = (step - 1) / 2
        enlarge = np.array([[step, 0, centre], [0, step, centre], [0, 0, 1]])
        small = (np.linalg.inv(enlarge) @ np.vstack([warp, (0, 0, 1)]) @ enlarge)[:2].astype(np.float32)
        all_ = np.ones(source.shape, np.uint8)
        try:
            score, fitted = cv2.findTransformECC(target, source, small, cv2.MOTION_AFFINE, stop, all_, blur)
        except cv2.error:  # they do not fit at all
            return None
        if not score >= _MIN_CORRELATION:
            return None
        warp = (enlarge @ np.vstack([fitted, (0, 0, 1)]) @ np.linalg.inv(enlarge))[:2].astype(np.float32)
    return warp


def _follow_flow(moving: Floats, fixed: Floats) -> Floats:
    """Registered by dense optical flow, since a part and its fixture move separately."""
    places = np.dstack(np.meshgrid(*[np.arange(SIDE, dtype=np.float32)] * 2))
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow = solver.calc(fixed.astype(np.uint8), moving.astype(np.uint8), np.zeros_like(places))
    x, y = np.moveaxis(places + flow, 2, 0).astype(np.float32)
    return np.asarray(cv2.remap(moving, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE))


def _tiles(squares: Floats) -> Floats:
    """Indexed by tile, image and pixel."""
    count = SIDE // _TILE
    split = squares.reshape(-1, count, _TILE, count, _TILE)
    return split.transpose(1, 3, 0, 2, 4).reshape(count**2, -1, _TILE**2)


def _partial_correlation(
    squares: Sequence[Floats],
    weights: Floats,
    band: tuple[float, float],
    noise: float,
    quantile: float = 0.25,
) -> float:
    """Of the texture of the first two, given the rest. A copy agrees all over, so a low tile counts."""
    textures = np.array([_texture(square, band) for square in squares])
    weights = weights / np.sqrt(_blur(textures[0] ** 2 + textures[1] ** 2, 2) + 2 * noise**2)
    pair, given = np.split(_tiles(textures * weights), [2], axis=1)
    if given.size:
        ridge = 0.1 * np.eye(given.shape[1], dtype=np.float32)
        shares = np.linalg.solve(given @ given.swapaxes(1, 2) + ridge, given @ pair.swapaxes(1, 2))
        pair -= shares.swapaxes(1, 2) @ given
    products = pair @ pair.swapaxes(1, 2)
    energy = np.sqrt(products[:, 0, 0] * products[:, 1, 1]) + 1e-9
    return float(np.quantile(products[:, 0, 1] / energy, quantile, weights=energy, method="inverted_cdf"))


def _tone_error(first: Floats, second: Floats, inside: NDArray[np.bool_]) -> float:
    """The median shading that no tone curve explains. A second photograph has some, and a copy has not."""
    x, y = first[inside].astype(np.float64) / 255, second[inside].astype(np.float64)
    powers, error = np.vander(np.sqrt(x), 5), np.zeros_like(first)
    error[inside] = y - powers @ np.linalg.lstsq(powers, y)[0]
    return float(np.median(np.abs(_blur(error, 3)[inside])))


def _tone_limit(warp: Floats) -> float:
    """A copy lies exactly on its original, or else a trim or tilt has stretched or turned it."""
    stretch, shift = np.abs(warp[:, :2] - np.eye(2)).max(), warp @ (SIDE / 2, SIDE / 2, 1) - SIDE / 2
    return _MAX_SHIFTED_ERROR if stretch < 0.02 and np.abs(shift).max() > 0.1 else _MAX_TONE_ERROR


class Gallery:
    """Known images, among which to look for the original of another."""

    def __init__(self, images: Sequence[Thumbnail], min_correlation: float) -> None:
        self._images, self._min_correlation = [_Pyramid.of(each.square) for each in images], min_correlation
        self._coarse = _descriptors([each.coarse for each in self._images])
        self._own_coarse = _without_design(self._coarse)
        self._own_fine = _without_design(_descriptors([each.fine for each in self._images]))

    def _references(self, known: int, ignored: Collection[int]) -> list[Floats]:
        """The most similar images, each as it is, for the fixture, and registered, for the part."""
        image, references = self._images[known], list[Floats]()
        nearest = np.argsort(-self._coarse @ self._coarse[known])[: 2 * _REFERENCES]
        for other in [self._images[at] for at in nearest if at != known and at not in ignored][:_REFERENCES]:
            placed = [other.levels, _follow_flow(other.levels, image.levels)]
            if (
                _partial_correlation([placed[-1], image.levels], _window(SIDE), _BANDS[0], _NOISE_LEVELS, 0.1)
                < _DUPLICATE
            ):
                references += placed
        return references

    def _compare(
        self, levels: Floats, warp: Floats, noise: float, known: int, ignored: Collection[int]
    ) -> float | None:
        """The tone error, if it shows the same surface as the `known` image."""
        covered = _warped(np.ones_like(levels), warp, border=cv2.BORDER_CONSTANT)
        inside = (cv2.erode(covered, np.ones((5, 5), np.uint8)) > 0.99) & (_window(SIDE) > 0)
        pair = [self._images[known].levels, _warped(levels, warp, cv2.INTER_CUBIC)]
        weights = inside.astype(np.float32)
        if (
            inside.mean() < 0.5
            or _partial_correlation(pair, weights, _BANDS[0], noise) < self._min_correlation
        ):
            return None
        given = [*pair, *self._references(known, ignored)]
        if (
            min([_partial_correlation(given, weights, band, noise) for band in _BANDS])
            < self._min_correlation
        ):
            return None
        return _tone_error(pair[0], pair[1], inside)

    def matches(self, image: Thumbnail, ignored: Collection[int] = ()) -> list[Match]:
        """The known images that show the same surface, leaving out the `ignored` ones."""
        levels = image.square
        turns, warps, looks = zip(*_poses(levels, image.aspect), strict=True)
        turned = cache(lambda turn: _Pyramid.of(_turns(levels)[turn]))
        barred = np.zeros(len(self._images), np.float32)
        barred[list(ignored)] = np.inf
        fits: dict[tuple[int, int], Floats | None] = {}

        def fit(known: int, turn: int, start: Floats) -> None:
            if (known, turn) not in fits and not barred[known]:
                fits[known, turn] = _register(turned(turn), self._images[known], start)

        # Candidates are those most alike as a whole, and those most alike in what is their own.
        for descriptors, count in ((self._coarse, 1), (self._own_coarse, 2)):
            scores = descriptors @ _descriptors(looks).T
            for known in np.argsort(barred - scores.max(axis=1))[:count].tolist():
                fit(known, turns[pose := scores[known].argmax()], warps[pose])
        # Registered to any part of its design, it can be compared with all of them in finer detail.
        for (_, turn), warp in list(fits.items()):
            if warp is not None:
                seen = _descriptors([_normalised(_warped(turned(turn).levels, warp), _FINE)])[0]
                fit(int(np.argmin(barred - self._own_fine @ seen)), turn, warp)
        noise = _NOISE_LEVELS / (image.contrast or 1)  # in a dark photograph, one grey level spans many
        errors = [
            (known, self._compare(turned(turn).levels, warp, noise, known, ignored), _tone_limit(warp))
            for (known, turn), warp in fits.items()
            if warp is not None
        ]
        return [Match(at, error * image.contrast <= most) for at, error, most in errors if error is not None]


def near_copies(
    images: Sequence[Thumbnail], specimens: Sequence[str], min_correlation: float
) -> dict[tuple[int, int], bool]:
    """The pairs that show one surface under two specimen names, and whether each is a copy."""
    pairs: dict[tuple[int, int], bool] = {}
    if len(set(specimens)) > 1:
        gallery, names = Gallery(images, min_correlation), np.array(specimens)
        for at, image in enumerate(track(images, "Looking for copies")):
            for other, is_copy in gallery.matches(image, set(np.flatnonzero(names == names[at]).tolist())):
                pair = min(at, other), max(at, other)
                pairs[pair] = is_copy or pairs.get(pair, False)
    return dict(sorted(pairs.items()))
