"""The desk: how long a decision takes, and whether killing its process can lose one."""

import datetime as dt
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import EXAMPLES, command, parser, row, table, timed

import tailhedge as th
from tailhedge.desk.journal import NAME, Journal

OPENED = dt.datetime(2026, 4, 13, 16)
QUOTES = "--spot=5010", "--volatility=0.18", "--position=28", "--json"
SECONDS = iter(range(10**9))


def open_desk(folder: Path, legs: int = 2) -> th.Desk:
    spec = th.load_desk_spec(EXAMPLES["desk"], {"training.effort": "quick"})
    book = [
        leg.replace(strike=leg.strike + index / 2, quantity=2 * leg.quantity / legs)
        for index in range(legs // 2)
        for leg in spec.book
    ]
    return th.Desk.open(folder, spec.replace(book=book), OPENED)


def later() -> dt.datetime:
    return OPENED + dt.timedelta(seconds=next(SECONDS))


def lengthen(desk: th.Desk, rows: int) -> None:
    """With copies of one decision, each at a time of its own."""
    desk.decide(later(), 5010, 0.18, 28)
    journal = Journal(desk.folder)
    *_, last = journal.entries(states=True)
    with journal.transaction(write=True) as writer:
        for _ in range(rows):
            stamp = {"time": desk_time(later())}
            writer.append("decision", last.inputs | stamp, last.outputs, last.state | stamp)


def desk_time(moment: dt.datetime) -> str:
    return f"{moment.isoformat()}-04:00"


def milliseconds(work: Callable[[], object], repeats: int = 100) -> str:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return f"{1000 * statistics.median(times):.1f} ms"


def speed(name: str, desk: th.Desk, repeats: int = 7) -> None:
    assert desk.decide(later(), 5010, 0.18, 28).source == "learned"
    alone = milliseconds(lambda: desk.decide(later(), 5010, 0.18, 28, dry_run=True))
    written = milliseconds(lambda: desk.decide(later(), 5010, 0.18, 28))
    # In turns, so that both meet the same machine.
    pairs = [
        (
            command("desk", "decide", desk.folder, f"--time={later()}", *QUOTES).seconds,
            timed(sys.executable, "-c", "import jax").seconds,
        )
        for _ in range(repeats)
    ]
    whole, bare = map(statistics.median, zip(*pairs, strict=True))
    row(name, alone, written, f"{whole:.2f} s", f"{bare:.2f} s", f"{whole / bare:.2f}x")


def kills(desk: th.Desk, count: int) -> None:
    """Half come at any moment of the command, and half within 10 ms of its starting to write."""
    generator, printed, writing = random.Random(0), [], desk.folder / f"{NAME}-journal"
    lasts = command("desk", "decide", desk.folder, f"--time={later()}", *QUOTES).seconds
    interrupted = 0
    for index in range(count):
        arguments = "-m", "tailhedge", "desk", "decide", desk.folder, f"--time={later()}", *QUOTES
        before = changed(writing)
        with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
            while index % 2 and process.poll() is None and changed(writing) in (before, 0):
                time.sleep(0.0002)
            time.sleep(generator.uniform(0, 0.01 if index % 2 else lasts))
            process.kill()
            output = process.communicate()[0]
        interrupted += changed(writing) not in (before, 0)
        if output.endswith(b"\n}\n"):
            printed.append(json.loads(output))
        desk.status()
    logged = {each["id"]: each for each in desk.log()["decisions"]}
    lost = sum(not each.items() <= logged.get(each["id"], {}).items() for each in printed)
    table("kills", "during a write", "printed", "of them lost", "journalled", "replays")
    row(count, interrupted, len(printed), lost, len(logged) - 1, desk.replay().ok)


def changed(file: Path) -> int:
    try:
        return file.stat().st_mtime_ns
    except FileNotFoundError:
        return 0


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--legs", type=int, nargs="*", default=[100], help="larger books to time")
    options.add_argument("--kills", type=int, help="kill this many commands, in place of timing")
    chosen = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        small = open_desk(Path(scratch, "small"))
        if chosen.kills:
            kills(small, chosen.kills)
            sys.exit()
        table("", "decision", "with its write", "whole command", "`import jax`", "ratio")
        speed("2 legs", small)
        lengthen(small, 100_000)
        speed("2 legs, 100,000 journal rows", small)
        for legs in chosen.legs:
            speed(f"{legs:,} legs", open_desk(Path(scratch, str(legs)), legs))
