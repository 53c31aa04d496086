"""Calendar dates written as text, and the question of day and month."""

import re
import unicodedata
from collections.abc import Callable
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailhedge.data.wording import option
from tailhedge.errors import InputError

Times = NDArray[np.datetime64]

_WEEKDAY = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b")
_MONTH = re.compile(r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
# Shapes of a date's fields once they are joined by "/", and the format that reads each.
_PLAIN = {
    r"\d{4}/\d\d?/\d\d?": "%Y/%m/%d",
    r"\d{8}": "%Y%m%d",
    r"\d\d?/[a-z]{3}/\d{4}": "%d/%b/%Y",
    r"[a-z]{3}/\d\d?/\d{4}": "%b/%d/%Y",
    r"\d{4}/[a-z]{3}/\d\d?": "%Y/%b/%d",
    r"\d\d?/[a-z]{3}/\d\d": "%d/%b/%y",
    r"[a-z]{3}/\d\d?/\d\d": "%b/%d/%y",
    r"\d{4}/\d\d": "%Y/%m",
    r"[a-z]{3}/\d{4}": "%b/%Y",
}
_DAY_FIRST = {r"\d\d?/\d\d?/\d{4}": "%d/%m/%Y", r"\d\d?/\d\d?/\d\d": "%d/%m/%y"}
_MONTH_FIRST = {r"\d\d?/\d\d?/\d{4}": "%m/%d/%Y", r"\d\d?/\d\d?/\d\d": "%m/%d/%y"}
_YEAR_FIRST = {r"\d\d/\d\d/\d\d": "%y/%m/%d", r"\d\d/[a-z]{3}/\d\d": "%y/%b/%d"}


def parse_days(
    texts: list[str], day_first: bool | None, future: bool, locate: Callable[[int], str]
) -> Times:
    """Distinct dates in the order met, with NaT for what is not one.

    `locate` says where in the source a text was met. `future` lets a two-digit year lie ahead.
    """
    fields = pd.Series([_fields(text) for text in texts], dtype="str")
    plain = _parse(fields, _PLAIN, future)
    by_day, by_month = _parse(fields, _DAY_FIRST, future), _parse(fields, _MONTH_FIRST, future)
    choice = f"Set {option('day_first', True)} or {option('day_first', False)}."
    if day_first is None:
        only_day = np.flatnonzero(~np.isnat(by_day) & np.isnat(by_month))
        only_month = np.flatnonzero(np.isnat(by_day) & ~np.isnat(by_month))
        if len(only_day) and len(only_month):
            raise InputError(
                f"{locate(int(only_day[0]))} has the day first, but {locate(int(only_month[0]))} "
                "has the month first. Write every date the same way."
            )
        unsure = np.flatnonzero(~np.isnat(by_day) & (by_day != by_month))
        if len(unsure) and not len(only_day) and not len(only_month):
            raise InputError(
                f"{locate(int(unsure[0]))} could have the day or the month first. {choice}"
            )
        day_first = bool(len(only_day))
    numeric = by_day if day_first else by_month
    days = np.where(np.isnat(plain), numeric, plain)

    year_first = _parse(fields, _YEAR_FIRST, future)
    read = ~np.isnat(days)
    if read.any() and not np.isnat(year_first[read]).any() and _tighter(year_first, days):
        raise InputError(
            f"{locate(int(np.argmax(read)))} could have the year first or last. "
            f"Give the format, such as {option('date_format', '%y-%m-%d')}."
        )
    # A spreadsheet in the wrong locale converts the dates that it can, swapping day and month.
    if not np.isnat(plain).all() and not np.isnat(numeric).all() and not _in_order(days):
        first, second = (int(np.argmax(~np.isnat(found))) for found in (plain, numeric))
        raise InputError(
            f"{locate(first)} and {locate(second)} are written differently and the dates are out "
            "of order, so some days and months may be swapped. Write every date the same way."
        )
    return days


def _fields(text: str) -> str:
    text = _WEEKDAY.sub("", unicodedata.normalize("NFKC", text).lower())
    return re.sub(r"[-/.,\s年月日]+", "/", _MONTH.sub(r"/\1/", text)).strip("/")


def _parse(fields: pd.Series, formats: dict[str, str], future: bool) -> Times:
    days = np.full(len(fields), "NaT", "M8[us]")
    for shape, form in formats.items():
        matches = fields.str.fullmatch(shape).to_numpy()
        if matches.any():
            found = pd.to_datetime(fields[matches], format=form, errors="coerce")
            if "%y" in form and not future:
                ahead = found.dt.year > date.today().year + 1
                found = found.mask(ahead, found - pd.DateOffset(years=100))
            days[matches] = found.to_numpy("M8[us]")
    return days


def _in_order(days: Times) -> bool:
    steps = np.diff(days[~np.isnat(days)].astype(np.int64))
    return bool((steps >= 0).all() or (steps <= 0).all())


def _tighter(these: Times, those: Times) -> bool:
    """Whether one reading spans less time: days taken for years spread over decades."""
    return bool(np.nanmax(these) - np.nanmin(these) < np.nanmax(those) - np.nanmin(those))
