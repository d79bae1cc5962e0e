"""Strict settings files: unknown keys are errors, and paths are relative to the file."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ValidationError, ValidationInfo

from fluxglow.domain.errors import SettingsError
from fluxglow.runtime.files import read_limited

MAX_BYTES = 1 << 20
MAX_KEY_PARTS = 16  # tomllib's time and memory grow with the square of a dotted key's parts

_KEY_PART = r"""(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{MAX_KEY_PARTS}}}")
# What is wrong with a line that is not TOML, by what it holds.
_SLIPS = {
    "\\xa0": "it has a non-breaking space; type a plain one",
    r"\r.": "save it with Windows or Unix line ends",
    "[\\u2018\\u2019\\u201c-\\u201e]": 'use straight quotation marks (")',
    r"\\": "put a path with backslashes in 'single quotes'",
    r"=\s*-?\d+,\d": "write numbers with a decimal point",
    r"=\s*-?[\d.]+\s*(mm|%|px|s)\s*(#|$)": "write the number without its unit",
    r"=\s*(True|False|TRUE|FALSE|yes|no)\b": "write true or false, in lower case",
    r"=\s*(?!true|false)[^\W\d]": 'put text in "quotation marks"',
}


S = TypeVar("S", bound=BaseModel)


def _beside_file(value: object, info: ValidationInfo) -> object:
    if not isinstance(value, str):
        return value
    if not value.strip():
        raise ValueError("is empty")
    if not value.isprintable():
        raise ValueError("a backslash was read as an escape; use / or put the path in 'single quotes'")
    if value.startswith("credential:"):
        # Outside the unit, as for `check`, it is read from where systemd would get it.
        store = os.environ.get("CREDENTIALS_DIRECTORY", "/etc/credstore")
        return str(Path(store, value.removeprefix("credential:")))
    folder: Path = (info.context or {}).get("folder", Path())
    return str(folder / value.strip().replace("\\", "/"))


RelativePath = Annotated[Path, BeforeValidator(_beside_file)]
# For a Literal of lower-case words: `Annotated[Literal["a", "b"], AnyCase]`.
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def _nearly(word: str, keys: Sequence[str]) -> str | None:
    """None for a key that is spelt rightly, but stands in the wrong table."""
    return None if word in keys else next(iter(get_close_matches(word, keys, cutoff=0.75)), None)


def describe(error: ValidationError, keys: Sequence[str] = ()) -> str:
    """One line that names each wrong key. An unknown one may be a slip for one of the `keys`."""
    wording = {
        "extra_forbidden": "unknown key",
        "missing": "is required",
        "int_type": "must be a whole number, without quotation marks",
        "float_type": "must be a number, without quotation marks",
        "string_pattern_mismatch": "must be a plain name: letters, digits, '.', '_' and '-'",
    }
    faults = []
    for fault in error.errors()[:8]:
        where = ".".join(str(step)[:60] for step in fault["loc"])
        what = wording.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        what = what.replace("Input should", "must")
        if fault["type"] == "extra_forbidden" and (meant := _nearly(where.rpartition(".")[2], keys)):
            what += f" (did you mean {meant}?)"
        faults.append(f"{where}: {what}" if where else what)
    return "; ".join(faults)


def _keys(kind: object) -> list[str]:
    """Those of a settings model, and of the tables inside it."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        fields = kind.model_fields
        return [*fields, *(key for field in fields.values() for key in _keys(field.annotation))]
    return [key for inner in get_args(kind) for key in _keys(inner)]


def _lower_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [_lower_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {key.lower(): _lower_keys(item) for key, item in value.items()}
    if len(lowered) < len(value):
        raise ValueError(f"a key is given twice, in different letter case, among: {', '.join(value)}")
    return lowered


def _taken_for_numbers(given: Any, taken: Any, where: str = "") -> Iterator[str]:
    """The keys whose `true` or `false` was validated as 1 or 0."""
    if isinstance(given, bool) and type(taken) in (int, float):
        yield where.removeprefix(".")
    elif isinstance(given, dict) and isinstance(taken, BaseModel | dict):
        fields = dict(taken)
        for key, value in given.items():
            yield from _taken_for_numbers(value, fields.get(key), f"{where}.{key}")
    elif isinstance(given, list) and isinstance(taken, list | tuple):
        for value, own in zip(given, taken, strict=False):
            yield from _taken_for_numbers(value, own, where)


def _slip(text: str, error: ValueError) -> str:
    """The likely remedy for the line that `error` names. The line is not quoted, as it may hold a secret."""
    found = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(found[1]) - 1 if found else -1][:200]
    return next((f"; {remedy}" for slip, remedy in _SLIPS.items() if re.search(slip, line)), "")


def parse_settings(data: bytes, kind: type[S], path: Path) -> S:
    """Validate the TOML in `data`, which came from `path`."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SettingsError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    if _DEEP_KEY.search(text):
        raise SettingsError(f"{path}: has a dotted key over the limit of {MAX_KEY_PARTS} parts")
    try:
        table = _lower_keys(tomllib.loads(text))
        settings = kind.model_validate(table, context={"folder": path.absolute().parent})
    except ValidationError as error:
        raise SettingsError(f"{path}: {describe(error, _keys(kind))}") from None
    except RecursionError:
        raise SettingsError(f"{path}: is nested too deeply") from None
    except ValueError as error:
        raise SettingsError(f"{path}: is not valid TOML: {str(error)[:300]}{_slip(text, error)}") from None
    if key := next(_taken_for_numbers(table, settings), None):
        raise SettingsError(f"{path}: {key}: must be a number, and not true or false")
    return settings


def read_settings(path: Path, kind: type[S]) -> S:
    return parse_settings(read_limited(path, MAX_BYTES, SettingsError), kind, path)
