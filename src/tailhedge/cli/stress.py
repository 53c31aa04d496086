"""`tailhedge stress`."""

from pathlib import Path
from typing import Annotated

import typer

from tailhedge.cli.options import Device, DeviceChoice, Json, RunFolder
from tailhedge.cli.terminal import print_json, print_table
lazy import tailhedge
lazy from tailhedge.compute.cache import enable_compile_cache
lazy from tailhedge.compute.devices import on_device
lazy from tailhedge.report.hedge.stress import stress_finding, stress_table


def stress(
    run: RunFolder,
    against: Annotated[
        list[Path] | None,
        typer.Option(metavar="SPEC", help="A spec whose market to hedge in. May be repeated."),
    ] = None,
    paths: Annotated[int, typer.Option(min=100, max=10**7, help="Paths in each market.")] = 200_000,
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Score a run's frozen strategies in other markets.

    Without --against: the stress scenarios of the report.
    """
    enable_compile_cache()
    with on_device(device):
        saved = tailhedge.load(run)
        found = tailhedge.stress(saved, paths=paths, against=against or ())
    if json:
        print_json(found.summary())
        return
    table = stress_table(saved, found)
    print_table(table.title, table.header, table.cells)
    left_out = (f"Left out, {case}: {why}." for case, why in found.left_out.items())
    print("\n".join([table.note, stress_finding(saved, found).text, *left_out]).strip())
