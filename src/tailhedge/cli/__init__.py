"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import sys

import typer

from tailhedge.cli import (
    agent,
    backtest,
    batch,
    calibrate,
    desk,
    hedge,
    init,
    inspect,
    positions,
    price,
    report,
    stress,
    sweep,
)
from tailhedge.cli.process import tune_process
from tailhedge.errors import TailhedgeError

app = typer.Typer(
    help="Learn trading decisions under costs, and see whether they can be trusted.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(hedge.run)
app.command()(positions.positions)
app.command()(hedge.score)
app.command()(report.report)
app.command()(stress.stress)
app.command()(positions.export)
app.command()(sweep.sweep)
app.command()(batch.batch)
app.command()(backtest.backtest)
app.command()(calibrate.calibrate)
app.command()(price.price)
app.command()(init.init)
app.command()(inspect.inspect)
app.add_typer(agent.app, name="agent")
app.add_typer(desk.app, name="desk")


def _is_out_of_memory(error: Exception) -> bool:
    """JAX, a new thread and the loader of libraries say so only in the text of their errors."""
    signs = "RESOURCE_EXHAUSTED", "Out of memory", "can't start new thread", "failed to map segment"
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def main() -> None:
    tune_process()
    try:
        app()
    except TailhedgeError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except (MemoryError, RuntimeError, ImportError) as error:
        if not _is_out_of_memory(error):
            raise
        print(
            "Error: out of memory; choose fewer paths or steps, or raise the limit that ulimit or "
            "the container sets",
            file=sys.stderr,
        )
        sys.exit(2)
    except OSError as error:
        if error.filename is None:
            raise
        print(f"Error: cannot use {error.filename}: {error.strerror}", file=sys.stderr)
        sys.exit(2)
