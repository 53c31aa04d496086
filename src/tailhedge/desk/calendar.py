"""An exchange's sessions, and the clock that counts them."""

import bisect
import dataclasses
import datetime as dt
import difflib
from typing import Any, Self
from zoneinfo import ZoneInfo

lazy import exchange_calendars

from tailhedge.errors import InputError, SpecError

_MARGIN = dt.timedelta(days=45)
_LONGEST = dt.timedelta(days=366 * 30)


@dataclasses.dataclass(frozen=True)
class Calendar:
    """A desk stores its sessions, so no later version of a holiday list moves a past decision."""

    name: str
    zone: str
    days: list[str]
    opens: list[int]
    """In seconds since 1970, like `closes`."""
    closes: list[int]

    @classmethod
    def of(cls, name: str, first: dt.date, last: dt.date) -> Self:
        """The sessions from somewhat before `first` to somewhat after `last`."""

        known = {each.upper(): each for each in exchange_calendars.get_calendar_names()}
        if name.upper() not in known:
            nearest = difflib.get_close_matches(name.upper(), known) or ["XNYS", "XLON", "24/7"]
            raise SpecError("schedule.calendar", f"unknown name '{name}'; try {', '.join(nearest)}")
        if last - first > _LONGEST:
            raise InputError(f"the expiry {last} is over 30 years after {first}; check both")
        name, margins = known[name.upper()], (first - _MARGIN, last + _MARGIN)
        try:
            found = exchange_calendars.get_calendar(name, *margins)
        except ValueError:
            # Some exchanges publish their holidays only a year ahead.
            found = exchange_calendars.get_calendar(name)
            if not found.first_session.date() <= first <= last <= found.last_session.date():
                raise SpecError(
                    "schedule.calendar",
                    f"{name} is known from {found.first_session.date()} to "
                    f"{found.last_session.date()}, and is needed from {first} to {last}",
                ) from None
        opens, closes = ([int(t.timestamp()) for t in each] for each in (found.opens, found.closes))
        return cls(name, str(found.tz), [str(day.date()) for day in found.sessions], opens, closes)

    def through(self, last: dt.date) -> Calendar:
        """With sessions added up to a later expiry. Those already stored stay as they are."""
        end = dt.date.fromisoformat(self.days[-1])
        if last <= end - _MARGIN / 2:
            return self
        more = Calendar.of(self.name, min(end, last), last)
        new = bisect.bisect(more.days, self.days[-1])
        lists = (getattr(self, k) + getattr(more, k)[new:] for k in ("days", "opens", "closes"))
        return Calendar(self.name, self.zone, *lists)

    @property
    def sessions_per_year(self) -> float:
        """252, or 365 for a market that trades at weekends."""
        span = dt.date.fromisoformat(self.days[-1]) - dt.date.fromisoformat(self.days[0])
        return 365.0 if len(self.days) > 0.9 * span.days else 252.0

    def moment(self, time: Any) -> dt.datetime:
        """In the exchange's zone, which a time with no offset is in. A date means its close."""
        moment, zone = parse_time(time), ZoneInfo(self.zone)
        if moment.tzinfo is not None:
            given, moment = moment, moment.astimezone(zone)
            if given.time() != dt.time():
                return moment
        moment = moment.replace(tzinfo=zone)
        # Daily bars are stamped at midnight, so that is a date too, unless a session opens then.
        timed = len(str(time).strip()) > len("2025-01-21")
        if moment.time() != dt.time() or (timed and moment.timestamp() in self.opens):
            return moment
        if (session := self.session(str(moment.date()))) is None:
            return moment.replace(hour=12)
        return dt.datetime.fromtimestamp(self.closes[session], zone)

    def clock(self, moment: dt.datetime) -> float:
        """Sessions gone by. It runs evenly from an open to the close, and stands still between."""
        second = moment.timestamp()
        done = bisect.bisect(self.closes, second)
        if done == len(self.closes) or second <= self.opens[done]:
            return float(done)
        return done + (second - self.opens[done]) / (self.closes[done] - self.opens[done])

    def day(self, moment: dt.datetime) -> str:
        """The trading day: that of the session in progress, or else the date."""
        second = moment.timestamp()
        session = bisect.bisect_left(self.closes, second)
        trading = session < len(self.closes) and second > self.opens[session]
        return self.days[session] if trading else str(moment.date())

    def session(self, day: str) -> int | None:
        index = bisect.bisect_left(self.days, day)
        return index if self.days[index : index + 1] == [day] else None

    def close(self, day: str) -> int:
        """The clock at the end of a day."""
        return bisect.bisect(self.days, day)

    def check_expiry(self, expiry: dt.date, now: dt.datetime) -> None:
        day = str(expiry)
        if self.close(day) <= self.clock(now):
            raise SpecError("expiry", f"{day} has closed by the desk's time, {now:%Y-%m-%d %H:%M}")
        if self.session(day) is None:
            before = self.days[self.close(day) - 1]
            raise SpecError(
                "expiry", f"{self.name} is closed on {day}; the session before it is {before}"
            )


def parse_time(time: Any) -> dt.datetime:
    try:
        moment = dt.datetime.fromisoformat(str(time).strip())
    except ValueError:
        moment = None
    if moment is None or not 1900 < moment.year < 2200:
        raise SpecError(
            "time", f"should be like 2025-01-21T15:45 or 2025-01-21, got {str(time)[:60]!r}"
        )
    return moment
