"""Text files as people save them."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from tailhedge.data import limits, read_prices
from tailhedge.data.sources import read_table
from tailhedge.errors import InputError

HEADER, BODY = "Date,Close\n", "2031-03-13,10.5\n2031-03-14,11\n2031-03-17,9.25\n"
CLEAN = HEADER + BODY
CLOSES = {"2031-03-13": 10.5, "2031-03-14": 11, "2031-03-17": 9.25}

SAVED = {
    "no header": BODY,
    "title and no header": "Gold\n" + BODY,
    "unknown names": "When,XAU\n" + BODY,
    "ticker of digits": "Date,600001\n" + BODY,
    "unnamed index": ",XAU\n" + BODY,
    "titles": "Prices, daily, 2031\n\n" + CLEAN,
    "details": "Symbol,XAU\nFrom,2031-03-13\nRows,3\n\n" + CLEAN,
    "details with names": "Open,10,Close,11\n" + CLEAN,
    "units": HEADER + ",USD\n" + BODY,
    "wrapped name": 'Date,"Close\nprice"\n' + BODY,
    "total": CLEAN + "Total,30.75\n",
    "footer": CLEAN + "Downloaded on 2031-03-18, all rights reserved, no warranty\n",
    "fence": "```csv\n" + CLEAN + "```\n",
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\n", "\n\n , \n   \n"),
    "header again": CLEAN.replace("2031-03-17", HEADER + "2031-03-17"),
    "carriage returns": "Title\r" + CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "pipes": CLEAN.replace(",", "|"),
    "padded tabs": CLEAN.replace(",", "\t $"),
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "space before quotes": CLEAN.replace("2031-03-13,10.5", '"Mar 13, 2031", "10.5"'),
    "padded with NULs": CLEAN.replace("10.5", "10.5\0") + "\0\0",
    "upper case": CLEAN.upper(),
}


@pytest.mark.parametrize("form", SAVED)
def test_reads_like_the_clean_file(read, closes, form):
    assert closes(read(SAVED[form])) == CLOSES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(write, closes, encoding):
    text = "Goldpreis für März\r\nDatum\tSchlusskurs\r\n" + BODY.replace(",", "\t").replace(
        ".", ","
    )
    assert closes(read_prices(write(text, encoding))) == CLOSES


@pytest.mark.parametrize(
    ("cell", "encoding", "given"),
    [("£{}", "utf-8", None), ("{} €", "cp1252", None), ("£{}", "cp1252", None)],
)
def test_currencies(write, cell, encoding, given):
    rows = "".join(f"2031-03-{n};1;{cell.format(n)}\n" for n in range(10, 30))
    prices = read_prices(write("Date;Open;Close\n" + rows, encoding), encoding=given)
    assert prices.frame["close"].tolist() == list(range(10, 30))


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("Łódź", "cp1250"), ("Győr", "cp1250"), ("東京", "cp932"), ("Москва", "cp1251")],
)
@pytest.mark.parametrize(
    "text", ["Date,Close,{}\n2031-03-13,1,2\n", "Date,Close,Symbol\n2031-03-13,1,{}\n"]
)
def test_a_name_is_never_taken_from_a_guessed_code_page(write, text, word, encoding):
    path = write(text.format(word), encoding)
    with pytest.raises(InputError, match="encoding = "):
        read_prices(path)
    prices = read_prices(path, encoding=encoding)
    assert word in (prices.symbol, *prices.other_columns)


@pytest.mark.parametrize(
    "word", ["Zürich", "Änderung %", "Variação", "Dernière enchère", "Año", "Ørsted", "S&P 500®"]
)
def test_western_text_as_excel_saves_it(write, word):
    rows = "".join(f"2031-03-{n};{n},5;{n};{word}\n" for n in range(10, 30))
    prices = read_prices(write(f"Datum;Clôture;{word};Symbol\n{rows}", "cp1252"))
    assert (prices.symbol, *prices.other_columns, prices.columns["close"]) == (
        word,
        word,
        "Clôture",
    )


def test_a_garbled_name_does_not_pass_for_a_short_one(write):
    with pytest.raises(InputError, match="encoding = "):  # In cp1252 it is an "o" and some signs.
        read_prices(write("Date,Close,出来高\n2031-03-13,1,2\n", "cp932"))


def test_a_title_and_a_known_column_name_need_no_encoding(write, closes):
    assert closes(read_prices(write("Łódź\nData,Zamknięcie\n" + BODY, "cp1250"))) == CLOSES


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize(
    ("cell", "close"),
    [("\N{MINUS SIGN}7.5", -7.5), ("₹7.5", 7.5), ("1\u202f237,5\u00a0€", 1237.5)],
)
def test_utf_8_is_not_mistaken_however_many_signs_it_has(write, rows, cell, close):
    text = "Date;Close\n" + "".join(f"{1900 + n}-01-13;{cell}\n" for n in range(rows))
    assert read_prices(write(text, "utf-8")).frame["close"].tolist() == [close] * rows


def test_encoding_and_separator_can_be_given(write, closes):
    path = write("Дата Закрытие\n" + BODY.replace(",", " "), "koi8_r")
    prices = read_prices(path, encoding="koi8_r", separator=" ")
    assert closes(prices) == CLOSES
    assert prices.columns["close"] == "Закрытие"
    for encoding in ("utf-8", "klingon"):
        with pytest.raises(InputError, match="--encoding"):
            read_prices(path, encoding=encoding)


def test_line_numbers_count_titles_blanks_and_breaks_in_quotes(read):
    text = 'Title\n\nDate,Close,Note\n2031-03-13,1,"two\nlines"\n\n2031-03-14,2\n2031-03-17,x1,\n'
    with pytest.raises(InputError, match="line 8: 'x1' in 'Close' is not a number"):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n\n", "no rows"),
        (HEADER, "no rows"),
        ("Close\n1\n2\n", "one column"),
        (HEADER + "2031-03-13,1,234.5\n2031-03-14,999\n", "line 2 has 3 cells where 2"),
        (HEADER + "2031-03-13,10,5\n2031-03-14,11,5\n", "line 2 has 3 cells where 2"),
        ("Date,Close,Volume\n2031-03-13,5000\n2031-03-14,11,6000\n", "line 2 has 2 cells where 3"),
        ('Date,Close,Note\n2031-03-13,1,"a\n2031-03-14,2,b\n2031-03-17,3,c\n', "line 2 opens a"),
        (CLEAN + "\nDate,Dividend\n2031-03-20,0.1\n", "line 6 starts a second table"),
        ("Volume,Close\n1000000000,5\n1200000000,6\n", "no column of dates"),
        ("Date,Daily return\n2031-03-13,0.01\n2031-03-14,0.02\n", "--close-column"),
        ("x" * 200_000, "not a table"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_download_cut_short_loses_its_last_line(read, closes):
    prices = read("Date,Close,Volume\n2031-03-13,105,7\n2031-03-14,106,8\n2031-03-17,10")
    assert closes(prices) == {"2031-03-13": 105, "2031-03-14": 106}
    assert [(d.reason, d.lines) for d in prices.dropped] == [("last line cut short", (4,))]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.pkl", "not read"),
        ("a.7z", "Unpack"),
        ("a.csv.gz", "cannot be unpacked"),
        ("a.zip", "cannot be unpacked"),
        ("a.xlsx", "as a workbook"),
        ("a.parquet", "as Parquet"),
        ("a.csv", "not text"),
    ],
)
def test_files_that_are_not_tables(tmp_path, name, message):
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(4000))
    with pytest.raises(InputError, match=message):
        read_prices(tmp_path / name)


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv cannot be read"):
        read_prices(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="not a regular file"):
        read_prices(tmp_path)


def test_size_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 20)
    with pytest.raises(InputError, match="over the limit of 20"):
        read(CLEAN)


def test_other_kinds_of_table_keep_their_titles_and_repeated_names(write):
    path = write("Index,Last: 99.5\nBid,Strike,Bid\n1.5,100,2.5\n\n0.5,105,6\n")
    table = read_table(path, lambda cell: cell in {"Bid", "Strike"})
    assert table.names == ["Bid", "Strike", "Bid"]
    assert table.header.above == [["Index", "Last: 99.5"]]
    assert table.columns[1].to_pylist() == ["100", None, "105"]
    assert table.lines.tolist() == [3, 4, 5]


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_habits_reads_back_exactly(write, seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    times = pd.date_range("2031-01-05", periods=rng.integers(15, 300), freq=pick("D", "1500min"))
    values = np.round(rng.lognormal(7, 2, (len(times), 2)), 2)
    form = pick("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y", "%A %d %B %Y")
    form += pick(" %H:%M", " %H:%M:%S", " %I:%M %p")
    marks = str.maketrans(
        dict(zip(",.", pick(",.", ".,", ("", "."), ("", ","), " ,"), strict=True))
    )
    rows = [["Date", "Close", "Signal"]] + [
        [time.strftime(form), *(f"{value:,.2f}".translate(marks) for value in row)]
        for time, row in list(zip(times, values, strict=True))[:: pick(1, -1)]
    ]
    step = pick(1, -1)
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=pick(*",;\t|"),
        quoting=pick(csv.QUOTE_ALL, csv.QUOTE_MINIMAL),
        lineterminator=pick("\n", "\r\n"),
    ).writerows(pick([], [["Export"], []]) + [row[::step] for row in rows])

    frame = read_prices(write(text.getvalue(), pick("utf-8", "utf-8-sig", "utf-16"))).frame
    assert frame.index.tolist() == times.tolist()
    np.testing.assert_array_equal(frame[["close", "Signal"]], values)
