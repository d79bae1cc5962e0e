"""The causes that come of a restore or a migration, and how causes are told apart."""

from fluxglow.acceptance.causes import ON_INDICATIONS
from fluxglow.domain.cause import Cause, CauseKind
from fluxglow.domain.causes import BLIND_LOOK, NO_MODEL_YET, NOT_QUALIFIED, SYSTEM_CHECK_PANEL, WIPE_TESTED
from fluxglow.domain.result import Result, Verdict

LOST_IN_RESTORE = CauseKind(
    "lost_in_restore",
    "part",
    "the records have been restored, and have lost that {past}",
    "The logbook could not bring back what became of the part after the backup. An inspector must decide.",
)
RECORDS_INCOMPLETE = CauseKind(
    "records_incomplete",
    "station",
    "the records have been put back without their logbook, so this part may have failed since",
    "Compare the records with what the plant received, and send `reconcile`. Until then every pass waits for "
    "an inspector.",
)
FORMAT_1_INDICATION = CauseKind(
    "format_1_indication",
    "part",
    "{text}",
    "In records migrated from database format 1: an indication was rejectable, or could not be cleared.",
)
FORMAT_1_REASON = CauseKind(
    "format_1_reason",
    "part",
    "{text}",
    "In records migrated from database format 1: any reason that was not about an indication.",
)

# To mark the indications answers these. With no model or qualification, an inspector need only look.
_ANSWERED_BY_DECIDING = ON_INDICATIONS | {
    FORMAT_1_INDICATION.code,
    BLIND_LOOK.code,
    NOT_QUALIFIED.code,
    NO_MODEL_YET.code,
    WIPE_TESTED.code,
}


def _is_other(cause: Cause, view: int | None) -> bool:
    elsewhere = None not in (view, cause.view) and cause.view != view
    return not (elsewhere or cause.code in _ANSWERED_BY_DECIDING)


def other_causes(result: Result, view: int | None = None) -> list[Cause]:
    """What holds up the part, or one view of it, besides its indications: a bad image, a missing check."""
    return [cause for cause in result.causes if _is_other(cause, view)]


def other_reasons(result: Result, view: int | None = None) -> list[str]:
    """The sentences of `other_causes`."""
    return [text for text, cause in zip(result.reasons, result.causes, strict=True) if _is_other(cause, view)]


def is_panel(result: Result) -> bool:
    return any(cause.code == SYSTEM_CHECK_PANEL.code for cause in result.causes)


def own_verdict(result: Result) -> Verdict:
    """What the model made of the images. A cause that the station added afterwards is of no view."""
    of_format_1 = (FORMAT_1_INDICATION.code, FORMAT_1_REASON.code)
    added = [cause.view is None and cause.code not in of_format_1 for cause in result.causes]
    return "pass" if result.verdict == "review" and added and all(added) else result.verdict


def would_pass(result: Result) -> bool:
    """It passed, or is held only so that an inspector may check the machine."""
    codes = {cause.code for cause in result.causes}
    return result.verdict == "pass" or (bool(codes) and codes <= {NOT_QUALIFIED.code, BLIND_LOOK.code})


def oversight_of(result: Result) -> str | None:
    """How inspectors check the machine on this run, if they do."""
    if any(cause.code == BLIND_LOOK.code for cause in result.causes):
        return "blind"
    return (
        "assisted" if result.model.sha256 and not result.qualification and result.verdict != "pass" else None
    )
