"""What a station shows of itself in Sparkplug. The names never vary, since a birth fixes them."""

from datetime import datetime
from typing import get_args

from fluxglow.connectors.sparkplug.payload import DataType, Metrics
from fluxglow.domain.disposition import Disposition
from fluxglow.domain.health import Status
from fluxglow.domain.result import Indication, Result, Verdict

TEXT, COUNT, FLAG, SIZE, TIME = (
    DataType.STRING,
    DataType.INT64,
    DataType.BOOLEAN,
    DataType.DOUBLE,
    DataType.DATETIME,
)
_GRAVITY = {"pass": 0, "review": 1, "fail": 2}


def _milliseconds(time: str | None) -> int | None:
    return round(datetime.fromisoformat(time).timestamp() * 1000) if time else None


def _worst(result: Result | None) -> Indication | None:
    """By its verdict, then its depth, then its length."""
    return max(
        result.indications if result else (),
        key=lambda each: (_GRAVITY[each.verdict], each.depth_mm or 0, each.length_mm or 0, each.length_px),
        default=None,
    )


def station_metrics(status: Status, last: Result | None, disposition: Disposition | None) -> Metrics:
    flaw = _worst(last)
    return {
        "Station/State": (TEXT, status.state),
        "Station/Ready": (FLAG, status.state == "ready"),
        "Station/Fault": (TEXT, status.fault),
        "Station/Method": (TEXT, status.method),
        "Station/Model": (TEXT, status.model),
        "Station/Software": (TEXT, status.software),
        "Station/Simulated": (FLAG, status.simulated),
        "Station/Assisted": (FLAG, status.assisted),
        "Alarms/Count": (COUNT, len(status.alarms)),
        "Alarms/Codes": (TEXT, ",".join(sorted(status.alarms))),
        "Alarms/Messages": (TEXT, "\n".join(status.alarms[code] for code in sorted(status.alarms))),
        **{f"Counts/{name.title()}": (COUNT, status.counts.get(name, 0)) for name in get_args(Verdict)},
        **{
            f"Counts/{name.title()}": (COUNT, status.dispositions.get(name, 0))
            for name in get_args(Disposition)
        },
        "System Check/State": (TEXT, status.system_check),
        "System Check/Due": (TIME, _milliseconds(status.check_due)),
        "System Check/Suspect Parts": (COUNT, status.suspects),
        "Last Part/Id": (TEXT, last.part if last else None),
        "Last Part/Sequence": (COUNT, last.sequence if last else None),
        "Last Part/Time": (TIME, _milliseconds(last.time if last else None)),
        "Last Part/Verdict": (TEXT, last.verdict if last else None),
        "Last Part/Disposition": (TEXT, disposition),
        "Last Part/Indications": (COUNT, len(last.indications) if last else None),
        "Last Part/Worst Flaw/Kind": (TEXT, flaw.kind if flaw else None),
        "Last Part/Worst Flaw/Length mm": (SIZE, flaw.length_mm if flaw else None),
        "Last Part/Worst Flaw/Width mm": (SIZE, flaw.width_mm if flaw else None),
        "Last Part/Worst Flaw/Depth mm": (SIZE, flaw.depth_mm if flaw else None),
    }
