import numpy as np
import pyarrow as pa
import pytest

from tailhedge.data import read_prices
from tailhedge.data.numbers import parse_numbers
from tailhedge.errors import InputError


def parse(cell, mark):
    return parse_numbers(pa.chunked_array([[cell]]), mark)[0]


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [
        ("1,234,567.5", ".", 1234567.5),
        ("1.234.567,5", ",", 1234567.5),
        ("1\u202f234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("12,34,567", ".", 1234567),
        ("1,5E+3", ",", 1500),
        ("-$12.5", ".", -12.5),
        ("$-12.5", ".", -12.5),
        ("12,5 €", ",", 12.5),
        ("USD 12.5", ".", 12.5),
        ("($1,200.5)", ".", -1200.5),
        ("12.5-", ".", -12.5),
        ("\u221212.5", ".", -12.5),
        ("\uff11\uff12", ".", 12),
        ("1.15K", ".", 1150),
        ("2,5M", ",", 2.5e6),
        ("-0.25%", ".", -0.25),
    ],
)
def test_spellings(cell, mark, value):
    assert parse(cell, mark) == value


@pytest.mark.parametrize(
    "cell", ["1,5", "0,125", "1234,567", "1.2.3", "1 2", "inf", "1e999", "-5-", "1$2", "ca. 5", "$"]
)
def test_what_is_not_a_number_with_a_decimal_point(cell):
    assert np.isnan(parse(cell, "."))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("Date;Close\n2031-03-13;1.234\n2031-03-14;1.235,5", [1234, 1235.5]),
        ("Date;Close\n2031-03-13;1,234\n2031-03-14;0,999", [1.234, 0.999]),
        ("Date;Close;Change\n2031-03-13;1.234;0,5\n2031-03-14;1.235;0,1", [1234, 1235]),
        ("Date,Close\n2031-03-13,1.234\n2031-03-14,2", [1.234, 2]),
        ("Date\tClose\n2031-03-13\t141.234\n2031-03-14\t141.235", [141.234, 141.235]),
    ],
)
def test_the_file_shows_its_decimal_mark(read, rows, expected):
    assert read(rows).frame["close"].tolist() == expected


@pytest.mark.parametrize(
    ("rows", "point", "comma"),
    [
        ("Date;Close\n2031-03-13;1.234\n2031-03-14;1.235", 1.234, 1234),
        ('Date,Close\n2031-03-13,"1,234"\n2031-03-14,"1,235"', 1234, 1.234),
        ("Date\tClose\n2031-03-13\t1.004\n2031-03-14\t998", 1.004, 1004),
    ],
)
def test_an_ambiguous_mark_needs_the_option(read, rows, point, comma):
    with pytest.raises(InputError, match=r"line 2: .*--decimal"):
        read(rows)
    assert read(rows, decimal=".").frame["close"].iloc[0] == point
    assert read(rows, decimal=",").frame["close"].iloc[0] == comma


def test_one_close_with_the_other_mark_is_refused(read):
    with pytest.raises(InputError, match="line 4: '11,5'"):
        read("Date;Close\n2031-03-12;10.5\n2031-03-13;10.75\n2031-03-14;11,5")


def test_the_largest_float_is_no_price(tmp_path):
    (tmp_path / "p.csv").write_text(
        "date,close\n2024-01-02,-3\n2024-01-03,1.7976931348623157e308\n2024-01-04,5\n"
    )
    with pytest.raises(InputError, match=r"line 3.*not a number"):
        read_prices(tmp_path / "p.csv")
