import io
import json
import shutil
from pathlib import Path

import pytest

import tailhedge as th
from tailhedge.desk import opening

QUOTES = "--spot", 5000, "--volatility", 0.18, "--position"
SALE = "--strike=4800", "--expiry=2026-06-18", "--quantity=-1"


@pytest.fixture
def run(command, trained, monkeypatch):
    monkeypatch.setattr(opening, "fit", lambda *_: trained)
    assert command("init", "desk")[0] == 0
    assert command("desk", "open", "d", "--spec", "desk.toml", "--time", "2026-04-13")[0] == 0
    return lambda name, *arguments: command("desk", name, "d", *arguments)


def test_decide_and_log_as_json(run):
    first, again = (run("decide", "--time", "2026-04-13", *QUOTES, -30, "--json") for _ in "12")
    decision = json.loads(first[1])
    assert (first[0], decision["target"], decision["trade"]) == (0, 10, 40)
    assert json.loads(again[1]) == decision | {"repeat": True}
    code, out, err = run("decide", "--time", "2026-04-14", *QUOTES, "ten", "--json")
    assert (code, out) == (2, "")
    assert "position: should be a finite number" in err
    log = json.loads(run("log", "--json")[1])
    assert log["decisions"][0].items() >= decision.items()
    assert log["refusals"][0]["position"] == "ten"


def test_a_week_in_words(run):
    Path("new.csv").write_text("type,strike,expiry,quantity\nput,4700,2026-06-18,5\n")
    crash = "--time", "2026-04-14", "--spot", 4600, "--volatility", 0.35, "--position", 10
    leg = "--type", "call", "--strike", 5300, "--expiry", "2026-05-15", "--quantity", -5
    for arguments, words in [
        (("decide", "--time", "2026-04-13", *QUOTES, -30), "BUY 40: from -30 to 10"),
        (("fill", "--quantity", 40, "--price", 5023), "The position is 10"),
        (("refit",), "No trigger has fired"),
        (("resume", "--reason", "Why not"), "not stopped"),
        (("decide", *crash, "--dry-run"), "not recorded"),
        (("decide", *crash, "--leg-volatility", "1=0.4"), "! daily_loss"),
        (("status",), "STOPPED"),
        (("resume", "--reason", "Seen\x1b[2J"), "Resumed"),
        (("add", *leg, "--name", "[red]x"), "Added to the book: [red]x."),
        (("add", "--file", "new.csv", "--multiplier", 100), "Added to the book: 3."),
        (("roll", "--expiry", "2026-09-18"), "into the future of 2026-09-18"),
        (("status",), "A refit is due"),
        (("log",), r"reason 'Seen\x1b[2J'"),
        (("log", "--csv", "log.csv"), "Wrote log.csv"),
        (("rehearse", "--prices", "sp500", "--like", "2018-12-20"), "2018-12-24"),
        (("replay",), "2 decisions in 8 entries: all match"),
    ]:
        code, out, err = run(*arguments)
        assert (code, err) == (0, ""), arguments
        assert words in out


@pytest.mark.parametrize(("terminal", "reason"), [(True, "Reviewed"), (False, "none given")])
def test_resume_asks_a_person_for_the_reason(run, monkeypatch, terminal, reason):
    run("decide", "--time", "2026-04-13", *QUOTES, 0)
    run("decide", "--time", "2026-04-14", "--spot", 4600, "--volatility", 0.35, "--position", 0)
    monkeypatch.setattr("sys.stdin", io.StringIO("Reviewed\n"))
    monkeypatch.setattr("sys.stdin.isatty", lambda: terminal)
    assert "Resumed after" in run("resume")[1]
    assert th.Desk("d").log()["events"][-1]["reason"] == reason


def test_ids_times_and_confirmation(run):
    def answer(*arguments):
        code, out, err = run(*arguments, "--json")
        assert (code, err) == (0, "")
        return json.loads(out)

    answer("decide", "--time", "2026-04-13", *QUOTES, -30)
    answer("decide", "--time", "2026-04-14", *QUOTES, 10)
    fill = "fill", "--quantity=40", "--price=5024", "--id=7", "--time=2026-04-13T16:01"
    add = "add", "--type=put", *SALE, "--price=100", "--id=8", "--spot=4990", "--underlying=spxw"
    assert "dealt before entry 3" in run(*fill)[1]
    assert answer(*fill).items() >= {"id": 4, "repeat": True, "position": 10}.items()
    assert [answer(*add)["repeat"] for _ in "12"] == [False, True]
    assert "a repeat of entry 5" in run(*add)[1]
    assert "Book on SPX" in run("status")[1]
    crash = "decide", "--time=2026-04-15", "--spot=2500", "--volatility=0.2", "--position=10"
    assert "--confirm" in run(*crash)[2]
    assert answer(*crash, "--confirm")["source"] == "fallback"
    assert answer("log", "--last", "9" * 23)["decisions"][-1]["confirmed"] == ["spot"]


def test_no_one_is_told_to_trade_an_expired_future(run):
    run("decide", "--time", "2026-06-17", *QUOTES, -60)
    assert run("decide", "--time", "2026-06-18", *QUOTES, -60)[1].startswith("NO TRADE")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("open", "--spec", "desk.toml", "--time", "2026-04-14"), "already a desk"),
        (("fill", "--quantity", 1, "--price", 5000), "no decision to fill"),
        (("resume", "--reason", " "), "reason: say why"),
        (("add",), "either --file"),
        (("add", "--type", "call"), "strike: this key is required"),
        (("add", "--type=put", *SALE, "--price=23000"), "no plausible volatility gives 23,000"),
        (("add", "--type=call", *SALE, "--price=23000"), "before the multiplier"),
        (("roll", "--expiry", "2026-05-15"), "after the present future's"),
        (("roll", "--expiry", "2026-09-19"), "XNYS is closed"),
    ],
)
def test_bad_input_changes_nothing(run, arguments, message):
    before = Path("d/journal.sqlite").read_bytes()
    code, out, err = run(*arguments)
    assert (code, out) == (2, "")
    assert message in err
    assert Path("d/journal.sqlite").read_bytes() == before


def test_replay_exits_1_on_a_difference(command, stored):
    journal = Path(shutil.copytree(stored, "d")) / "journal.sqlite"
    journal.write_bytes(journal.read_bytes().replace(b'"spot":4700.0', b'"spot":4701.0'))
    assert command("desk", "replay", "d")[0] == 1
    assert "is not a desk" in command("desk", "status", "elsewhere")[2]


def test_the_known_spec_loads(shared):
    assert th.load_desk_spec(shared / "specs" / "desk.toml").limits.daily_loss == 600_000


def test_the_known_desk_books_its_futures_last_day_and_no_other_index(
    shared, command, trained, monkeypatch
):
    monkeypatch.setattr(opening, "fit", lambda *_: trained)
    keys = {"hedges.0.expiry": "2025-02-21", "limits.max_trade": 0}
    desk = th.Desk.open("d", th.load_desk_spec(shared / "specs" / "desk.toml", keys), "2025-01-21")
    book = shared / "cases" / "books" / "other-underlying-american.csv"
    assert command("desk", "add", "d", "--file", book, "--confirm")[0] == 2
    desk.decide("2025-02-20", 6100, 0.15, 108)
    desk.roll("2025-03-21")
    decision = desk.decide("2025-02-24", 5950, 0.15, 0, settlements={"2025-02-21": 5950})
    # The options gain 458,292, and 108 futures fall from 6,100.73 to 5,950.
    assert decision.pnl["total"] == pytest.approx(458_292 - 108 * 50 * 150.726, abs=5)
