"""Which part each imported image shows, from its path."""

import re
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path

from fluxglow.domain.errors import DataError
from fluxglow.domain.text import printable
from fluxglow.runtime.files import distinct_stems
from fluxglow_training.datasets.naming import may_name_a_part, original

Names = dict[Path, dict[str, str]]  # each image's specimen, and its view and site if those are told

_WILDCARDS = {
    "{specimen}": "(?P<specimen>[^/]+?)",
    "{site}": "(?P<site>[^/]+?)",
    "{view}": r"(?P<view>\d+)",
    "*": "[^/]*",
    "?": "[^/]",
}


def _by_folder(images: Collection[Path]) -> Names:
    """The outermost that tells images apart, so that `blade-1/side-1` and `blade-1/side-2` are one part."""
    own = {image: list(filter(may_name_a_part, image.parent.parts)) for image in images}
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*own.values(), strict=False))))
    if loose := [image for image in images if len(own[image]) == shared]:
        raise DataError(
            printable(
                f"{loose[0]} is not in a folder of its own part, with a name such as blade-17. "
                "Say which images show one part, with --specimens '{specimen}_*' or the like, "
                "or with --specimens image if each shows another part"
            )
        )
    return {image: {"specimen": own[image][shared]} for image in images}


def _by_pattern(images: Collection[Path], specimens: str) -> Names:
    if specimens.count("{specimen}") != 1 or max(map(specimens.count, ("{view}", "{site}"))) > 1:
        raise DataError("--specimens is folder, image, or a pattern with {specimen} in it, as '{specimen}_*'")
    pieces = re.split(r"(\{specimen\}|\{site\}|\{view\}|\*|\?)", specimens.replace("\\", "/"))
    pattern = re.compile("(.*/)?" + "".join(_WILDCARDS.get(p, re.escape(p)) for p in pieces), re.IGNORECASE)
    names = {}
    for image in images:
        path = image.with_name(original(image).name)
        if not (found := pattern.fullmatch(str(path.with_suffix(""))) or pattern.fullmatch(str(path))):
            raise DataError(f"{image} does not fit --specimens {specimens!r}; leave it out with --skip")
        names[image] = found.groupdict()
    return names


def name_specimens(images: Collection[Path], specimens: str) -> Names:
    """`specimens` is `folder`, `image` or a pattern."""
    if specimens.lower() in ("folder", "folders"):
        return _by_folder(images)
    if specimens.lower() in ("image", "images"):
        stems = distinct_stems(list(set(map(original, images))))
        return {image: {"specimen": stems[original(image)]} for image in images}
    return _by_pattern(images, specimens)
