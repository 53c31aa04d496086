"""What the benchmarks share: timing a process, calling a peer, printing a table."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from tailhedge.cli.init import EXAMPLES

__all__ = ["EXAMPLES", "Timed", "command", "parser", "peer", "row", "table", "timed"]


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
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, arguments)), stdout=output, stderr=errors, env=os.environ | environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0), errors.seek(0)
        if process.returncode:
            sys.exit(f"{arguments} failed:\n{errors.read()}")
        return Timed(seconds, usage.ru_maxrss / 1024, output.read())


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
