"""What a painted mask marks. Its levels are either classes, or the soft edges of one class."""

from collections.abc import Set
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from fluxglow.domain.errors import DataError, UnusableImageError
from fluxglow.domain.frame import Pixels
from fluxglow.imaging.decode import read_layers
from fluxglow_training.datasets.samples import Mask

_MAX_CLASS = 32  # a level below this is a class number, not a shade
_MIN_SHADES = 3  # of a soft edge; one weaker level beside a stronger may be a hairline of another class
_MANY_SHADES = 8  # a mask with this many sloping levels is soft, whatever its other levels are
_FLAT_SPECKS = 0.1  # at most this share of a JPEG's specks lie in areas of one level
_SAME_PAINT = 0.75  # an area that is weaker than this share of the strongest may be another class
_EDGE_PX = 11  # a soft edge is cut at half the strongest level within this window
_ON_A_SLOPE = 0.8  # of a level's pixels, for it to be part of a soft edge
_JPEG_RINGING = 1 / 4  # of the strongest level
_JPEG_REACH_PX = 41  # a window that holds a whole block of 16 pixels on every side, with a margin
_HUE_STEPS = 2  # so coarse that the shades of one colour fall together
_BODY_PX = 20  # a level that covers this many pixels away from any edge is a class, and not blur


def _dilate(levels: Pixels, side: int) -> Pixels:
    return cv2.dilate(np.ascontiguousarray(levels), np.ones((side, side), np.uint8))


def _strength(layers: Pixels, path: Path) -> Pixels:
    """How strongly each pixel is marked."""
    if layers.ndim == 2:
        if layers.dtype.kind != "u" and layers.min() < 0 == layers.max():
            raise DataError(f"{path}: has marks only below 0; save cracks as 1 or 255")
        return layers
    if layers.shape[2] == 3:
        return np.asarray(np.maximum.reduce(cv2.split(layers)))
    colour, alpha = layers[..., :-1].max(axis=2), layers[..., -1]
    if alpha.min() == alpha.max():
        return np.asarray(colour)
    if np.count_nonzero(alpha) < alpha.size / 2:
        return alpha  # paint of any colour on a clear layer
    if not colour[alpha > 0].any():
        raise DataError(f"{path}: is black with transparent holes; paint cracks white on black")
    return np.where(alpha > 0, colour, 0)


def colour_name(colour: Pixels) -> str:
    """A grey's level, or a colour as #rrggbb."""
    if (colour == colour[0]).all():
        return f"{colour[0]:g}"
    return f"#{(colour >> 8 * (colour.itemsize - 1)).astype(np.uint8).tobytes().hex()}"


class PaintClass(NamedTuple):
    colour: str  # a grey's level, or #rrggbb
    palette_index: str | None

    @property
    def names(self) -> set[str]:
        return {self.colour, self.palette_index or self.colour}

    def __str__(self) -> str:
        return f"{self.palette_index} ({self.colour})" if self.palette_index else self.colour


def _packed(colours: Pixels) -> Pixels:
    return colours[:, 0] if colours.shape[1] == 1 else colours.astype(np.int64) @ (1 << 32, 1 << 16, 1)


def _by_hue(colours: Pixels, levels: Pixels, core: Mask) -> tuple[Pixels, Pixels]:
    """A pixel of each colour of soft paint, and for every pixel the one that it is most like."""
    hues = colours / np.maximum(np.linalg.norm(colours, axis=1, keepdims=True), 1)
    coarse = _packed(np.rint(hues * _HUE_STEPS))
    kinds, counts = np.unique(coarse[core], return_counts=True)
    common = kinds[counts >= min(_BODY_PX, counts.max())]
    examples = np.array([np.where(coarse == kind, levels, 0).argmax() for kind in common])
    return examples, (hues @ hues[examples].T).argmax(axis=1)


def _palette_alphas(saved: Image.Image) -> list[int]:
    """The opacity of each palette index."""
    stated = saved.info.get("transparency", b"")
    alphas = b"\xff" * stated + b"\0" if isinstance(stated, int) else bytes(stated)
    return list(alphas.ljust(256, b"\xff"))


def _is_lossy(saved: Image.Image, path: Path) -> bool:
    return saved.format == "JPEG" or (saved.format == "WEBP" and path.read_bytes().startswith(b"VP8 ", 12))


class Paint:
    """A mask file. Only the marked pixels, which are few, are looked at closely."""

    def __init__(self, path: Path) -> None:
        try:
            frame = read_layers(path)
        except UnusableImageError as error:
            raise DataError(f"mask {error}") from None
        self._path, self.orientation = path, frame.orientation
        self._lossy, self._palette = (False, {}) if frame.grid else self._encoding()
        self._strength = _strength(frame.pixels, path)
        self._marked = np.asarray(self._strength > 0)
        self._levels = self._strength[self._marked]
        channels = np.atleast_3d(frame.pixels)
        self._colours = channels[self._marked][:, : 3 if channels.shape[2] >= 3 else 1]

    def _encoding(self) -> tuple[bool, dict[str, str]]:
        """Whether it was saved with loss, and the palette index of each colour that is used."""
        try:
            with Image.open(self._path) as saved:
                used = np.flatnonzero(saved.histogram()).tolist() if saved.mode == "P" else []
                colours = np.array(saved.getpalette() if used else [], np.uint8).reshape(-1, 3)
                names = [colour_name(colours[index]) if index < len(colours) else "0" for index in used]
                alphas = _palette_alphas(saved) if used else []
                if sum(name == "0" and alphas[at] > 0 for name, at in zip(names, used, strict=True)) > 1:
                    raise DataError(
                        f"{self._path}: has marks that its palette shows as black; save it as grey"
                    )
                coloured = any(name.startswith("#") for name in names)
                indices = dict(zip(names, map(str, used), strict=True))
                return _is_lossy(saved, self._path), indices if coloured else {}
        except OSError:  # a TIFF of a kind that Pillow does not know has no palette
            return False, {}

    @cached_property
    def _neighbours(self) -> tuple[Pixels, Pixels]:
        """The strongest and the weakest level that touch each marked pixel."""
        weakest = cv2.erode(np.ascontiguousarray(self._strength), np.ones((3, 3), np.uint8))
        return _dilate(self._strength, 3)[self._marked], weakest[self._marked]

    @cached_property
    def _flat(self) -> Mask:
        """Of the marked pixels, those inside an area of one level."""
        above, below = self._neighbours
        return np.asarray(above == below)

    @cached_property
    def _has_ringing(self) -> bool:
        """Whether it is or once was a JPEG, which scatters specks round an edge and dents the paint."""
        top = self._levels.max(initial=0)
        if self._lossy or top < _MAX_CLASS or self._levels.dtype != np.uint8:
            return self._lossy
        faint = self._levels < _MAX_CLASS
        specks, dents = self._levels[faint & (self._levels == self._neighbours[0])], self._levels > 0.9 * top
        varied = min(len(np.unique(specks)), len(np.unique(self._levels[dents]))) >= _MIN_SHADES
        return varied and self._flat[faint].mean() < _FLAT_SPECKS

    @cached_property
    def soft(self) -> bool:
        """Whether its levels are blurred edges, which lie between a stronger and a weaker neighbour."""
        if self._has_ringing:
            return True
        levels, which = np.unique(self._levels, return_inverse=True)
        # The highest level is left out, since masks of class numbers often use 255 for a border.
        if len(levels) <= _MIN_SHADES or (levels.dtype.kind == "u" and levels[-2] < _MAX_CLASS):
            return False
        above, below = self._neighbours
        between = np.bincount(which, (above > self._levels) & (below < self._levels)) / np.bincount(which)
        shades = np.count_nonzero(between >= _ON_A_SLOPE)
        return bool(shades >= min(len(levels) - 1, _MANY_SHADES))

    @property
    def blended(self) -> list[str]:
        """The levels of areas that soft edges join to a stronger class, from which they cannot be told."""
        if not (self.soft and self._core.any()):
            return []
        weaker = self._levels < _SAME_PAINT * self._levels.max()
        levels, counts = np.unique(self._levels[self._flat & weaker & self._core], return_counts=True)
        return [f"{level:g}" for level in levels[counts >= _BODY_PX]] if len(self.classes) == 1 else []

    @cached_property
    def _core(self) -> Mask:
        """Of the marked pixels, those that remain when soft edges are cut."""
        if not (self.soft and self._levels.size):
            return np.ones(len(self._levels), np.bool_)
        # Against the level nearby, not the mask's highest: a blurred hairline or a second colour is fainter.
        nearby = _dilate(self._strength, _EDGE_PX)[self._marked]
        core = np.asarray(self._levels >= nearby / 2)
        if self._has_ringing:
            return core & self._above_ringing()
        if self._levels.dtype.kind == "u":
            numbered = (nearby < _MAX_CLASS) | (self._flat & (self._levels < _MAX_CLASS))
            if np.count_nonzero(numbered) >= _BODY_PX:
                raise DataError(
                    f"{self._path}: has both class numbers and soft edges, as a mask has after resizing; "
                    "export it at the image's own size, with one level for each class"
                )
        return core

    def _above_ringing(self) -> Mask:
        """JPEG scatters faint levels round an edge. Faint marks elsewhere are a class that would be lost."""
        floor = self._levels.max() * _JPEG_RINGING
        apart = _dilate(self._strength, _JPEG_REACH_PX)[self._marked] < floor
        if self._levels.max() < _MAX_CLASS or np.count_nonzero(apart) >= _BODY_PX:
            raise DataError(f"{self._path}: JPEG has blurred its faint classes; export the mask as PNG")
        return np.asarray(self._levels >= floor)

    @cached_property
    def _class_of_pixels(self) -> tuple[Pixels, Pixels]:
        """A marked pixel of each class, and each marked pixel's class."""
        if not (self.soft and self._core.any()):
            return np.unique(_packed(self._colours), return_index=True, return_inverse=True)[1:]
        if self._has_ringing:  # which smears colours
            return self._levels.argmax(axis=0, keepdims=True), np.zeros(len(self._levels), np.intp)
        return _by_hue(self._colours, self._levels, self._core)

    @property
    def classes(self) -> list[PaintClass]:
        """Soft paint goes by its strongest colour."""
        names = [colour_name(colour) for colour in self._colours[self._class_of_pixels[0]]]
        return [PaintClass(name, self._palette.get(name)) for name in names]

    def mask(self, names: Set[str] | None) -> Mask:
        """The classes of these `names`, or all."""
        chosen = np.array([names is None or bool(each.names & names) for each in self.classes], np.bool_)
        mask = np.zeros_like(self._marked)
        mask[self._marked] = self._core & chosen[self._class_of_pixels[1]]
        return mask
