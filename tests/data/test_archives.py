"""Compressed files, through every reader."""

import io
import zipfile
from compression import bz2, gzip, lzma, zstd

import pandas as pd
import pytest

import tailhedge as th
from tailhedge.data import limits, read_prices

TEXT = b"Date,Close\n2031-03-13,10.5\n2031-03-14,11\n"
CLOSES = {"2031-03-13": 10.5, "2031-03-14": 11}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


PACK = {
    "a.csv.gz": gzip.compress,
    "a.GZ": gzip.compress,
    "a.csv.bz2": bz2.compress,
    "a.csv.xz": lzma.compress,
    "a.csv.zst": zstd.compress,
    "a.zip": lambda data: zipped({"a.txt": data}),
    "mac.zip": lambda data: zipped({"a/": "", "a/b.csv": data, "__MACOSX/a/._b.csv": "x"}),
    "vendor.zip": lambda data: zipped({"README.txt": "x", "a.csv.zst": zstd.compress(data)}),
}


@pytest.fixture(params=PACK)
def packed(request, tmp_path):
    def pack(data):
        path = tmp_path / request.param
        path.write_bytes(PACK[request.param](data))
        return path

    return pack


def test_prices_and_books_read_as_if_unpacked(packed, closes):
    assert closes(read_prices(packed(TEXT))) == CLOSES
    book = packed(b"type,strike,expiry,quantity,multiplier\ncall,100,2031-03-21,-3,100\n")
    assert th.read_book(book) == (th.DatedOption("call", 100, "2031-03-21", -3, 100),)


def test_the_limit_is_on_the_unpacked_bytes(packed, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 5000)
    path = packed(TEXT + b"\n" * 5000)
    assert path.stat().st_size < 1000
    with pytest.raises(th.InputError, match="over the limit of 5,000"):
        read_prices(path)


def test_a_download_cut_short_is_refused(packed):
    path = packed(TEXT)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(th.InputError, match="cannot be unpacked"):
        read_prices(path)


def test_the_inner_name_tells_the_kind_of_file(tmp_path, closes):
    frame = pd.read_csv(io.BytesIO(TEXT))
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    (tmp_path / "a.zip").write_bytes(zipped({"a.xlsx": (tmp_path / "a.xlsx").read_bytes()}))
    (tmp_path / "a.parquet.gz").write_bytes(gzip.compress(frame.to_parquet()))
    for name in ("a.zip", "a.parquet.gz"):
        assert closes(read_prices(tmp_path / name)) == CLOSES


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": TEXT, "b.csv": TEXT}, "several files: 'a.csv', 'b.csv'"),
        ({}, "holds no files"),
        ({"a.csv": ""}, "is empty"),
        ({"a.pkl": TEXT}, "not read"),
        ({"a.zip": zipped({"b.zip": zipped({"a.csv": TEXT})})}, "Unpack it first"),
    ],
)
def test_an_archive_without_one_table_is_refused(tmp_path, files, message):
    (tmp_path / "a.zip").write_bytes(zipped(files))
    with pytest.raises(th.InputError, match=message):
        read_prices(tmp_path / "a.zip")
