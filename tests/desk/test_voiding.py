import contextlib
import csv
import dataclasses
import json
import sqlite3

import pytest

import tailhedge as th

PUT = {"type": "put", "strike": 4900, "expiry": "2026-09-18", "quantity": 7}


@pytest.fixture
def begun(desk):
    desk.decide("2026-04-13", 5000, 0.18, 20)
    return desk


def answer(desk, *inputs):
    return dataclasses.replace(desk.decide(*inputs), id=None)


def test_a_mistyped_month_leaves_no_trace_in_later_decisions(begun, tmp_path):
    clean, slip = begun.copy(tmp_path / "clean"), begun.decide("2026-05-18", 5040, 0.18, 20)
    assert slip.settled
    assert "25 sessions have passed" in slip.notes[0]
    with pytest.raises(th.Refused, match="desk void"):
        begun.decide("2026-04-14", 5040, 0.18, 20)
    void = begun.void(slip.id, "Wrong month")
    assert begun.status() == clean.status() | {"refusals": 1, "voided": 1}
    # The slip's own time and inputs come round in earnest, and are no repeat of it.
    for time in ("2026-04-14", "2026-05-18", "2026-05-18"):
        assert answer(begun, time, 5040, 0.18, 20) == answer(clean, time, 5040, 0.18, 20)
    assert [x["voided_by"] for x in begun.log()["decisions"]] == [None, void["id"], None, None]
    begun.export(tmp_path / "log.csv")
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    assert rows[slip.id - 1]["voided_by"] == str(void["id"])
    assert begun.replay().ok


def test_one_time_can_be_corrected_again_and_again(begun):
    for spot in (5010, 5020, 5030):
        decision = begun.decide("2026-04-14", spot, 0.18, 20)
        assert not decision.repeat
        assert begun.decide("2026-04-14", spot, 0.18, 20).id == decision.id
        with pytest.raises(th.Refused, match="another spot"):
            begun.decide("2026-04-14", 5000, 0.18, 20)
        begun.void(decision.id, "Stale quote")
    assert begun.replay().ok


def test_entries_go_newest_first_and_once(begun):
    before = begun.status()
    made = [begun.fill(5, 5025)["id"], begun.add([PUT])["id"], begun.roll("2026-09-18")["id"]]
    with pytest.raises(th.InputError, match=r"last entry that stands is 5 \(roll\), not 3"):
        begun.void(made[0], "Too soon")
    for id in reversed(made):
        begun.void(id, "Meant for another desk")
        with pytest.raises(th.InputError, match="last entry that stands"):
            begun.void(id, "A retry")
    assert begun.status() == before | {"voided": 3}
    begun.void(2, "And this")
    with pytest.raises(th.InputError, match="opening"):
        begun.void(1, "And this")
    assert begun.replay().ok


def test_voiding_lifts_no_stop_and_widens_no_limit(begun):
    slip = begun.decide("2026-04-14", 504, 0.18, 20, confirm=True)
    begun.void(begun.resume("In haste")["id"], "Resumed on a wrong P&L")
    assert begun.void(slip.id, "A digit is missing")["stopped_by"] == ["stop_loss", "daily_loss"]
    decision = begun.decide("2026-04-14", 5040, 0.18, 20)
    assert (decision.source, decision.causes) == ("fallback", ["stop_loss", "daily_loss"])
    assert begun.resume("There was no loss")["restarted"] == []
    assert begun.replay().ok


def test_a_refit_is_not_recorded_for_a_book_that_was_voided_meanwhile(begun, trained, monkeypatch):
    added = begun.add([PUT])["id"]
    monkeypatch.setattr(
        "tailhedge.desk.desk.fit", lambda *_: begun.void(added, "Wrong") and trained
    )
    with pytest.raises(th.InputError, match="voided during the refit"):
        begun.refit()


def test_replay_finds_a_void_that_was_edited(begun):
    begun.void(begun.decide("2026-04-14", 5040, 0.18, 20).id, "Wrong")
    with contextlib.closing(sqlite3.connect(begun.folder / "journal.sqlite")) as connection:
        connection.execute("UPDATE entries SET state = json_set(state, '$.pnl', 9) WHERE id = 4")
        connection.commit()
    assert "entry 4: state.pnl" in begun.replay().differences[0]


def test_from_the_command_line(begun, command):
    void = "desk", "void", begun.folder, "--reason", "Wrong day", "--id"
    assert [command(*void, id)[0] for id in ("two", 2.5, 1)] == [2, 2, 2]
    assert "Entry 2 (decision) is void" in command(*void, 2)[1]
    assert "VOID (see 3)" in command("desk", "log", begun.folder)[1]
    assert json.loads(command("desk", "status", begun.folder, "--json")[1])["decisions"] == 0
