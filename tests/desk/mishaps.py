"""Deciding processes that are killed, race or run out of disk. It prints what they answered.

It runs as a process of its own, since one in which JAX has started its threads cannot fork.
"""

import contextlib
import datetime as dt
import itertools
import json
import os
import random
import resource
import select
import signal
import sys
import time
from pathlib import Path

import jax

from tailhedge import TailhedgeError
from tailhedge.cli.desk import decide

FOLDER = Path(sys.argv[1])


def answer(second, spot=5000):
    moment = dt.datetime(2026, 4, 14, 10) + dt.timedelta(seconds=second)
    try:
        decide(FOLDER, str(moment), str(spot), "0.18", "20", json=True)
    except TailhedgeError as error:
        print(json.dumps({"error": str(error)}, indent=2))
    sys.stdout.flush()


def start(work, *arguments):
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.dup2(writer, 1)
            work(*arguments)
        finally:
            os._exit(0)
    os.close(writer)
    return child, reader


def printed(child, reader):
    with os.fdopen(reader) as pipe:
        *whole, _ = pipe.read().split("\n}")
    os.waitpid(child, 0)
    return [json.loads(text + "}") for text in whole]


def kills(count=200):
    def keep_deciding(first):
        for second in itertools.count(first):
            answer(second, 5000 + second % 7)

    generator, answers, mid_write = random.Random(0), [], 0
    for round in range(count):
        child, reader = start(keep_deciding, 100 * round)
        if round % 4 == 0:  # On a busy machine, no child would otherwise live to answer.
            select.select([reader], [], [], 30)
        time.sleep(generator.uniform(0, 0.04))
        os.kill(child, signal.SIGKILL)
        answers += printed(child, reader)
        mid_write += (FOLDER / "journal.sqlite-journal").exists()
    return {"answers": answers, "mid_write": mid_write}


def races(count=10):
    def together(gate, second, spot):
        os.read(gate, 1)
        answer(second, spot)

    pairs = []
    for round in range(count):
        gate, opener = os.pipe()
        both = [start(together, gate, 10**5 + round, spot) for spot in (5000, 5000 + round % 2)]
        os.write(opener, b"go")
        pairs.append([printed(*each)[0] for each in both])
    return pairs


def full_disk():
    def fill_up(room):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        for second in range(12):
            answer(2 * 10**5 + room // 100 + second)

    size = (FOLDER / "journal.sqlite").stat().st_size
    return [printed(*start(fill_up, room)) for room in (0, size + 4096)]


with contextlib.redirect_stdout(sys.stderr):
    answer(-1)  # so that no fork has anything left to import
heavy = sorted({"pandas", "scipy", "optax", "exchange_calendars", "rich"} & sys.modules.keys())
started = bool(jax._src.xla_bridge._backends)
found = {"kills": kills(), "races": races(), "full_disk": full_disk()}
print(json.dumps(found | {"heavy": heavy, "jax_started": started}))
