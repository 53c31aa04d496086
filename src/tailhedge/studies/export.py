"""Per-path P&L as a data frame, CSV or Parquet."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet

from tailhedge.errors import InputError
from tailhedge.files import check_writable, replacing
from tailhedge.studies.run import Run

if TYPE_CHECKING:
    from tailhedge.backtesting.result import Backtest

WRITERS = {".csv": pyarrow.csv.write_csv, ".parquet": pyarrow.parquet.write_table}


def pnl_frame(run: Run | Backtest) -> pd.DataFrame:
    """One row for each test path or episode, and one column for each strategy."""
    columns = _columns(run)
    return pd.DataFrame(columns).set_index(next(iter(columns)))


def export_pnl(run: Run | Backtest, file: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write `pnl_frame` in the format that the file's name ends with."""
    path = Path(file)
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path} should end in {' or '.join(WRITERS)}")
    check_writable(path, overwrite)
    with replacing(path) as stream:
        WRITERS[path.suffix.lower()](pyarrow.table(_columns(run)), stream)


def _columns(run: Run | Backtest) -> dict[str, np.ndarray]:
    pnl = {name: result.pnl for name, result in run.results.items()}
    return ({"path": np.arange(len(pnl["learned"]))} if isinstance(run, Run) else run.dates) | pnl
