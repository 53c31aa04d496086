"""A calibrated market with the evidence for it."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from tailhedge import storage
from tailhedge.calibration.facts import Facts
from tailhedge.markets import Market

KIND, FORMAT = "calibration", 2


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    market: Market
    source: str
    data: dict[str, Any]
    """What was fitted to."""
    notes: tuple[str, ...]
    at_bound: tuple[str, ...] = ()
    """These keys of the market ended on a limit of the search, so the fit is not a good one."""
    facts: Facts | None = None
    """Of a fit to prices."""
    smiles: pd.DataFrame | None = None
    """Of a fit to a chain: each quote's `bid`, `market`, `ask` and `model` volatility."""

    def to_toml(self) -> str:
        """The `[market]` table, to put in a spec."""
        return tomli_w.dumps({"market": self.market.to_table()})

    def expiries(self) -> pd.DataFrame:
        """Of a fit to a chain: each expiry's errors, and volatilities nearest the money."""
        assert self.smiles is not None
        quotes = self.smiles.assign(away=lambda x: (x["strike"] / x["forward"] - 1).abs())
        groups = quotes.eval("square = (model - market) ** 2").sort_values("away").groupby("expiry")
        firsts = {key: (key, "first") for key in ("years", "forward", "market", "model")}
        table = groups.agg(quotes=("strike", "size"), **firsts, rmse=("square", "mean"))
        return table.assign(rmse=table["rmse"] ** 0.5).set_axis(table.index.strftime("%Y-%m-%d"))

    def summary(self) -> dict[str, Any]:
        """What `tailhedge calibrate --json` prints."""
        if self.facts is not None:
            fit: dict[str, Any] = {k: fact._asdict() for k, fact in self.facts.figures.items()}
        else:
            errors = self.smiles.eval("model - market")  # type: ignore[union-attr]
            fit = {
                "rmse": float((errors**2).mean() ** 0.5),
                "largest_error": float(errors.abs().max()),
                "expiries": self.expiries().reset_index().to_dict("records"),
            }
        table = json.loads(json.dumps(self.market.to_table(), default=str))  # dates as text
        return {
            "market": table,
            "source": self.source,
            **self.data,
            "fit": fit,
            "at_bound": self.at_bound,
            "notes": self.notes,
        }

    def save(self, out: str | os.PathLike[str], overwrite: bool = False) -> Path:
        with storage.writing(out, KIND, FORMAT, overwrite) as folder:
            (folder / "market.toml").write_bytes(self.to_toml().encode())
            storage.write_json(folder / "summary.json", self.summary())
        return Path(out)

    def __repr__(self) -> str:
        return f"<Calibration: {self.market.tag} on {self.source}>"
