"""`tailhedge backtest`."""

from pathlib import Path
from typing import Annotated

import typer

from tailhedge.cli.options import Cluster, Device, DeviceChoice, Json, Out, Overwrite, Seeds, Set
from tailhedge.cli.report import write_report
from tailhedge.cli.terminal import note, print_json, print_table, progress_bar
lazy import tailhedge
lazy from tailhedge.backtesting.result import Backtest
lazy from tailhedge.compute.cache import enable_compile_cache
lazy from tailhedge.report.backtest.verdict import episode_scores, verdict_section
lazy from tailhedge.report.hedge.seeds import seeds_section
lazy from tailhedge.spec.overrides import parse_overrides
lazy from tailhedge.storage import claim_folder


def backtest(
    spec: Annotated[
        Path,
        typer.Argument(help="A TOML spec with [history]. `tailhedge init backtest` writes one."),
    ],
    settings: Set = None,
    seeds: Seeds = 1,
    out: Out = None,
    cluster: Cluster = None,
    overwrite: Overwrite = False,
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Fit on the past, then hedge on the real prices that came after."""

    problem = tailhedge.load_backtest_spec(spec, parse_overrides(settings))
    folder = claim_folder(out, overwrite)
    enable_compile_cache()
    with progress_bar() as progress:
        result = tailhedge.backtest(
            problem, seeds=seeds, device=device, cluster=cluster, progress=progress
        )
    result.save(folder, overwrite)
    if json:
        print_json(result.summary())
    else:
        _print_results(result)
    for line in result.line.notes:
        note(line)
    write_report(folder, lambda: tailhedge.backtest_report(result))


def _print_results(result: Backtest) -> None:

    table = episode_scores(result, brief=True)
    print_table(table.title, table.header, table.cells)
    print(verdict_section(result).text)
    if result.seeds:
        print(seeds_section(result, result.seeds).text)
