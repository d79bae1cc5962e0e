"""Learning the shapes of repeatable parts from the training images, with or without part masks."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import cv2
import numpy as np

from fluxglow.domain.errors import DataError, UnusableImageError
from fluxglow.domain.frame import Pixels
from fluxglow.domain.planes import packed
from fluxglow.methods.fpi.candidates import find_regions
from fluxglow.methods.fpi.identity import BETTER_FIT, CLOSE_FIT
from fluxglow.methods.fpi.part import PLAIN_RISE, PartTemplate, PlacedPart, near_to
from fluxglow.methods.fpi.regions import Ints, grey_of
from fluxglow.methods.fpi.registration import MOST_STRAIN, Fit, Motion, Registration, differing_area
from fluxglow.methods.fpi.settings import Channel, Masked, PartShape, Search
from fluxglow.methods.fpi.silhouette import (
    Plane,
    Silhouette,
    border_of,
    silhouette_of,
    small_picture,
    step_for,
)
from fluxglow.methods.fpi.strokes import Points
from fluxglow_training.datasets.part_masks import FILLS_FRAME, read_part_mask
from fluxglow_training.datasets.samples import FpiDataset, FpiSample
from fluxglow_training.fpi.masked import USUAL_TURN, learn_outlines
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.reading import read_whole
from fluxglow_training.fpi.truth import Truth

FIRST_LOOK = 6  # images that show whether there is a silhouette at all
MOST_IMAGES = 96  # that it is learnt from
LEAST_IMAGES, LEAST_SPECIMENS, MOST_SHAPES = 4, 3, 8
LEAST_CONTRAST = np.log(1.25)
FAINTER = 3  # with this many times less contrast than any training image, there is no part
MOST_HAZE = 0.35  # undecided points, as a share of those on the part or off it, whichever are fewer
# A part fills the frame if, inside a rim of the share RIM, it leaves under LEAST_SURROUND uncovered.
RIM, LEAST_SURROUND = 0.06, 0.005
SAME_SHAPE = 0.04  # the share of a part's area in which two images of it may differ
MOST_STRAYS = 0.15  # with more images that fit no shape, the parts are not repeatable
TURN_MARGIN = 0.5  # the range of angles in training is widened each way by this share of itself
LEAST_TURN = 3.0  # and by at least so many degrees
USUAL_TILT = 0.9  # the share of the images whose tilt is allowed for; the scale's own margin takes the rest
LEAST_STRAIN = 0.007  # glowing edges alone read as up to 0.006 on simulated blades that do not tilt
ANY_ANGLE = 120  # a part that turned through more degrees may lie at any angle
MOST_MASKS = 12  # that are read in one view
GLOWING_SPECIMENS, GLOWING_SHARE = 3, 0.2  # with fewer, a glow is one part's own mark


@dataclass(frozen=True)
class Viewpoint:
    """A view of the data set, and one of the shapes in it."""

    number: int | None
    size: tuple[int, ...] | None = None  # rows and columns of the frames that show the shape
    template: PartTemplate | None = None
    masked: bool = False  # a mask says what is part, be it all of the frame


@dataclass(frozen=True)
class _Look:
    """A training image in small."""

    sample: FpiSample
    size: tuple[int, ...]
    small: Pixels
    cracks: Ints  # rows and columns


@dataclass(frozen=True)
class _Lighting:
    """How the part stands out."""

    channel: Channel
    lighter: bool


def _look(sample: FpiSample) -> _Look:
    frame, mask = read_whole(sample)
    step = step_for(mask.shape)
    y, x = np.nonzero(mask)
    small = small_picture(frame.pixels, step)
    points = np.minimum([y // step, x // step], np.array(small.shape[:2])[:, None] - 1)
    return _Look(sample, mask.shape, small, points)


def _haze(seen: Silhouette) -> float:
    """Low where a picture falls cleanly into two levels."""
    fewer = min(np.mean(seen.cover > 0.5), np.mean(seen.cover <= 0.5))
    undecided = np.mean(np.abs(seen.cover - 0.5) < 0.3)
    return float(undecided / fewer) if fewer and seen.contrast > LEAST_CONTRAST else np.inf


def _unsteadiness(seen: list[Silhouette]) -> float:
    """How much two silhouettes differ. Some pairs may be of two shapes, so the closer ones tell."""
    covers = [each.without_neighbours().cover for each in seen if np.isfinite(_haze(each))]
    misfits = [
        Registration(one, MOST_STRAIN).fit(other, USUAL_TURN).misfit
        for one, other in combinations(covers, 2)
        if one.shape == other.shape
    ]
    return float(np.quantile(misfits, 0.25)) if misfits else np.inf


def _lighting(looks: list[_Look]) -> _Lighting | None:
    """None if the part fills the frame, or cannot be told from its surround."""
    channels: list[Channel] = [None, 0, 1, 2] if all(look.small.ndim == 3 for look in looks) else [None]
    seen = {
        each: [silhouette_of(look.small, each, part_is_lighter=True) for look in looks] for each in channels
    }
    haze = {channel: float(np.median([_haze(each) for each in own])) for channel, own in seen.items()}
    if not (clean := [channel for channel in channels if haze[channel] <= MOST_HAZE]):
        return None
    # Penetrant glows past the edge, and elsewhere on each part, so its colour gives the worse outline.
    channel = min(clean, key=lambda channel: _unsteadiness(seen[channel])) if clean[1:] else clean[0]
    covers = [each.cover for each in seen[channel]]
    # Cracks lie on the part, though one that is wide may itself look like the surround.
    under = [cv2.blur(cover, (15, 15))[tuple(look.cracks)] for cover, look in zip(covers, looks, strict=True)]
    border = float(np.mean(np.concatenate([border_of(cover) for cover in covers])))
    plain = abs(border - 0.5) > 0.4 or not sum(map(len, under))
    lighter = border < 0.5 if plain else bool(np.mean(np.concatenate(under)) > 0.5)

    def surround(cover: Plane) -> float:
        down, across = (max(1, round(RIM * length)) for length in cover.shape)
        return float(np.mean((cover[down:-down, across:-across] > 0.5) != lighter))

    if np.median([surround(cover) for cover in covers]) < LEAST_SURROUND:
        return None
    return _Lighting(channel, lighter)


def _difference(template: Plane, cover: Plane, motion: Motion) -> float:
    """As a share of the template's area."""
    return differing_area(template, cover, motion) / float(template.sum())


def _fits(template: Plane, covers: dict[int, Plane], most_strain: float) -> dict[int, Fit]:
    """Those of `covers` that show the template. A symmetrical part is given the least angle that fits."""
    registration, fits = Registration(template, most_strain), {}
    for index, cover in covers.items():
        fit = registration.fit(cover, USUAL_TURN)
        if (difference := _difference(template, cover, fit.motion)) > CLOSE_FIT:
            turned = registration.fit(cover)
            if (less := _difference(template, cover, turned.motion)) < BETTER_FIT * difference:
                fit, difference = turned, less
        if difference < SAME_SHAPE:
            fits[index] = fit
    return fits


def _mean_cover(covers: dict[int, Plane], motions: dict[int, Motion], least: float = 0.5) -> Plane:
    """Each point's share of the images that show it, in which it has the `least` cover or more."""
    shape = next(iter(covers.values())).shape
    on, shown = np.zeros((2, *shape), np.float32)
    for index, motion in motions.items():
        cover = motion.pull(covers[index], shape, np.nan)
        on += cover >= least
        shown += ~np.isnan(cover)
    return np.asarray(on / np.maximum(shown, 1), np.float32)


def _middle(points: Points) -> complex:
    return complex(np.median(points.real), np.median(points.imag))


def _usual_place(cover: Plane, fits: dict[int, Fit]) -> Motion:
    centre = np.array([Registration(cover, 0).centre])
    angles = [fit.motion.degrees for fit in fits.values()]
    places = np.array([fit.motion(centre)[0] for fit in fits.values()])
    strain = Motion(strain=_middle(np.array([fit.motion.squeeze for fit in fits.values()])))
    turn = Motion.about(centre[0], float(np.median(angles)) if np.ptp(angles) < ANY_ANGLE else 0)
    return Motion(1, _middle(places) - centre[0]).after(turn).after(strain.around(centre[0]))


def _groups(covers: dict[int, Plane], most_strain: float = MOST_STRAIN) -> list[tuple[Plane, dict[int, Fit]]]:
    """The shapes that repeat, each in its usual place, with the images that show it."""
    groups: list[tuple[Plane, dict[int, Fit]]] = []
    rest, lonely, allowed = dict(covers), 0, MOST_STRAYS * len(covers)
    while len(rest) >= LEAST_IMAGES and len(groups) < MOST_SHAPES and lonely <= min(allowed, MOST_SHAPES):
        first = sorted(rest, key=lambda index: float(rest[index].sum()))[len(rest) // 2]
        fits = _fits(rest[first], rest, most_strain) if rest[first].any() else {}
        if len(fits) < LEAST_IMAGES:
            del rest[first]
            lonely += 1
            continue
        back = _usual_place(rest[first], fits).inverse
        cover = _mean_cover(rest, {index: fit.motion.after(back) for index, fit in fits.items()})
        fits = _fits(cover, rest, most_strain) or fits
        groups.append((_mean_cover(rest, {index: fit.motion for index, fit in fits.items()}), fits))
        rest = {index: each for index, each in rest.items() if index not in fits}
    if (
        most_strain
        and groups
        and not any(_stretches([fit.motion for fit in own.values()]) for _, own in groups)
    ):
        return _groups(covers, 0)  # as the station will fit them
    return groups if len(covers) - sum(len(fits) for _, fits in groups) <= allowed else []


def _degrees(angles: list[float], cover: Plane) -> tuple[float, float]:
    """One part that was put in the wrong way round must not make every angle usual."""
    middle = float(np.median(angles))
    reach = max(float(np.quantile(np.abs(np.subtract(angles, middle)), 0.8)), LEAST_TURN)
    kept = [angle for angle in angles if abs(angle - middle) <= 3 * reach]
    # A loose part with a symmetry was given the least angle that fits, which hides how far it turns.
    if np.ptp(kept) > ANY_ANGLE or (
        np.ptp(kept) > np.ptp(USUAL_TURN) and Registration(cover, 0).fit(cover).slack
    ):
        return -180, 180
    margin = max(LEAST_TURN, TURN_MARGIN * float(np.ptp(kept)))
    return min(kept) - margin, max(kept) + margin


def _stretches(motions: list[Motion]) -> tuple[float, float, float, float] | None:
    """A tilt shortens a part in one direction, so a part that is smaller in another is not excused.

    For a part that never tilts, to allow for any would only blunt the checks.
    """
    if np.quantile([abs(motion.squeeze) for motion in motions], USUAL_TILT) < LEAST_STRAIN:
        return None
    across, falling, down, rising = np.quantile(
        [np.abs(m.stretches) for m in motions], USUAL_TILT, axis=0
    ).tolist()
    return across, falling, down, rising


def _lit(search: Search, item: tuple[FpiSample, PlacedPart]) -> Plane:
    """Where harmless marks stand out, on the template's grid."""
    sample, part = item
    frame, mask = read_whole(sample)
    try:
        regions = find_regions(grey_of(frame.pixels), search)
    except UnusableImageError:  # the image is named when its candidates are sought
        return np.zeros_like(part.template.cover)
    regions = regions.regrouped(~part.on_fixture(regions.centres)) if part.template.shape.masked else regions
    return (part.lit(regions) > part.lit(Truth(mask).cracks)).astype(np.float32)


def _usual_glow(search: Search, placed: list[tuple[FpiSample, PlacedPart]]) -> Plane:
    """A glow that few specimens share is left out, or each would explain its own marks away."""
    images = Counter(sample.specimen for sample, _ in placed)
    glow = np.zeros_like(placed[0][1].template.cover)
    for (sample, _), lit in zip(
        placed, each(partial(_lit, search), placed, "Learning the part"), strict=True
    ):
        glow += lit / images[sample.specimen]
    return np.asarray(
        glow * (glow >= max(GLOWING_SPECIMENS, GLOWING_SHARE * len(images)) - 1e-3) / len(images)
    )


def _template(
    lighting: _Lighting,
    search: Search,
    cover: Plane,
    shown: list[tuple[_Look, Silhouette, Fit]],
    masked: Masked | None = None,
) -> PartTemplate:
    degrees, step = _degrees([fit.motion.degrees for *_, fit in shown], cover), step_for(shown[0][0].size)
    y, x = np.nonzero(cover >= 0.5)
    points = (x + 1j * y)[:: len(x) // 2000 + 1]
    usual = [fit.motion for *_, fit in shown if degrees[0] <= fit.motion.degrees <= degrees[1]]
    blank = lit = np.zeros_like(cover)
    # Beside a dark part, what is a little darker than the surround is its shadow.
    if lighting.lighter and not masked:
        rises = {index: seen.rise for index, (_, seen, _) in enumerate(shown)}
        lit = _mean_cover(rises, {index: fit.motion for index, (*_, fit) in enumerate(shown)}, PLAIN_RISE)
    shape = PartShape(
        step=step,
        channel=lighting.channel,
        lighter=lighting.lighter,
        least_contrast=min(seen.contrast for _, seen, _ in shown) / FAINTER,
        degrees=degrees,
        wander_px=step * max(float(np.abs(motion(points) - points).max()) for motion in usual),
        stretches=_stretches(usual),
        picture=PartShape.picture_of(cover, blank, lit),
        masked=masked,
        without_neighbours=not masked,
    )
    bare = PartTemplate(shape)
    glow = _usual_glow(search, [(look.sample, PlacedPart(bare, seen, fit)) for look, seen, fit in shown])
    return PartTemplate(shape.model_copy(update={"picture": PartShape.picture_of(cover, glow, lit)}))


def _some(samples: list[FpiSample], count: int) -> list[FpiSample]:
    """At random, since images taken at even steps may all be of one view."""
    return [samples[index] for index in sorted(np.random.default_rng(0).permutation(len(samples))[:count])]


def _small_mask(sample: FpiSample) -> Plane:
    mask = read_part_mask(sample, *read_whole(sample))
    return np.asarray(small_picture(mask.astype(np.float32), step_for(mask.shape)), np.float32)


def _masked_shapes(samples: list[FpiSample], search: Search) -> list[Viewpoint]:
    """A mask that is named on many rows is taken to be of the first."""
    outlined = _some(
        list({each.part_mask: each for each in samples[::-1] if each.part_mask}.values()), MOST_MASKS
    )
    masks = dict(enumerate(map(_small_mask, outlined)))
    if all(mask.mean() > FILLS_FRAME for mask in masks.values()):
        return [Viewpoint(None, masked=True)]
    others = _some([sample for sample in samples if sample not in outlined], MOST_IMAGES - len(outlined))
    looks = list(each(_look, outlined + others, "Finding the part"))
    if odd := [look.sample.image for look in looks if look.small.shape != looks[0].small.shape]:
        raise DataError(
            f"{odd[0]}: differs in size or colour from {outlined[0].image.name}, which has the part_mask"
        )
    segmenter, seen, outlines = learn_outlines([look.small for look in looks], masks)
    covers, shapes = {index: each.cover for index, each in enumerate(seen)}, []
    outlines = [outline for outline in outlines if len(outline.fits) >= min(LEAST_IMAGES, len(looks))]
    if len(lost := covers.keys() - {n for each in outlines for n in each.fits}) > MOST_STRAYS * len(looks):
        raise DataError(
            f"the part that {outlined[0].part_mask} marks was not found in {len(lost)} of the {len(looks)} "
            f"images of its view, such as {looks[min(lost)].sample.image.name}. Check that the mask fits "
            "its image, and give a part_mask to some of those too"
        )
    for outline in outlines:
        back = _usual_place(outline.mask, outline.fits).inverse
        fits = {index: replace(fit, motion=fit.motion.after(back)) for index, fit in outline.fits.items()}
        body = (back.pull(outline.mask, outline.mask.shape) > 0.5).view(np.uint8)
        cover = _mean_cover(covers, {index: fit.motion for index, fit in fits.items()}) * near_to(body)
        shown = [(looks[index], seen[index], fit) for index, fit in fits.items()]
        masked = Masked(body=packed(body), segmenter=segmenter)
        template = _template(_Lighting(None, lighter=True), search, cover, shown, masked)
        shapes.append(Viewpoint(None, looks[0].size, template, masked=True))
    return shapes


def _shapes_in(samples: list[FpiSample], search: Search) -> list[Viewpoint]:
    if any(sample.part_mask for sample in samples):
        return _masked_shapes(samples, search)
    first = [_look(sample) for sample in _some(samples, FIRST_LOOK)]
    if len({look.size for look in first}) > FIRST_LOOK // 2 or not (lighting := _lighting(first)):
        return []
    looks = list(each(_look, _some(samples, MOST_IMAGES), "Finding the part"))
    shapes = []
    for size in dict.fromkeys(look.size for look in looks):
        own = [look for look in looks if look.size == size]
        seen = [
            silhouette_of(look.small, lighting.channel, part_is_lighter=lighting.lighter).without_neighbours()
            for look in own
        ]
        groups = _groups({index: each.cover for index, each in enumerate(seen)})
        specimens = [len({own[index].sample.specimen for index in fits}) for _, fits in groups]
        if min(specimens, default=0) < LEAST_SPECIMENS:
            return []
        for cover, fits in groups:
            shown = [(own[index], seen[index], fit) for index, fit in fits.items()]
            shapes.append(Viewpoint(None, size, _template(lighting, search, cover, shown)))
    return shapes


def learn_viewpoints(dataset: FpiDataset, search: Search) -> list[Viewpoint]:
    """For each view, every shape that repeats in it, or else one viewpoint with no shape."""
    views = defaultdict(list)
    for sample in dataset.samples:
        views[sample.view].append(sample)
    return [
        replace(viewpoint, number=number if len(views) > 1 else None)
        for number, samples in sorted(views.items())
        for viewpoint in _shapes_in(samples, search) or [Viewpoint(None)]
    ]
