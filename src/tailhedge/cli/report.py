"""`tailhedge report`, and the report that follows every saved run."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from tailhedge.cli.options import Device, DeviceChoice, Json, Overwrite, RunFolder
from tailhedge.cli.terminal import note, print_json
from tailhedge.files import check_writable
lazy import tailhedge
lazy from tailhedge.compute.cache import enable_compile_cache
lazy from tailhedge.compute.devices import on_device
lazy from tailhedge.report.page import Page
lazy from tailhedge.storage import REPORT, kind_of


def report(
    run: RunFolder,
    out: Annotated[
        Path | None, typer.Option(help="The HTML file. Default: report.html in the run folder.")
    ] = None,
    min_trade: Annotated[
        float | None,
        typer.Option(min=0, help="The largest trade that counts as inaction. Default: 0.01 units."),
    ] = None,
    overwrite: Overwrite = False,
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Write the full report of a saved run. The test paths are not opened again."""

    if out is not None:
        check_writable(out, overwrite)
    enable_compile_cache()
    with on_device(device):
        match kind_of(run):
            case "agent":
                page = tailhedge.agent_report(tailhedge.load_agent(run))
            case "agent-sweep":
                page = tailhedge.agent_sweep_report(tailhedge.load_agent_sweep(run))
            case "backtest":
                page = tailhedge.backtest_report(tailhedge.load_backtest(run))
            case "sweep":
                page = tailhedge.sweep_report(tailhedge.load_sweep(run))
            case _:
                page = tailhedge.hedge_report(tailhedge.load(run), min_trade=min_trade)
    file = page.save(out or run / REPORT)
    _announce(page)
    if json:
        print_json({"file": str(file), "alarms": list(page.alarms)})
    else:
        print(f"Wrote {file}")


def write_report(folder: Path, build: Callable[[], Page]) -> None:
    """Add the report to a run that is already saved, and which no failure here may spoil."""

    note(f"Saved to {folder}")
    try:
        page = build()
        _announce(page)
        note(f"Report: {page.save(folder / REPORT)}")
    except Exception as error:
        note(f"The run is saved, but its report was not written: {type(error).__name__}: {error}")


def _announce(page: Page) -> None:
    for alarm in page.alarms:
        note(alarm)
