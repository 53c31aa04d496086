import contextlib
import csv
import json
import shutil
import sqlite3
import subprocess
import sys
import urllib.parse
from pathlib import Path, PureWindowsPath

import pytest

import tailhedge as th
from tailhedge.desk.journal import Journal, JournalError

TARGETS = [27, 34, -3, 0, -6]
"""Of the stored journal. It must never be remade: every later version has to open it."""


@pytest.fixture
def old(stored, tmp_path):
    return th.Desk(shutil.copytree(stored, tmp_path / "old"))


def edit(desk, statement):
    with contextlib.closing(sqlite3.connect(desk.folder / "journal.sqlite")) as connection:
        connection.execute(statement)
        connection.commit()


def test_a_journal_of_format_1_opens_replays_and_goes_on(old):
    log = old.log()
    assert [each["target"] for each in log["decisions"]] == TARGETS
    kinds = ["open", "fill", "resume", "add", "roll", "refit"]
    assert [each["kind"] for each in log["events"]] == kinds
    assert len({each["policy"] for each in log["decisions"]}) == 2
    assert old.replay().summary() == {
        "ok": True,
        "decisions": 5,
        "entries": 12,
        "differing": 0,
        "differences": [],
    }
    assert old.decide("2026-04-13", 5000, 0.18, 0).repeat
    assert old.decide("2026-05-19", 5160, 0.2, 0).id == 13
    assert old.replay().ok


@pytest.fixture
def rolled(stored, tmp_path):
    """Release 0.2.0 wrote it, with two equal fills, a slip, an expiry and at last a roll."""
    return th.Desk(shutil.copytree(stored.with_name("format-1-rolled"), tmp_path / "rolled"))


def version(desk):
    with contextlib.closing(sqlite3.connect(desk.folder / "journal.sqlite")) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def test_a_journal_keeps_its_format_until_it_is_written_to(rolled):
    assert rolled.replay().ok
    assert rolled.status()["pnl"] == pytest.approx(1_102_454.70685)
    assert version(rolled) == 1
    rolled.fill(1, 4930, id="first")
    assert (version(rolled), rolled.replay().ok) == (2, True)


def test_a_future_that_an_earlier_release_rolled_from_settles(rolled, tmp_path):
    def total(desk, settlement):
        decision = desk.decide("2026-06-22", 4900, 0.2, 0, settlements={"2026-06-18": settlement})
        assert desk.replay().ok
        return decision.pnl["total"]

    # Six futures are short, and the put of that day is worthless at either price.
    higher = total(rolled.copy(tmp_path / "copy"), 4950)
    assert higher - total(rolled, 4850) == pytest.approx(-6 * 50 * 100)


def test_a_late_fill_restates_no_more_of_an_old_journal_than_itself(rolled):
    price = rolled.log()["decisions"][1]["price"]
    result = rolled.fill(27, price + 1, time="2026-04-14T16:05")
    assert result["pnl_change"] == pytest.approx(-27 * 50, rel=0.01)
    assert rolled.replay().ok


def test_a_journal_of_format_2_opens_replays_and_goes_on(stored, tmp_path):
    desk = th.Desk(shutil.copytree(stored.with_name("format-2"), tmp_path / "desk"))
    assert desk.status()["underlying"] == "SPX"
    assert desk.fill(27, 5012.5, id="F-1", time="2026-04-13T16:05")["repeat"]
    assert not desk.decide("2026-06-22", 4900, 0.2, 0).repeat
    assert desk.replay().ok


@pytest.mark.parametrize(
    "path",
    [PureWindowsPath(r"\\server\share\a desk\j"), PureWindowsPath(r"C:\ü#?%20\j"), Path("/a b/j")],
)
def test_any_path_reaches_sqlite_whole_and_is_synced_in_full(path, monkeypatch):
    connect, uris = sqlite3.connect, []

    def in_memory(name, **options):
        uris.append(urllib.parse.urlsplit(name))
        return connect(":memory:", **options)

    monkeypatch.setattr(sqlite3, "connect", in_memory)
    journal = Journal(Path())
    journal.path = path
    with journal._connected("rw") as connection:
        assert connection.execute("PRAGMA fullfsync").fetchone() == (1,)
    (uri,) = uris
    # SQLite refuses a URI that names a host.
    assert (uri.netloc, urllib.parse.unquote(uri.path), uri.query) == ("", str(path), "mode=rw")


def test_a_folder_may_have_any_name_and_needs_no_shared_memory(old, tmp_path):
    copy = old.copy(tmp_path / "ü #1 100%")
    copy.decide("2026-05-19", 5160, 0.2, 0)
    with contextlib.closing(sqlite3.connect(copy.folder / "journal.sqlite")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_the_log_takes_any_number_of_last_entries(old):
    assert old.log(10**23) == old.log()
    with pytest.raises(th.InputError, match="last: should be a whole number"):
        old.log(-1)


def test_a_trade_that_the_first_release_journalled_is_marked_as_it_was(desk):
    put = {"type": "put", "strike": 4800, "expiry": "2026-06-18", "quantity": 30, "multiplier": 100}
    with desk._journal.transaction(write=True) as journal:
        desk._append(journal, "add", {"legs": [put]})
    assert desk.status()["book"][-1]["volatility"] == 0.18


def test_a_later_format_is_refused(old):
    edit(old, "PRAGMA user_version = 3")
    with pytest.raises(th.InputError, match=r"format 3.*upgrade"):
        th.Desk(old.folder)


@pytest.mark.parametrize(
    ("statement", "found"),
    [
        (
            "UPDATE entries SET outputs = json_set(outputs, '$.target', 99) WHERE id = 4",
            "4: target",
        ),
        ("UPDATE entries SET outputs = json_remove(outputs, '$.target') WHERE id = 4", "4: target"),
        ("UPDATE entries SET inputs = json_set(inputs, '$.spot', 5040.01) WHERE id = 4", "4: band"),
        (
            "UPDATE entries SET inputs = json_set(inputs, '$.spot', 'x') WHERE id = 4",
            "4: it cannot",
        ),
        ("UPDATE entries SET state = json_set(state, '$.pnl', 0) WHERE id = 12", "12: state.pnl"),
        ("UPDATE entries SET state = '{' WHERE id = 4", "entry 4 is damaged"),
        ("UPDATE entries SET state = NULL WHERE id = 12", "12: state"),
        ("UPDATE entries SET kind = 'refusal' WHERE id = 12", "entry 12"),
        ("DELETE FROM entries WHERE id = 5", "entry 5 is missing"),
        ("DELETE FROM entries", "lost its entries"),
        ("UPDATE documents SET body = body || ' ' WHERE body LIKE '%layers%'", "has changed"),
    ],
)
def test_replay_finds_any_change(old, statement, found):
    edit(old, statement)
    result = th.Desk(old.folder).replay()
    assert not result.ok
    assert found in result.differences[0]


def test_replay_allows_for_another_machines_last_digits(old):
    nudge = "json_set(outputs, '$.proposed', json_extract(outputs, '$.proposed') * (1 + 1e-12))"
    edit(old, f"UPDATE entries SET outputs = {nudge} WHERE kind = 'decision'")
    assert old.replay().ok


@pytest.mark.parametrize("keep", [100, 20_000])
def test_a_truncated_journal_decides_nothing(old, keep):
    path = old.folder / "journal.sqlite"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(JournalError, match="damaged"):
        old.decide("2026-05-19", 5160, 0.2, 0)


def test_the_csv_keeps_text_as_text(old, tmp_path):
    for text in ("=1+1", " @SUM(A1)", "a;+b", "-2"):
        with pytest.raises(th.Refused):
            old.decide(text, 5000, 0.2, 0)
    old.export(tmp_path / "log.csv")
    with (tmp_path / "log.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["time"] for row in rows[-4:]] == ["'=1+1", "' @SUM(A1)", "a;'+b", "'-2"]
    decisions = [row for row in rows if row["kind"] == "decision"]
    assert [int(row["target"]) for row in decisions] == TARGETS
    assert float(decisions[-1]["pnl.total"]) == old.status()["pnl"]
    with pytest.raises(th.InputError, match="the journal itself"):
        old.export(old.folder / "journal.sqlite", overwrite=True)


@pytest.fixture(scope="module")
def mishaps(open_desk):
    if sys.platform == "win32":
        pytest.skip("needs fork")
    desk, script = open_desk(), Path(__file__).with_name("mishaps.py")
    done = subprocess.run([sys.executable, script, desk.folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    logged = {each["id"]: each for each in desk.log()["decisions"]}
    return desk, logged, json.loads(done.stdout)


def is_logged(answer, logged):
    return all(logged[answer["id"]][key] == answer[key] for key in answer.keys() - {"repeat"})


def test_200_kills_lose_no_printed_decision(mishaps):
    desk, logged, found = mishaps
    assert found["kills"]["answers"]
    assert all(is_logged(answer, logged) for answer in found["kills"]["answers"])
    assert desk.replay().ok


def test_two_processes_record_one_decision(mishaps):
    _, logged, found = mishaps
    for round, pair in enumerate(found["races"]):
        (first,) = (answer for answer in pair if answer.get("repeat") is False)
        (second,) = (answer for answer in pair if answer is not first)
        assert is_logged(first, logged)
        assert sum(each["time"] == first["time"] for each in logged.values()) == 1
        if round % 2:
            assert "with another spot" in second["error"]
        else:
            assert second == first | {"repeat": True}


def test_a_full_disk_gives_an_error_and_no_unlogged_decision(mishaps):
    _, logged, found = mishaps
    no_room, little_room = found["full_disk"]
    for answer in (*no_room, little_room[-1]):
        assert "Nothing was recorded or decided" in answer["error"]
    assert all(is_logged(answer, logged) for answer in little_room if "error" not in answer)


def test_deciding_compiles_nothing_and_imports_nothing_slow(mishaps):
    assert (mishaps[2]["heavy"], mishaps[2]["jax_started"]) == ([], False)
