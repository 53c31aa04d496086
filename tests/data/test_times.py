import pandas as pd
import pytest

from tailhedge.errors import InputError


@pytest.fixture
def times(read, closes):
    def times(*cells, header="Date", **options):
        rows = "".join(f"{cell};{n + 1}\n" for n, cell in enumerate(cells))
        return list(closes(read(f"{header};Close\n{rows}", **options)))

    return times


@pytest.mark.parametrize(
    "cells",
    [
        ("13/3/2021", "14/3/2021"),
        ("3/13/21", "3/14/21"),
        ("2021.03.13", "2021.03.14"),
        ("20210313", "20210314"),
        ("13MAR2021", "14MAR2021"),
        ("13-Mar-21", "14-Mar-21"),
        ("Saturday, March 13th, 2021", "Sun Mar 14 2021"),
        ("2021年3月13日", "2021年3月14日"),
        ("44268", "44269"),
        ("1615593600", "1615680000000"),
        ("1615593600000000", "1615680000000000000"),
        ("2021-03-13 00:00:00+09:00", "2021-03-14 00:00:00+09:00"),
        ("2021-03-12T19:00:00-05:00", "2021-03-13T19:00:00-05:00"),
    ],
)
def test_dates(times, cells):
    assert times(*cells) == ["2021-03-13", "2021-03-14"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Date", ("3/13/2021 12:30 AM", "3/13/2021 12:45:00 PM")),
        ("Date", ("20210313 003000", "20210313 124500")),
        ("Date", ("202103130030", "202103131245")),
        ("Date", ("44268,0208333333", "44268,53125")),
        ("Date", ("2021-03-13T06:00:00+05:30", "2021-03-13T08:45:00-0400")),
        ("Date", ("13.03.2021 01:30:00.000 GMT+0100", "13.03.2021 12:45:00.000 UTC")),
        ("Date;Time", ("13.03.2021;0:30", "13.03.2021;12:45")),
        ("Date;Time", ("20210313;003000", "20210313;124500")),
        ("Date;Time", ("20210313;30", "20210313;1245")),
        ("Date;Time", ("44268;0.0208333333", "44268;0.53125")),
        ("Date;Hour", ("2021-03-13 00:30;0", "2021-03-13 12:45;12")),
        ("Time;Date", ("00:30:00;2021-03-13", "12:45:00;2021-03-13")),
        ("Date;Time", ("2021-03-13;2021-03-13 00:30", "2021-03-13;2021-03-13 12:45")),
    ],
)
def test_times_of_day(times, header, cells):
    assert times(*cells, header=header) == ["2021-03-13T00:30:00", "2021-03-13T12:45:00"]


def test_day_and_month_are_never_guessed(times):
    cells = ("01/02/2021", "01/03/2021")
    with pytest.raises(InputError, match=r"line 2: '01/02/2021'.*day_first = true \(--day-first\)"):
        times(*cells)
    assert times(*cells, day_first=True) == ["2021-02-01", "2021-03-01"]
    assert times(*cells, day_first=False) == ["2021-01-02", "2021-01-03"]
    assert times(*cells, "13/03/2021") == ["2021-02-01", "2021-03-01", "2021-03-13"]


def test_old_dates(times):
    assert times("12/31/62", "1/15/05") == ["1962-12-31", "2005-01-15"]
    assert times("5/1/1789", "5/30/1789") == ["1789-05-01", "1789-05-30"]
    days = pd.date_range("1962-01-01", "2001-01-01", freq="MS")
    for unit in ("s", "ms"):
        assert times(*days.as_unit(unit).astype("int64")) == days.strftime("%Y-%m-%d").tolist()


def test_a_format_settles_the_rest(times):
    cells = ("21-03-13", "21-03-14", "21-03-15")
    with pytest.raises(InputError, match="year first or last"):
        times(*cells)
    assert times(*cells, date_format="%y-%m-%d") == ["2021-03-13", "2021-03-14", "2021-03-15"]
    assert times("1990", "1991", date_format="%Y") == ["1990-01-01", "1991-01-01"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("13/02/2021", "02/14/2021"), "line 2: .* day first, but .*line 3"),
        (("2021-02-27", "2021-02-30"), "line 3: '2021-02-30' in 'Date' is not a date"),
        (("20210227", "20210230", "20210301"), "line 3: '20210230'"),
        (("2021-02-26", "soon", "2021-02-28"), "line 3: 'soon'"),
        (("2021-02-26 10:00", "2021-02-26 25:00"), "line 3"),
        (("2021-02-26 10:00 XST", "2021-02-26 11:00 XST"), "line 2"),
        (("2021-02-26 10:00Z", "2021-02-26 11:00"), "line 3: .* no UTC offset"),
        (("2021-11-01", "2021-12-01", "13/01/2021"), "may be swapped"),
        (("1", "2", "3"), "not a date"),
        (("1615593600", "7", "1615680000"), "line 3: '7'"),
    ],
)
def test_refusals(times, cells, message):
    with pytest.raises(InputError, match=message):
        times(*cells)
