import json

import pytest
import typer
from typer.testing import CliRunner

from tailhedge.cli.inspect import inspect


@pytest.fixture
def run(write):
    app = typer.Typer()
    app.command()(inspect)

    def run(text, *flags):
        return CliRunner().invoke(app, [str(write(text)), *flags], catch_exceptions=False).stdout

    return run


def test_json(run):
    text = "Date;Close;Adj Close\n03/02/2031;1.210;605\n02/02/2031;.;.\n01/02/2031;1.100;550\n"
    summary = json.loads(run(text, "--json", "--day-first", "--decimal", ","))
    assert summary["rows"] == 2
    assert (summary["first_date"], summary["last_date"]) == ("2031-02-01", "2031-02-03")
    assert (summary["first_close"], summary["last_close"]) == (1100, 1210)
    assert summary["dropped"] == [{"reason": "no close", "count": 1, "lines": [3]}]
    assert summary["returns_from"] == "adj_close"
    assert summary["moves"]["mean"] == pytest.approx(0.09531, abs=1e-5)


@pytest.mark.parametrize("bars", [1, 2, 3])
def test_short_and_flat_series(run, bars):
    text = "Date,Close\n" + "".join(f"2031-03-1{n},5\n" for n in range(bars))
    moves = json.loads(run(text, "--json"))["moves"]
    assert moves is None if bars == 1 else moves["histogram"]["counts"] == [bars - 1]
    assert "2031-03-10, close 5" in run(text)


def test_names_are_not_markup(run):
    shown = run("Date,Close,[/bold] :smile:\n2031-03-13,100,1\n2031-03-14,110,2\n")
    assert "[/bold] :smile:" in shown
    assert "9.5310%" in shown
