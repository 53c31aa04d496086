"""`tailhedge price`."""

from pathlib import Path
from typing import Annotated

import typer

from tailhedge.cli.options import Device, DeviceChoice, Json, Set
from tailhedge.cli.terminal import print_json, print_table, progress_bar
from tailhedge.figures import money_format
lazy import tailhedge
lazy from tailhedge.compute.cache import enable_compile_cache
lazy from tailhedge.spec.overrides import parse_overrides

METHODS = {
    "formula": "by formula",
    "simulation": "by risk-neutral simulation",
    "marks": "the opening mark, as this market has no pricing law",
}


def price(
    spec: Annotated[Path, typer.Argument(help="A TOML spec.")],
    settings: Set = None,
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Give a book's fair value and the seller's and buyer's indifference prices."""

    problem = tailhedge.load_spec(spec, parse_overrides(settings))
    enable_compile_cache()
    with progress_bar() as progress:
        prices = tailhedge.price(problem, device=device, progress=progress)
    if json:
        print_json(prices.summary())
        return
    money, implied = money_format(prices.seller.value / 100), prices.implied_volatility or {}
    rows = [
        [name, *map(money, getattr(prices, name)), f"{v:.2%}" if (v := implied.get(name)) else ""]
        for name in ("buyer", "fair", "seller")
    ]
    header = ["", "price", "standard error", "implied volatility" if implied else ""]
    print_table(f"Prices under {problem.risk.label}", header, rows)
    print(f"The fair value is {METHODS[prices.method]}.")
    for name, values in prices.greeks.items():
        each = values if isinstance(values, list) else [values]
        print(f"Book {name}: {', '.join(f'{value:,.6g}' for value in each)}")
