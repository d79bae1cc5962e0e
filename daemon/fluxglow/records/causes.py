"""The causes that come of a restore or a migration, and how causes are told apart."""

from fluxglow.acceptance.causes import ON_INDICATIONS
from fluxglow.domain.cause import Cause, CauseKind
from fluxglow.domain.causes import SYSTEM_CHECK_PANEL
from fluxglow.domain.result import Result

LOST_IN_RESTORE = CauseKind(
    "lost_in_restore",
    "part",
    "the records have been restored, and have lost that {past}",
    "The part failed, was rejected or showed an indication after the backup was made. An inspector must "
    "decide. `records restore` keeps the old database in the state folder, under `replaced-1` or the like.",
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


def _is_other(cause: Cause, view: int | None) -> bool:
    elsewhere = None not in (view, cause.view) and cause.view != view
    return not (elsewhere or cause.code in ON_INDICATIONS or cause.code == FORMAT_1_INDICATION.code)


def other_causes(result: Result, view: int | None = None) -> list[Cause]:
    """What holds up the part, or one view of it, besides its indications: a bad image, a missing check."""
    return [cause for cause in result.causes if _is_other(cause, view)]


def other_reasons(result: Result, view: int | None = None) -> list[str]:
    """The sentences of `other_causes`."""
    return [text for text, cause in zip(result.reasons, result.causes, strict=True) if _is_other(cause, view)]


def is_panel(result: Result) -> bool:
    return any(cause.code == SYSTEM_CHECK_PANEL.code for cause in result.causes)
