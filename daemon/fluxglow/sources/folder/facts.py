"""Sidecars that give a part's lot and process times, as `SN-1.json` does for `SN-1.png`.

One may come hours before its picture, and waits for it in the inbox. It serves one run, and is deleted only
once the records have both its facts and its bytes.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple

from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.identity import part_key
from fluxglow.domain.process import ProcessFacts, facts_from, known_fact
from fluxglow.domain.source import Request, Shot, Sink
from fluxglow.domain.text import as_key, printable
from fluxglow.imaging.decode import SUFFIXES
from fluxglow.runtime.files import read_limited
from fluxglow.sources.folder.inbox import Inbox
from fluxglow.sources.folder.names import folder_of, part_and_view
from fluxglow.tables.reader import decode_text

MAX_BYTES = 1 << 20
FORGOTTEN_S = 24 * 3600  # longer than any developer may stand
_NAMES_A_FACT = re.compile(r"""\b(lot|developed[_ ]?at)["'\u201d\u2019]?\s*[:=]""", re.IGNORECASE)
_LOT_NUMBER = re.compile(r"lot_?(no|nr|num|number|id)")
_MATERIAL = re.compile(r"penetrant|developer|emulsifier|remover|cleaner")  # each has a lot of its own


class _Member(NamedTuple):
    within: str  # the name of the object that it is in; empty at the top
    name: str
    value: object  # an object is a tuple of pairs


def _members(parsed: object, within: str | None = None) -> Iterator[_Member]:
    """Those of a JSON object, and of any object in it. Exports often wrap the whole in a list."""
    for each in parsed if within is None and isinstance(parsed, list) else [parsed]:
        for name, value in each if isinstance(each, tuple) else ():
            if isinstance(value, tuple) and within is None and not known_fact(name):
                yield from _members(value, name)
            else:
                yield _Member(within or "", name, value)


def _named(members: list[_Member]) -> list[tuple[str, object]]:
    """A member takes its object's name too where its own would be mistaken, as for the penetrant's `lot`."""
    places = Counter(name for _, name in {(each.within, each.name) for each in members})
    pairs = []
    for within, name, value in members:
        is_lot = known_fact(name) == "lot" or _LOT_NUMBER.fullmatch(as_key(name))
        is_unclear = _MATERIAL.search(as_key(within)) if is_lot else places[name] > 1 and not known_fact(name)
        pairs.append((f"{within}_{name}" if within and is_unclear else name, value))
    if any(known_fact(name) == "lot" for name, _ in pairs):
        return pairs
    return [("lot" if _LOT_NUMBER.fullmatch(as_key(name)) else name, value) for name, value in pairs]


def _facts_in(parsed: object) -> ProcessFacts | None:
    pairs = _named(list(_members(parsed)))
    if not (known := [(name, value) for name, value in pairs if known_fact(name)]):
        return None
    nested = (f"{name} is not a single value" for name, value in known if isinstance(value, tuple | list))
    single = [(n, v if isinstance(v, str) else json.dumps(v)) for n, v in pairs if isinstance(v, str | bool)]
    return facts_from(single, next(nested, None)) or ProcessFacts()


def read_facts(file: Path) -> ProcessFacts | None:
    """None unless it is a JSON file that gives `lot` or `developed_at`, or is meant to."""
    if file.suffix.lower() != ".json" or file.is_symlink():
        return None
    try:
        text = decode_text(read_limited(file, MAX_BYTES, FluxglowError))
    except (FluxglowError, ValueError):
        return None
    try:
        # Numbers stay as they were written, or lot 7.10 would become 7.1.
        parsed = json.loads(text, object_pairs_hook=tuple, parse_int=str, parse_float=str)
    except (ValueError, RecursionError) as error:
        place = (
            f" at line {error.lineno}, column {error.colno}"
            if isinstance(error, json.JSONDecodeError)
            else ""
        )
        fault = f"{printable(file.name)} is not JSON{place}"
        return ProcessFacts(fault=fault) if _NAMES_A_FACT.search(text) else None
    return _facts_in(parsed)


def facts_beside(image: Path) -> list[ProcessFacts]:
    """For `fluxglow inspect`, where `SN-1.json` serves `SN-1_2.png` too."""
    stems = dict.fromkeys([image.name, image.stem, re.sub(r"_\d{1,3}$", "", image.stem)])
    files = (image.parent / f"{stem}{suffix}" for stem in stems for suffix in (".json", ".JSON"))
    return list(filter(None, map(read_facts, files)))


@dataclass
class _JsonFile:
    arrival_ns: int
    facts: ProcessFacts | None
    is_early: bool = False  # it is known not to be of a past run


class FactFiles:
    def __init__(self, root: Path, inbox: Inbox, sink: Sink) -> None:
        self._root, self._inbox, self._sink = root, inbox, sink
        self._read: dict[Path, _JsonFile] = {}
        self._waiting: dict[tuple[str, str], dict[Path, Request]] = {}  # by folder and part

    @property
    def forgotten(self) -> list[str]:
        files = [file for of_part in self._waiting.values() for file in of_part]
        return [
            f"{file.name} (no picture has come)" for file in files if self._inbox.quiet_s(file) > FORGOTTEN_S
        ]

    def sort_out(self, files: list[Path]) -> list[Path]:
        """Takes charge of those of the inbox's `files` that give facts. Gives the others."""
        before, self._read, self._waiting, others = self._read, {}, defaultdict(dict), []
        for file in files:
            if file.suffix.lower() == ".json":
                known, arrival_ns = before.get(file), self._inbox.arrival_ns(file)
                unchanged = known and known.arrival_ns == arrival_ns
                self._read[file] = known if known and unchanged else _JsonFile(arrival_ns, read_facts(file))
            if file in self._read and self._read[file].facts:
                inner, folder = PurePath(file.stem), folder_of(file, self._root)
                stem = inner.stem if inner.suffix.lower() in SUFFIXES else file.stem
                request = Request("", *part_and_view(stem, folder, self._sink), folder=folder)
                self._waiting[folder, part_key(request.part)][file] = request
            else:
                others.append(file)
        return others

    def give_for(self, picture: Request) -> None:
        """Call this between accepting a picture and delivering it."""
        for file, request in self._waiting.get((picture.folder, part_key(picture.part)), {}).items():
            self._give(file, request, self._sink.describe)

    def give_the_rest(self, has_picture: Callable[[Path, str], bool]) -> None:
        """Those that have come after their pictures. `has_picture` says whether one waits in the inbox."""
        for file, request in (each for of_part in self._waiting.values() for each in of_part.items()):
            if has_picture(file, request.folder) or self._give(file, request, self._sink.describe):
                continue
            # Until then, it may be followed by the picture of a second run.
            if not self._read[file].is_early and self._inbox.is_whole(file):
                self._read[file].is_early = self._give(file, request, self._sink.describe_late) is False

    def _give(
        self, file: Path, request: Request, take: Callable[[Request, ProcessFacts], Shot | None]
    ) -> bool | None:
        """Whether a part took it. None if that is still open."""
        known = self._read[file]
        with suppress(OSError, FluxglowError):  # it stays in the inbox, and is offered again
            maybe_half_written = known.facts and known.facts.fault and not self._inbox.has_settled(file)
            if maybe_half_written or not known.facts or file.lstat().st_ctime_ns != known.arrival_ns:
                return None
            if shot := take(request, known.facts):
                self._sink.attach(shot, file.name, read_limited(file, MAX_BYTES, FluxglowError))
                file.unlink()
            return shot is not None
        return None
