"""What each channel of a table is: the sensors, the encoder, the wall, or another field component."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from fluxglow.domain.cause import Cause
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Channels, Frame, Pixels
from fluxglow.imaging import causes
from fluxglow.imaging.encoder import follow_encoder
from fluxglow.imaging.grid import as_grid, patched
from fluxglow.imaging.layout import MM_PER_UNIT, Columns, ScanLayout

FEWEST_IN_SERIES = 4  # numbered names with one stem, as `Hall_1` to `Hall_4`, are a row of sensors
FEWEST_IN_RAMP = 16  # fewer readings may rise by chance
NAMED = 6  # columns that a message lists
COMPONENTS = ("axial", "circumferential")
_UNIT = re.compile(r"\s*[(\[]\s*(\w+)\s*[)\]]$|[_ /](mm|cm)$")
# These only fill in the table that is offered to the user. They decide nothing.
_RADIAL = r"rad|^b_?[rz]"
_HINTS = {
    "position_mm": "enc|pos|dist|odo|travel",
    "wall_mm": "wall|thick|abs",
    "axial": "axial",
    "circumferential": "circ",
}


@dataclass(frozen=True)
class ChannelTable:
    """The channels of a file, whether it holds them in columns or in rows."""

    names: list[str]  # a channel that has none goes by its number, from 1
    units: list[str]
    values: Pixels  # a row for each channel, with NaN where a cell is no number
    problems: list[str]  # for each channel, its first cell that is no number, in words
    worded: list[bool]  # it holds text, such as a date
    named: bool
    in_rows: bool


def is_ramp(values: Pixels) -> bool:
    """No sensor gives one, so it is a time, a position or an angle."""
    if len(steps := np.diff(values[np.isfinite(values)])) < FEWEST_IN_RAMP:
        return False
    return bool(max(np.mean(steps > 0), np.mean(steps < 0)) > 0.9 or (steps.any() and not (steps < 0).any()))


def _series(names: list[str], among: list[int]) -> dict[str, list[int]]:
    """Each row of sensors, under the pattern that names it."""
    stems = defaultdict(list)
    for at in among:
        stems[re.sub(r"[\W\d_]+", "", names[at]).casefold()].append(at)
    numbered = (
        members
        for members in stems.values()
        if sum(bool(re.search(r"\d", names[at])) for at in members) >= FEWEST_IN_SERIES
    )
    return {re.split(r"[-+]?\d|\[", names[members[0]])[0] + "*": members for members in numbered}


def _unit(table: ChannelTable, at: int) -> str:
    """As the row of units or the name gives it, if either does."""
    in_name = _UNIT.search(table.names[at])
    return table.units[at].strip("()[] -") or (in_name[1] or in_name[2] if in_name else "")


def _offer(table: ChannelTable, stated: Columns, readings: list[int], others: list[int]) -> str:
    """The `[columns]` table that would explain the `others`."""
    names, entries = table.names, stated.model_dump(exclude_defaults=True)
    series = _series(names, readings + others) if table.named else {}
    own = next((pattern for pattern, members in series.items() if members == readings), None)
    entries = {"readings": own or ([names[at] for at in readings] if table.named else "*")} | entries
    patterns = {at: pattern for pattern, members in series.items() for at in members}
    lengths = [
        at for at in others if _unit(table, at).casefold() in MM_PER_UNIT and is_ramp(table.values[at])
    ]
    if lengths and "position_mm" not in entries:
        entries["position_mm"], others = names[lengths[0]], [at for at in others if at != lengths[0]]
    for name in dict.fromkeys(patterns.get(at, names[at]) for at in others):
        hinted = (key for key, hint in _HINTS.items() if key not in entries and re.search(hint, name, re.I))
        key = next(hinted, "ignore")
        entries[key] = [*entries.get("ignore", []), name] if key == "ignore" else name
    pairs = (f"{key} = {json.dumps(each, ensure_ascii=False)}" for key, each in entries.items())
    return f"columns = {{ {', '.join(pairs)} }}"  # on one line, as every message is


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - NAMED} more" if len(names) > NAMED else ""
    return ", ".join(repr(name[:40]) for name in names[:NAMED]) + more


def _matches(name: str, pattern: str) -> bool:
    """With or without its unit. A name may hold brackets, so they are no wildcards."""
    pattern = pattern.casefold().replace("[", "[[]")
    return any(fnmatchcase(each.casefold(), pattern) for each in (name, _UNIT.sub("", name)))


def _roles(names: list[str], stated: Columns) -> dict[str, list[int]]:
    """The channels under each key, by pattern and then by number. The fullest pattern has a channel."""
    claims: dict[int, tuple[int, str, int]] = {}
    for key, patterns in stated.patterns.items():
        for rank, pattern in enumerate(patterns):
            fullness = len(pattern) - pattern.count("*") - pattern.count("?")
            for at in (at for at, name in enumerate(names) if _matches(name, pattern)):
                held, other, _ = claims.get(at, (-1, key, 0))
                if held == fullness and other != key:
                    raise UnusableImageError(f"[columns] gives {names[at]!r} both as {other} and as {key}")
                if fullness > held:
                    claims[at] = fullness, key, rank
    ordered = sorted(claims, key=lambda at: (claims[at][2], _numbers_in(names[at]), at))
    return {key: [at for at in ordered if claims[at][1] == key] for key in stated.patterns}


def _sensors(table: ChannelTable, stated: Columns, left: list[int]) -> list[int]:
    """Where `readings` is not given: the one numbered series or, with no names, whatever can be a sensor."""
    if not table.named:
        unlike = [at for at in left if is_ramp(table.values[at]) or table.worded[at]]
        return left if len(unlike) > len(left) / 2 else [at for at in left if at not in unlike]
    if len(series := _series(table.names, left)) == 1:
        return next(iter(series.values()))
    radial = [members for pattern, members in series.items() if re.search(_RADIAL, pattern, re.I)]
    first = next(iter(radial or series.values()), left)
    which = f"the series {_listed(list(series))}" if series else "no numbered series of columns"
    raise UnusableImageError(
        f"the file has {which}; [columns] must say which are the readings. {causes.PASTE}: "
        + _offer(table, stated, first, [at for at in left if at not in first])
    )


def _numbers_in(name: str) -> list[float]:
    return [float(each) for each in re.findall(r"(?:(?<!\w)-)?\d+(?:\.\d+)?", name.replace(",", "."))]


def _check_order(names: list[str]) -> None:
    """A spreadsheet sorts `Hall_10` before `Hall_2`, which would part a flaw's signal."""
    places = [place for place in map(_numbers_in, names) if place]
    if sorted(places) not in (places, places[::-1]):
        raise UnusableImageError(
            "the grid's numbered columns are out of order; sort them by number, "
            "or name them as readings in [columns], which takes them by number"
        )


def _in_mm(table: ChannelTable, at: int, values: Pixels, stated: str | float | None) -> Pixels:
    """By the unit in `[columns]`, or else by the one that the file gives, or else in mm."""
    own = _unit(table, at) or "mm"
    unit = stated or own.casefold()
    if isinstance(unit, str) and unit not in MM_PER_UNIT:
        raise UnusableImageError(
            f"the column {table.names[at]!r} is in {own[:20]!r}; "
            "give the mm in one of those as position_unit or wall_unit in [columns]"
        )
    return values * (MM_PER_UNIT[unit] if isinstance(unit, str) else unit)


def _explained(table: ChannelTable, layout: ScanLayout) -> tuple[dict[str, list[int]], list[Cause]]:
    stated, found = layout.columns or Columns(), []
    roles = _roles(table.names, stated)
    left = sorted(set(range(len(table.names))).difference(*roles.values()))
    if not stated.readings:
        whole = layout.skip_columns is not None and not table.named  # the rest are said to be readings
        roles["readings"] = left if whole else _sensors(table, stated, left)
    if not roles["readings"]:
        raise UnusableImageError(
            f"none of the file's columns holds the readings; they are named {_listed(table.names)}"
        )
    if not stated.readings and layout.skip_columns is None:
        _check_order([table.names[at] for at in roles["readings"]])
    for key in ("position_mm", "wall_mm", *COMPONENTS):
        if (given := stated.patterns[key]) and (
            not roles[key] or (key not in COMPONENTS and len(roles[key]) > 1)
        ):
            found.append(causes.COLUMN_MISSING(key=key, name=repr(given[0]), count=len(roles[key])))
            roles[key] = []
    filled = (at for at in left if table.worded[at] or not np.isnan(table.values[at]).all())
    if others := sorted(set(filled).difference(roles["readings"])):
        which = f"the column{'s' * (len(others) > 1)} {_listed([table.names[at] for at in others])}"
        found.append(
            causes.COLUMNS_UNEXPLAINED(columns=which, table=_offer(table, stated, roles["readings"], others))
        )
    return {key: members for key, members in roles.items() if members and key != "ignore"}, found


def frame_of(table: ChannelTable, layout: ScanLayout) -> Frame:
    """With a row for each sensor. A column that nobody has explained is no sensor, and gives a cause."""
    roles, found = _explained(table, layout)
    problem = next(
        (table.problems[at] for members in roles.values() for at in members if table.problems[at]), ""
    )
    # Another channel that is blank holds the scan, and must not hide what the sensors show.
    series = {
        key: patched(values, problem)
        for key, members in roles.items()
        if np.isfinite(values := table.values[members]).any() or key == "readings" or not problem
    }
    found += [causes.READINGS_MISSING(problem=problem)] * bool(problem)
    readings = as_grid(series["readings"]).pixels
    if (stated := layout.columns) is None:
        return Frame(readings, grid=True, causes=tuple(found))
    for key, unit in (("position_mm", stated.position_unit), ("wall_mm", stated.wall_unit)):
        if key in series:
            series[key] = _in_mm(table, roles[key][0], series[key], unit)
    channels = Channels(readings)
    if "position_mm" in series:
        position = series.pop("position_mm")[0]
        course = follow_encoder(series, position, layout.step_mm)
        channels = Channels(readings[:, course.used], course.resampling, course.columns, course.gaps)
        series = {
            key: channels.evenly(values[:, course.used])
            for key, values in series.items()
            if key != "readings"
        }
        readings, found = channels.evenly(channels.taken), found + course.causes
    wall = series["wall_mm"][0] if "wall_mm" in series else None
    components = {key: series[key] for key in COMPONENTS if key in series}
    return Frame(
        readings,
        grid=True,
        causes=tuple(found),
        channels=replace(channels, wall_mm=wall, components=components),
    )
