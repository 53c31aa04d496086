"""The files of a saved hedging run."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tailhedge import storage
from tailhedge.errors import SpecError
from tailhedge.hedging.allocation import Allocation, Shares
from tailhedge.hedging.bounds import with_bound
from tailhedge.hedging.marker import Marker
from tailhedge.hedging.policies import Rule, WhalleyWilmott
from tailhedge.hedging.premium import Premium, dealt, opening_exposure
from tailhedge.hedging.scoring import Totals
from tailhedge.hedging.training import Checkpoint, History
from tailhedge.markets import Historical
from tailhedge.spec.files import to_toml
from tailhedge.spec.part import check_same
from tailhedge.studies.fit import Fit, blank_policy
from tailhedge.studies.migrations import upgraded_fit
from tailhedge.studies.old_specs import upgraded
from tailhedge.studies.robust import RobustFit, robust_spec
from tailhedge.studies.spec import Spec

KIND = "hedge"
FORMAT = 2
_SAME_VALUE = 0.02
"""Leaves room for a later release to mark a leg better."""


def write(
    out: Path, fit: Fit, results: Mapping[str, Totals], summary: Mapping[str, Any], overwrite: bool
) -> None:
    with storage.writing(out, KIND, FORMAT, overwrite) as folder:
        (folder / "spec.toml").write_bytes(to_toml(fit.spec).encode())
        storage.write_json(folder / "summary.json", summary)
        storage.write_arrays(folder / "weights.safetensors", fit.arrays())
        storage.write_arrays(folder / "pnl.safetensors", {k: v.pnl for k, v in results.items()})


def read(
    path: str | os.PathLike[str], own: Mapping[str, Any]
) -> tuple[Fit, dict[str, Totals], dict[str, Any]]:
    """`own` holds the user's objects by top-level key, since a saved run never imports code."""
    folder = storage.SavedFolder(path, KIND, FORMAT)
    summary = folder.json("summary.json")
    spec = read_spec(upgraded(folder.toml("spec.toml"), summary["versions"]), own)
    pnl = folder.arrays("pnl.safetensors")
    fit = restore(spec, summary, folder.arrays("weights.safetensors"))
    check_value(own, fit, summary["strategies"]["none"]["std"])
    return fit, totals(pnl, summary), summary


def read_spec(table: Mapping[str, Any], own: Mapping[str, Any]) -> Spec:
    """The resolved spec that was saved as `table`."""
    spec = Spec.from_table({**table, **own})
    if isinstance(spec.market, Historical) and "fair" not in table["market"]:
        # Saved before that key existed, and so trained with options at the volatility series.
        table = {**table, "market": table["market"] | {"fair": False}}
        spec = spec.replace(market=spec.market.replace(fair=False))
    spec = spec.replace(policy=spec.policy.resolved(spec)).with_market_resolved()
    if own.keys() & {"training", "evaluation"}:
        spec = spec.resolved()
    if "max_correction" in table["policy"]:
        spec = spec.replace(policy=with_bound(spec.policy))
    for key in own:
        check_same(key, getattr(spec, key), table.get(key))
    if spec.market.reverts and "reverting_marks" not in table["market"]:
        # Saved before that key existed, and so trained on the marks that it turns off.
        spec = spec.replace(market=spec.market.replace(reverting_marks=False))
    return spec


def check_value(own: Mapping[str, Any], fit: Fit, spread: float) -> None:
    """Code is not saved, but another payoff or market shows in what the book is worth."""
    if not (handed := [key for key in ("book", "market") if key in own]):
        return
    saved, mark = fit.premium.mark, -opening_exposure(fit.spec, fit.marker, "value")[0].item()
    if not math.isclose(mark, saved, rel_tol=_SAME_VALUE, abs_tol=_SAME_VALUE * spread):
        raise SpecError(
            handed[0],
            f"with this the book is marked at {mark:.4g}, and the run was saved with {saved:.4g}; "
            "hand over what the run used",
        )


def restore(spec: Spec, summary: Mapping[str, Any], weights: Mapping[str, Any]) -> Fit:
    """From what `Fit.summary` gave, with its `seconds`, and `Fit.arrays`."""
    if kept := storage.arrays_under("_market", weights):
        spec = spec.replace(market=spec.market.restored(kept, spec.schedule))
    summary = upgraded_fit(spec, summary)
    delta, own = (
        shares and Allocation.of(spec, Shares.from_table(shares))
        for shares in map(summary["allocation"].get, ("delta", "rule"))
    )
    marker = Marker.of(spec).allocated(delta)
    marker, premium = dealt(spec, marker, Premium(**summary["valuation"]))
    rule = Rule.from_table(summary["rule"]).replace(allocation=own)
    skeleton = with_bound(blank_policy(spec, marker.blank(8), rule), summary["max_correction"])
    robust = None
    if summary["robust"]:
        keys, blank = (
            dict(summary["robust"]),
            blank_policy(robust_spec(spec), marker.blank(8), rule),
        )
        trained = storage.restore_arrays(blank, storage.arrays_under("_robust", weights))
        robust = RobustFit(trained, keys.pop("kept"), spec.robust.replace(**keys))
    weights = {
        name: x for name, x in weights.items() if not name.startswith(("_market.", "_robust."))
    }
    training = summary["training"]
    checkpoints = tuple(Checkpoint(**point) for point in training["checkpoints"])
    return Fit(
        spec=spec,
        marker=marker,
        premium=premium,
        whalley_wilmott=WhalleyWilmott.from_table(summary["whalley_wilmott"]),
        rule=rule,
        policy=storage.restore_arrays(skeleton, weights),
        history=History(**training | {"checkpoints": checkpoints}),
        seconds=summary["seconds"],
        robust=robust,
    )


def totals(pnl: Mapping[str, Any], summary: Mapping[str, Any]) -> dict[str, Totals]:
    return {
        name: Totals(pnl[name], score["costs"], score["trades"])
        for name, score in summary["strategies"].items()
    }
