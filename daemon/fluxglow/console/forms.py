"""Between what a person typed or drew and the objects that the station takes."""

import re

from fluxglow.domain.decision import Decision, Dimensions, Proposal
from fluxglow.domain.result import Result
from fluxglow.domain.system_check import Readings
from fluxglow.errors import FluxglowError

MARKS = {"crack": True, "not": False}


def _number(text: str, what: str) -> float | None:
    text = text.strip()
    if not text:
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise FluxglowError(f"{what}: {text} could be read in two ways; write it with no comma")
    if not re.fullmatch(r"\d+[.,]?\d*|[.,]\d+", text):
        raise FluxglowError(f"{what}: {text[:20]!r} is not a number such as 1.5")
    return float(text.replace(",", "."))


def _measured(form: dict[str, str], key: str, what: str, wall_mm: float | None) -> Dimensions | None:
    length, width, depth = (
        _number(form.get(f"{key}-{name}", ""), what) for name in ("length", "width", "depth")
    )
    if length is None and width is None and depth is None:
        return None
    if not (length and width and depth):
        raise FluxglowError(f"{what}: give length, width and depth, each above 0, or none of them")
    if wall_mm and depth > wall_mm:
        raise FluxglowError(f"{what}: a depth of {depth:g} mm is more than the wall of {wall_mm:g} mm")
    return Dimensions(length_mm=length, width_mm=width, depth_mm=depth)


def proposal_from(form: dict[str, str], result: Result, inspector: str, wall_mm: float | None) -> Proposal:
    marks = [
        {
            "crack": MARKS.get(form.get(f"mark{n}", "")),
            "measured": _measured(form, f"mark{n}", f"indication {n}", wall_mm),
        }
        for n in range(1, len(result.indications) + 1)
    ]
    missed = [
        {
            "view": form.get(f"{key}-view"),
            "points_px": [point.split(",") for point in points.split()],
            "measured": _measured(form, key, "a drawn crack", wall_mm),
        }
        for key, points in form.items()
        if re.fullmatch(r"missed\d+", key)
    ]
    return Proposal.model_validate(
        {
            "result": result.id,
            "supersedes": form.get("supersedes") or None,
            "inspector": inspector,
            "disposition": form.get("disposition"),
            "marks": marks,
            "missed": missed,
            "no_other_cracks": "no_other_cracks" in form,
            "note": form.get("note", "").replace("\r\n", "\n").strip(),
        }
    )


def _size_fields(key: str, measured: Dimensions | None) -> dict[str, str]:
    sizes = measured.model_dump(exclude_none=True) if measured else {}
    return {f"{key}-{name.removesuffix('_mm')}": f"{size:g}" for name, size in sizes.items()}


def fields_from(decision: Decision | None, inspector: str | None) -> dict[str, str]:
    """The form that `inspector` starts from, or that a mere viewer sees, when `decision` is in force.

    A crack stays marked until someone clears it. That a mark is harmless, each inspector must say afresh.
    """
    if decision is None:
        return {}
    fields = {}
    for number, mark in enumerate(decision.marks, 1):
        if mark.crack:
            fields |= {f"mark{number}": "crack"} | _size_fields(f"mark{number}", mark.measured)
        elif mark.crack is False and inspector in (None, decision.inspector):
            fields[f"mark{number}"] = "not"
    for number, crack in enumerate(decision.missed, 1):
        key, points = f"missed{number}", " ".join(f"{x},{y}" for x, y in crack.points_px)
        fields |= {key: points, f"{key}-view": str(crack.view)} | _size_fields(key, crack.measured)
    return fields


def readings_from(form: dict[str, str], operator: str) -> Readings:
    return Readings(
        operator=operator,
        uv_uw_cm2=_number(form.get("uv", ""), "UV-A"),
        ambient_lux=_number(form.get("ambient", ""), "ambient light"),
        meter=form.get("meter", ""),
        baseline="baseline" in form,
    )
