"""Shifts, days and lots. They are named in the station's time zone, and compared as instants."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Self

from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.result import timestamp
from fluxglow.records.search import Query

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
YEARS = range(1971, 9999)


def day_in(text: str) -> date:
    try:
        if (day := date.fromisoformat(text.strip())).year in YEARS:
            return day
    except ValueError:
        pass
    raise FluxglowError(f"{text[:20]!r} is not a date such as 2027-01-04")


def instant(day: date, clock: time = time()) -> datetime:
    """A time that the clocks repeat is its first occurrence, and one that they skip is that much later."""
    return datetime.fromtimestamp(datetime.combine(day, clock).timestamp()).astimezone()


def hour_of(moment: datetime) -> tuple[datetime, datetime]:
    """When its hour on the station's clock begins and ends. An hour that the clocks repeat is two."""
    start = moment.astimezone().replace(minute=0, second=0, microsecond=0)
    return start, (start + HOUR).astimezone()


def day_of(moment: datetime) -> tuple[datetime, datetime]:
    day = moment.astimezone().date()
    return instant(day), instant(day + DAY)


@dataclass(frozen=True)
class Period:
    """A shift, or with no `start`, a day from midnight to midnight."""

    day: date
    start: time | None
    since: datetime
    until: datetime

    @classmethod
    def whole_day(cls, day: date) -> Self:
        return cls(day, None, instant(day), instant(day + DAY))

    @classmethod
    def shift_at(cls, moment: datetime, starts: Sequence[time]) -> Self:
        """Each shift lasts until the next starts, so none overlap and no moment is left out."""
        today = moment.astimezone().date()
        every = [
            (instant(day := today + n * DAY, start), day, start) for n in range(-2, 3) for start in starts
        ]
        since, day, start = max(each for each in every if each[0] <= moment)
        return cls(day, start, since, min(each[0] for each in every if each[0] > moment))

    def beside(self, starts: Sequence[time], *, later: bool) -> "Period":
        moment = self.until if later else self.since - timedelta(seconds=1)
        return (
            self.whole_day(moment.astimezone().date())
            if self.start is None
            else self.shift_at(moment, starts)
        )

    @property
    def query(self) -> Query:
        return Query(since=timestamp(self.since), until=timestamp(self.until), panels=False)

    @property
    def address(self) -> dict[str, str]:
        return {"day": str(self.day)} | ({} if self.start is None else {"start": self.start.isoformat()})

    @property
    def title(self) -> str:
        hours = "" if self.start is None else f", {self.since:%H:%M} to {self.until:%H:%M}"
        return f"{self.day:%a %Y-%m-%d}{hours}"


@dataclass(frozen=True)
class LotScope:
    name: str

    @property
    def query(self) -> Query:
        return Query(lot=self.name, panels=False)

    @property
    def address(self) -> dict[str, str]:
        return {"lot": self.name}

    @property
    def title(self) -> str:
        return f"Lot {self.name}"
