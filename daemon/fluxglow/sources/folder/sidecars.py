"""Which files only accompany an image: settings, drawings, and other renderings of the same take."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePath

from fluxglow.domain.causes import UNUSABLE_IMAGE
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.identity import part_key
from fluxglow.domain.source import Shot, Sink
from fluxglow.imaging.decode import PHOTOGRAPH_SUFFIXES, RAW_SUFFIXES, SUFFIXES
from fluxglow.runtime.files import read_limited
from fluxglow.sources.folder.names import part_and_view
from fluxglow.sources.folder.whole import TABLES, holds_a_scan, is_sealed

MAX_PREVIEW_BYTES = 4 << 20  # a larger picture would be decoded outside the processor's bound on memory
KEPT_ANSWERS = 64  # a preview is asked about at each look, until its scan has been taken


def is_no_image(file: Path) -> bool:
    suffix = file.suffix.lower()
    if suffix in SUFFIXES.difference(TABLES) or file.is_symlink() or not file.is_file():
        return False
    return not (holds_a_scan if suffix in TABLES else is_sealed)(file, file.stat().st_size)


class Sidecars:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._is_refused = lru_cache(KEPT_ANSWERS)(self._try)

    def waits_for_image(self, file: Path, folder: str, of_part: Mapping[str, list[Path]]) -> bool:
        """A sidecar may be older than its image, but is taken after it. `of_part` is the inbox."""
        others = [each for part in self._owners(file, folder) for each in of_part.get(part, ())]
        return any(
            self._accompanies(file, each) and os.path.lexists(each) and not is_no_image(each)
            for each in others
        )

    def image_of(self, file: Path, folder: str) -> Shot | None:
        """The shot that `file` is a sidecar of, if it is one."""
        recent = [shot for part in self._owners(file, folder) for shot in self._sink.recent_shots(part)]
        shots = [shot for shot in recent if self._accompanies(file, PurePath(shot.name))]
        here = set(folder.split("/"))
        shots = [shot for shot in shots if here.issuperset(shot.part.folder.split("/"))] or shots
        namesakes = [shot for shot in shots if file.name.startswith(PurePath(shot.name).stem)]
        return (namesakes or shots)[-1] if shots else None

    def _owners(self, file: Path, folder: str) -> set[str]:
        """The parts that `file` might be a sidecar of: `A.svg`, `A.png.json` and `A_2.xml` may be A's."""
        return {
            part_key(part_and_view(stem, folder, self._sink)[0])
            for stem in {file.stem, PurePath(file.stem).stem}
        }

    def _accompanies(self, file: Path, image: PurePath) -> bool:
        """A second file of the same type is another take, however damaged, and no sidecar."""
        own, its = file.suffix.lower(), image.suffix.lower()
        if its not in SUFFIXES or own == its or file.is_symlink():
            return False
        if own not in PHOTOGRAPH_SUFFIXES:
            return is_no_image(file)
        if file.stem.casefold() not in (image.stem.casefold(), image.name.casefold()):
            return False
        if its in PHOTOGRAPH_SUFFIXES:  # a camera that saves both RAW and JPEG
            return (its in RAW_SUFFIXES) == self._sink.wants_raw != (own in RAW_SUFFIXES)
        with suppress(FileNotFoundError):
            return self._is_refused(file, file.stat().st_ctime_ns)
        return False

    def _try(self, picture: Path, _changed_ns: int) -> bool:
        """A picture beside a grid is its preview, unless the model can read it: then it may show a flaw."""
        with suppress(UnusableImageError):
            data = read_limited(picture, MAX_PREVIEW_BYTES, UnusableImageError)
            return any(
                cause.code == UNUSABLE_IMAGE.code for cause in self._sink.objections(data, picture.name)
            )
        return False
