"""What the benchmarks share: timing a process, calling a peer, printing a table."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from tailhedge.cli.init import EXAMPLES

__all__ = ["EXAMPLES", "Timed", "command", "parser", "peer", "row", "table", "timed"]

# A child inherits its parent's peak memory, so a small process in between does the measuring.
_LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - began, usage.ru_maxrss, file=sys.stderr)
sys.exit(status != 0)
"""

NO_ROBUST = {"enabled": False}
"""The `[robust]` table of a benchmark that is about the stated market alone."""


class Timed(NamedTuple):
    seconds: float
    megabytes: float
    """Peak resident memory."""
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)


def parser(description: str | None, peers: bool = False) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    if peers:
        options.add_argument(
            "--peers", default=".venv-peers/bin/python", help="a Python that has the peers"
        )
    return options


def timed(*arguments: Any, **environment: str) -> Timed:
    """Run a process to its end."""
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, arguments)]
    done = subprocess.run(launch, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        sys.exit(f"{arguments} failed:\n{done.stderr}")
    seconds, kilobytes = map(float, done.stderr.split()[-2:])
    return Timed(seconds, kilobytes / 1024, done.stdout)


def command(*arguments: Any, cache: str | None = None) -> Timed:
    """A whole `tailhedge` command. With no `cache` folder it starts cold, as on a first run."""
    with tempfile.TemporaryDirectory() as empty:
        return timed(sys.executable, "-m", "tailhedge", *arguments, XDG_CACHE_HOME=cache or empty)


def peer(python: str, script: str, job: Any) -> Timed:
    """Run a script of `peers/`, which takes its job as JSON."""
    return timed(python, Path(__file__).parent / "peers" / script, json.dumps(job))


def table(*header: str) -> None:
    """Start a Markdown table. Rows follow as they are measured."""
    print()
    row(*header)
    row(*["---"] * len(header))


def row(*cells: Any) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
