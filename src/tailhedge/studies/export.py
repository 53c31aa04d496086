"""Per-path P&L as a data frame, CSV or Parquet."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet

from tailhedge.errors import InputError
from tailhedge.files import check_writable, replacing
from tailhedge.studies.run import Run

WRITERS = {".csv": pyarrow.csv.write_csv, ".parquet": pyarrow.parquet.write_table}


def pnl_frame(run: Run) -> pd.DataFrame:
    """One row for each test path and one column for each strategy."""
    return pd.DataFrame(_columns(run)).set_index("path")


def export_pnl(run: Run, file: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write `pnl_frame` in the format that the file's name ends with."""
    path = Path(file)
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path} should end in {' or '.join(WRITERS)}")
    check_writable(path, overwrite)
    with replacing(path) as stream:
        WRITERS[path.suffix.lower()](pyarrow.table(_columns(run)), stream)


def _columns(run: Run) -> dict[str, np.ndarray]:
    pnl = {name: result.pnl for name, result in run.results.items()}
    return {"path": np.arange(len(pnl["learned"]))} | pnl
