"""Between what a person typed or drew and the objects that the station takes."""

import re

from fluxglow.domain.decision import DISPOSITION_OF, Decision, Dimensions, Mark, Proposal
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.result import Result
from fluxglow.domain.system_check import Clearance, Readings

MARKS = {"crack": Mark(crack=True), "pore": Mark(crack=False, pore=True), "not": Mark(crack=False)}


def number_in(text: str, what: str) -> float | None:
    text = text.strip()
    if not text:
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise FluxglowError(f"{what}: {text} could be read in two ways; write it with no comma")
    if not re.fullmatch(r"\d+[.,]?\d*|[.,]\d+", text):
        raise FluxglowError(f"{what}: {text[:20]!r} is not a number such as 1.5")
    return float(text.replace(",", "."))


def _measured(form: dict[str, str], key: str, what: str) -> Dimensions | None:
    sizes = {
        f"{name}_mm": number_in(form.get(f"{key}-{name}", ""), what) for name in ("length", "width", "depth")
    }
    if 0 in sizes.values():
        raise FluxglowError(f"{what}: a size must be above 0; leave empty what was not measured")
    return Dimensions(**sizes) if any(sizes.values()) else None


def _mark(form: dict[str, str], key: str, what: str) -> Mark:
    said = form.get(key, "")
    wiped = said == "wiped" and form.get("disposition") == "wipe"
    return MARKS.get(said, Mark(wiped=wiped)).model_copy(update={"measured": _measured(form, key, what)})


def proposal_from(form: dict[str, str], result: Result, inspector: str) -> Proposal:
    word = form.get("disposition", "")
    marks = [_mark(form, f"mark{n}", f"indication {n}") for n in range(1, len(result.indications) + 1)]
    missed = [
        {
            "view": form.get(f"{key}-view"),
            "points_px": [point.split(",") for point in points.split()],
            "measured": _measured(form, key, "a drawn crack"),
            "pore": f"{key}-pore" in form,
        }
        for key, points in form.items()
        if re.fullmatch(r"missed\d+", key)
    ]
    return Proposal.model_validate(
        {
            "result": result.id,
            "supersedes": form.get("supersedes") or None,
            "inspector": inspector,
            "disposition": DISPOSITION_OF.get(word, word),
            "action": word if word in DISPOSITION_OF else None,
            "marks": marks,
            "wiped": [_mark(form, f"wiped{n}", "a wiped mark") for n in range(1, len(result.wipes) + 1)],
            "missed": missed,
            "no_other_cracks": "no_other_cracks" in form,
            "shown": form.get("overrules", "").split(),
            "note": form.get("note", "").replace("\r\n", "\n").strip(),
        }
    )


def _size_fields(key: str, measured: Dimensions | None) -> dict[str, str]:
    sizes = measured.model_dump(exclude_none=True) if measured else {}
    return {f"{key}-{name.removesuffix('_mm')}": f"{size:g}" for name, size in sizes.items()}


def fields_from(decision: Decision | None, inspector: str | None) -> dict[str, str]:
    """The form that `inspector` starts from, or that a mere viewer sees, when `decision` is in force.

    A flaw stays marked until someone clears it. That a mark is harmless, each inspector must say afresh.
    """
    if decision is None:
        return {}
    fields: dict[str, str] = {}
    for name, marks in (("mark", decision.marks), ("wiped", decision.wiped)):
        for number, mark in enumerate(marks, 1):
            key = f"{name}{number}"
            if mark.is_flaw:
                fields |= {key: "pore" if mark.pore else "crack"} | _size_fields(key, mark.measured)
            elif mark.crack is False and inspector in (None, decision.inspector):
                fields[key] = "not"
    for number, crack in enumerate(decision.missed, 1):
        key, points = f"missed{number}", " ".join(f"{x},{y}" for x, y in crack.points_px)
        fields |= {key: points, f"{key}-view": str(crack.view)} | _size_fields(key, crack.measured)
        if crack.pore:
            fields[f"{key}-pore"] = "pore"
    return fields


def readings_from(form: dict[str, str], operator: str) -> Readings:
    return Readings(
        operator=operator,
        uv_uw_cm2=number_in(form.get("uv", ""), "UV-A"),
        ambient_lux=number_in(form.get("ambient", ""), "ambient light"),
        meter=form.get("meter", ""),
        baseline="baseline" in form,
        reason=form.get("reason", "").strip() if "baseline" in form else "",
    )


def clearance_from(form: dict[str, str], operator: str) -> Clearance:
    results = [key.removeprefix("clear-") for key in form if key.startswith("clear-")]
    if not results:
        raise FluxglowError("tick the parts that you clear")
    if not (reason := form.get("reason", "").strip()):
        raise FluxglowError("say why these parts are good")
    return Clearance(operator=operator, reason=reason, results=results)
