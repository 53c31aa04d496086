import pytest

from tailhedge.data import read_prices


@pytest.fixture
def write(tmp_path):
    """Write text to a file, byte for byte, and give its path."""

    def write(text, encoding="utf-8", name="prices.csv"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def read(write):
    """Read prices from text."""
    return lambda text, **options: read_prices(write(text), **options)


@pytest.fixture
def closes():
    """Prices as a dict from ISO time to close."""
    return lambda prices: {prices.iso(time): close for time, close in prices.frame["close"].items()}
