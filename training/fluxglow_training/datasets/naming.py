"""What the names of files and folders say: which are masks, and which image a label is for."""

import re
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path, PurePath

from fluxglow.imaging.decode import PHOTOGRAPH_SUFFIXES
from fluxglow_training.datasets.paths import folded, steps

Name = tuple[str, ...]  # a path's steps

_IMAGE = "{image}"  # in a pattern for masks
_MASK_WORDS = r"(masks?|labels?|lab|gt|(ground[-_ ]?)?truth|ann|annot?|annotations?|seg|segmentation)"
_MASK_IN_NAME = re.compile(rf"[-_. ]{_MASK_WORDS}([-_ ]?\d+)?$|^{_MASK_WORDS}([-_ ]|$)")
_MASK_FOLDER = re.compile(rf"(.*[-_ ])?{_MASK_WORDS}([-_ ].*)?|segmentationclass(png)?|.*annot")
_IMAGE_WORDS = r"(jpeg)?(images?|imgs?|photos?|photographs|pictures)"
_IMAGE_IN_NAME = re.compile(rf"[-_. ]{_IMAGE_WORDS}$|^{_IMAGE_WORDS}[-_ ]")
_IMAGE_FOLDER = re.compile(rf"(.*[-_ ])?{_IMAGE_WORDS}")
# Folders that have a number or a letter, as a part's has, but that sort images in another way.
_SORTING_FOLDER = re.compile(
    rf"({_IMAGE_WORDS}|train|val|valid|validation|test|cam|camera|view|class|fold|split|(sub)?set|voc)"
    r"[-_ ]?\d*"
)
# What LabelMe and CVAT export beside the masks: the same marks by instance, and pictures of them.
_ILLUSTRATION = re.compile(
    r"(.*/)?((segmentationobject\w*|segmentationclassnpy|\w*visuali[sz]ation)/.*|label_viz\.\w+)"
)
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # which Label Studio puts before a file's name
_ROBOFLOW_SUFFIX = re.compile(r"(([-_.](jpe?g|png|bmp|tiff?))?[-_.]rf[-_.][0-9a-z]{20,32})+$", re.IGNORECASE)


def matches(relative: Path, patterns: Iterable[str]) -> bool:
    """Whether a pattern such as `good`, `good/*` or `*.jpg` fits the file, or a folder that it is in."""
    name = f"/{folded(relative.as_posix())}/"
    return any(
        _image_pattern(pattern).fullmatch(name)
        if _IMAGE in pattern
        else fnmatch(name, f"*/{'/'.join(steps(pattern))}/*")
        for pattern in patterns
    )


def _image_pattern(pattern: str) -> re.Pattern[str]:
    wildcards = {_IMAGE: "([^/]+?)", "*": "[^/]*", "?": "[^/]"}
    pieces = re.split(r"(\{image\}|\*|\?)", "/".join(steps(pattern)))
    return re.compile(rf".*/{''.join(wildcards.get(each, re.escape(each)) for each in pieces)}(?:\.\w+)?/")


def stated_image(mask: Path, patterns: Iterable[str]) -> str | None:
    """The stem that a pattern such as `masks/{image}/*` gives for the mask's image."""
    fits = (
        _image_pattern(each).fullmatch(f"/{folded(mask.as_posix())}/") for each in patterns if _IMAGE in each
    )
    return next((stem(f"{fit[1]}.png") for fit in fits if fit), None)


def is_image_folder(name: str) -> bool:
    return bool(_IMAGE_FOLDER.fullmatch(name))


def may_name_a_part(folder: str) -> bool:
    """A part has a serial number or a letter. A plain word, as `good`, `Anomaly` or `front`, sorts images."""
    name = folded(folder)
    return bool(re.search(r"\d|\b[a-z]$", name.replace("_", "-"))) and not _SORTING_FOLDER.fullmatch(name)


def subset(path: Path) -> str | None:
    """`train`, `val` or `test`, if the path names just one of them."""
    named = set(re.findall(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])", folded(str(path))))
    return named.pop() if len(named) == 1 else None


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PHOTOGRAPH_SUFFIXES


def is_photograph(relative: Path) -> bool:
    """As far as its name tells."""
    return is_picture(relative) and not is_mask(relative)


def is_illustration(relative: Path) -> bool:
    return bool(_ILLUSTRATION.fullmatch(folded(relative.as_posix())))


def is_mask(relative: Path) -> bool:
    if _MASK_IN_NAME.search(folded(relative.stem)):
        return True
    for folder in reversed(steps(str(relative.parent))):
        if is_image_folder(folder) or _MASK_FOLDER.fullmatch(folder):
            return not is_image_folder(folder)
    return False


def stem(name: str) -> str:
    """`part.cr2.png`, which `dataset preview` writes to be labelled, stands for `part.cr2`."""
    name = PurePath(folded(name)).stem
    while PurePath(name).suffix in PHOTOGRAPH_SUFFIXES:
        name = PurePath(name).stem
    return name


def mask_stems(mask: Path, patterns: Iterable[str]) -> list[str]:
    """Those that its image may have: its own, or that without `_mask` or the fixed ends of a pattern."""
    own = stem(mask.name)
    ends = (stem(pattern).split("*") for pattern in patterns if matches(mask, [pattern]))
    trimmed = [own.removeprefix(each[0].rpartition("/")[2]).removesuffix(each[-1]) for each in ends]
    bare = _MASK_IN_NAME.sub("", own)
    return [own, *trimmed, bare and stem(f"{bare}.png")]


def inner_stems(path: Path) -> list[str]:
    """Its stem, and what is left of that without some words at one end."""
    own = stem(path.name)
    cuts = [mark.start() for mark in re.finditer(r"[-_. ]", own)]
    return [own, *(own[:at] for at in cuts), *(own[at + 1 :] for at in cuts)]


def bare_stem(image: str) -> str:
    """`img_17.png` may have the mask `mask_17.png`."""
    return _IMAGE_IN_NAME.sub("", stem(image))


def uploaded(name: str) -> str:
    """The stem that Label Studio gives an upload, but for its random prefix."""
    return "*-" + re.sub(r"[^-\w.]", "", stem(name).replace(" ", "_"))


def as_upload(name: str) -> str:
    """Equal to `uploaded` of the original, if this is the name of an upload."""
    return (
        uploaded(_UPLOAD_PREFIX.sub("", folded(name))) if _UPLOAD_PREFIX.match(folded(name)) else stem(name)
    )


def original(image: Path) -> Path:
    """Roboflow exports turned and tinted copies of `17.jpg`, each as `17_jpg.rf.<hash>.jpg`.

    A copy that is uploaded and exported again gains the ending once more.
    """
    if not _ROBOFLOW_SUFFIX.search(image.stem):
        return image
    return Path(_ROBOFLOW_SUFFIX.sub("", image.stem) + image.suffix)
