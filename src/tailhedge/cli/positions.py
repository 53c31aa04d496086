"""`tailhedge positions` and `tailhedge export`: a saved hedge's figures, path by path."""

from pathlib import Path
from typing import Annotated

import typer
lazy import numpy as np
lazy from numpy.lib.format import open_memmap

from tailhedge.cli.options import Device, DeviceChoice, Json, Overwrite, RunFolder
from tailhedge.cli.terminal import print_json
from tailhedge.errors import InputError
from tailhedge.files import check_writable, replacing
lazy import tailhedge
lazy from tailhedge.backtesting.result import Backtest
lazy from tailhedge.compute.cache import enable_compile_cache
lazy from tailhedge.compute.devices import on_device
lazy from tailhedge.hedging.scoring import check_strategy
lazy from tailhedge.markets.paths import read_paths
lazy from tailhedge.storage import kind_of
lazy from tailhedge.studies.run import Run


def positions(
    run: RunFolder,
    paths: Annotated[Path, typer.Argument(help="An .npz with spot of shape (paths, steps + 1).")],
    out: Annotated[Path, typer.Option(help="The .npy file to write.")],
    strategy: Annotated[str, typer.Option(help="Any strategy of the run.")] = "learned",
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Apply a saved policy to your own paths."""

    # Positions can be made again, so earlier ones are replaced; nothing else is.
    check_writable(out, overwrite=True)
    if out.exists() and (not _like_positions(out) or (paths.exists() and out.samefile(paths))):
        raise InputError(f"{out} exists and is not an earlier output; choose another --out")
    enable_compile_cache()
    with on_device(device):
        saved, series = _load(run), read_paths(paths)
        check_strategy(strategy, saved.results)
        try:
            held = saved.positions(series, strategy)
        except InputError as error:
            raise InputError(f"{paths}: {error}") from None
    with replacing(out) as file:
        np.save(file, held)
    if json:
        print_json({"file": str(out), "shape": held.shape})
    else:
        print(f"Wrote positions of shape {held.shape} to {out}")


def export(
    run: RunFolder,
    out: Annotated[Path, typer.Option(help="The .csv or .parquet file to write.")],
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write each strategy's P&L on each test path, or in each episode of a backtest."""

    saved = _load(run)
    paths = len(saved.results["learned"].pnl)
    tailhedge.export_pnl(saved, out, overwrite)
    if json:
        print_json({"file": str(out), "paths": paths})
    else:
        print(f"Wrote the P&L of {paths:,} test paths to {out}")


def _like_positions(file: Path) -> bool:
    """Whether it is an .npy file that is empty, or has their three axes."""

    try:
        return file.suffix == ".npy" and (
            not file.stat().st_size or open_memmap(file, "r").ndim == 3
        )
    except ValueError:
        return False


def _load(folder: Path) -> Run | Backtest:

    return (tailhedge.load_backtest if kind_of(folder) == "backtest" else tailhedge.load)(folder)
