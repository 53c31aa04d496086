import datetime as dt

import pandas as pd
import pytest

import tailhedge as th
from tailhedge.desk.calendar import Calendar

FIRST, LAST = dt.date(2025, 1, 2), dt.date(2025, 7, 31)


@pytest.fixture(scope="module")
def nyse():
    return Calendar.of("xnys", FIRST, LAST)


@pytest.mark.parametrize(
    ("start", "end", "sessions"),
    [
        ("2025-01-17", "2025-01-21", 1),  # over a weekend and a holiday
        ("2025-01-17", "2025-01-20T11:00", 0),
        ("2025-01-21T09:30", "2025-01-21T12:45", 0.5),
        ("2025-01-21T16:00", "2025-01-22T09:30", 0),
        ("2025-07-03T09:30", "2025-07-03T13:00", 1),  # an early close
        ("2025-03-07T21:00Z", "2025-03-10T20:00Z", 1),  # the clocks change
    ],
)
def test_the_clock_counts_sessions(nyse, start, end, sessions):
    assert nyse.clock(nyse.moment(end)) - nyse.clock(nyse.moment(start)) == sessions


@pytest.mark.parametrize(
    "time",
    [
        *("2025-01-21", "2025-01-21 16:00", "2025-01-21T21:00Z", "2025-01-22T06:00+09:00"),
        *(dt.date(2025, 1, 21), dt.datetime(2025, 1, 21, 16), pd.Timestamp("2025-01-21")),
        pd.Timestamp("2025-01-21", tz="America/New_York"),  # as yfinance stamps a daily bar
    ],
)
def test_spellings_of_one_close(nyse, time):
    assert nyse.moment(time).isoformat() == "2025-01-21T16:00:00-05:00"


@pytest.mark.parametrize(
    "time", ["2025-01-22T00:00Z", "2025-01-22T05:00Z", "2025-11-02T01:30-05:00"]
)
def test_any_other_time_with_an_offset_is_that_instant(nyse, time):
    assert nyse.moment(time).timestamp() == dt.datetime.fromisoformat(time).timestamp()


def test_a_market_that_never_closes():
    always = Calendar.of("24/7", FIRST, LAST)
    noon, close = always.moment("2025-01-18T12:00"), always.moment("2025-01-18")
    assert always.sessions_per_year == 365
    assert always.clock(close) - always.clock(noon) == 0.5
    assert always.day(close) == always.day(noon) == "2025-01-18"


def test_a_later_expiry_leaves_the_past_as_it_was(nyse):
    longer = nyse.through(dt.date(2026, 3, 20))
    assert longer.days[: len(nyse.days)] == nyse.days
    assert longer.close("2026-01-02") - longer.close("2025-01-02") == 250


def test_an_unknown_calendar_suggests_one():
    with pytest.raises(th.InputError, match=r"schedule\.calendar.*XNYS"):
        Calendar.of("XNSY", FIRST, LAST)
