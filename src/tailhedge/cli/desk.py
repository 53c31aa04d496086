"""`tailhedge desk`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from tailhedge.cli import desk_views as views
from tailhedge.cli.options import Device, DeviceChoice, Json, Overwrite, Set
from tailhedge.cli.terminal import print_json, progress_bar
from tailhedge.errors import InputError
lazy from tailhedge.compute.cache import enable_compile_cache
lazy from tailhedge.compute.devices import on_device
lazy from tailhedge.desk import rehearsal
lazy from tailhedge.desk.desk import Desk
lazy from tailhedge.desk.legs import BookFile
lazy from tailhedge.desk.spec import load_desk_spec
lazy from tailhedge.spec.overrides import override, parse_overrides

app = typer.Typer(
    help="A daily hedge decision inside hard limits, journalled and replayable.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


def _option(metavar: str, help: str, *names: str) -> Any:
    """Taken as text, so that the desk checks it, and journals what it refuses."""
    return typer.Option(*names, metavar=metavar, help=help)


Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The desk's folder.")]
Time = Annotated[
    str, _option("TIME", "Like 2025-01-21T15:45, in the exchange's zone. A date means its close.")
]
Confirm = Annotated[
    bool, typer.Option("--confirm", help="Accept a number that is refused as a likely slip.")
]
TradeId = Annotated[
    str | None, _option("TEXT", "The trade's own id. A retry with it is booked once.", "--id")
]
_SHOWN = 40
_NO_REASON = "none given"


@app.command("open")
def open_desk(
    folder: Folder,
    spec: Annotated[Path, typer.Option(help="A TOML spec; `tailhedge init desk` writes one.")],
    time: Time,
    book: Annotated[
        Path | None, typer.Option(help="A CSV or xlsx of legs, in place of the spec's.")
    ] = None,
    underlying: Annotated[
        str | None, _option("TICKER", "The desk's. It picks the rows of a book file.")
    ] = None,
    confirm: Confirm = False,
    settings: Set = None,
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Train and validate a policy for the book, and create the journal."""
    overrides: dict[str, Any] = {} if book is None else {"book": {"file": str(book.absolute())}}
    if underlying is not None:
        overrides["underlying"] = underlying
    loaded = load_desk_spec(spec, overrides | parse_overrides(settings))
    desk = _training(
        device, lambda progress: Desk.open(folder, loaded, time, progress, confirm=confirm)
    )
    _show(desk.status(), views.opened, json)


@app.command()
def decide(
    folder: Folder,
    time: Time,
    spot: Annotated[str, _option("X", "The underlying's price.")],
    volatility: Annotated[str, _option("V", "Implied volatility: 0.15 for 15%.")],
    position: Annotated[str, _option("N", "Contracts of the hedge held now; negative is short.")],
    future_price: Annotated[str | None, _option("X", "Default: from the cost of carry.")] = None,
    leg_volatility: Annotated[
        list[str] | None, _option("LEG=V", "A leg's own volatility. May be repeated.")
    ] = None,
    settlement: Annotated[
        list[str] | None, _option("DATE=X", "What an expiry settled on. Default: that day's spot.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Answer, and record nothing.")] = False,
    confirm: Confirm = False,
    json: Json = False,
) -> None:
    """Say what to trade now, given the position actually held."""
    decision = Desk(folder).decide(
        time,
        spot,
        volatility,
        position,
        future_price=future_price,
        leg_volatilities=leg_volatility,
        settlements=settlement,
        dry_run=dry_run,
        confirm=confirm,
    )
    _show(decision.summary(), views.decision, json)


@app.command()
def fill(
    folder: Folder,
    quantity: Annotated[str, _option("N", "Contracts bought; negative is sold.")],
    price: Annotated[str, _option("X", "The price dealt at.")],
    fees: Annotated[str | None, _option("X", "In all. Default: the spec's costs.")] = None,
    id: TradeId = None,
    time: Annotated[
        str | None, _option("TIME", "When it was dealt. Default: since the last decision.")
    ] = None,
    expiry: Annotated[str | None, _option("DATE", "Of the future dealt in, around a roll.")] = None,
    confirm: Confirm = False,
    json: Json = False,
) -> None:
    """Record a trade in the hedge at its actual price."""
    result = Desk(folder).fill(
        quantity, price, fees, id=id, time=time, expiry=expiry, confirm=confirm
    )
    _show(result, views.filled, json)


@app.command()
def add(
    folder: Folder,
    file: Annotated[Path | None, typer.Option(help="A CSV or xlsx of legs. Or give one:")] = None,
    type: Annotated[str | None, _option("call|put", "The kind of option.")] = None,
    strike: Annotated[str | None, _option("X", "The strike.")] = None,
    expiry: Annotated[str | None, _option("DATE", "Like 2025-03-21.")] = None,
    quantity: Annotated[str | None, _option("N", "Negative is sold.")] = None,
    multiplier: Annotated[float | None, _option("X", "Default: the book's.")] = None,
    price: Annotated[str | None, _option("X", "Dealt at. It sets the volatility.")] = None,
    volatility: Annotated[
        str | None, _option("V", "Default: from its price, as held, or the market's.")
    ] = None,
    name: Annotated[str | None, _option("TEXT", "Default: its number in the book.")] = None,
    underlying: Annotated[
        str | None, _option("TICKER", "The leg's, or whose rows to read from the file.")
    ] = None,
    id: TradeId = None,
    time: Annotated[
        str | None, _option("TIME", "When it was dealt. Default: at the last decision.")
    ] = None,
    spot: Annotated[str | None, _option("X", "At that time. Default: the last known.")] = None,
    market_volatility: Annotated[str | None, _option("V", "Likewise.")] = None,
    confirm: Confirm = False,
    settings: Annotated[
        list[str] | None, _option("KEY=VALUE", "How to read the file, as in sheet=Legs.", "--set")
    ] = None,
    json: Json = False,
) -> None:
    """Add trades to the book. Decisions are then plain delta until a refit."""
    keys = {"type": type, "strike": strike, "expiry": expiry, "quantity": quantity}
    keys |= {"price": price, "volatility": volatility, "name": name}
    leg: dict[str, Any] = {key: value for key, value in keys.items() if value is not None}
    if bool(leg) == bool(file) or (settings and leg):
        raise InputError("give either --file, or --type, --strike, --expiry and --quantity")
    desk = Desk(folder)
    shared = {"multiplier": multiplier, "underlying": underlying}
    leg |= {key: value for key, value in shared.items() if value is not None}
    reading = {"file": file, **leg, **parse_overrides(settings)}
    result = desk.add(
        BookFile.from_table(reading).read() if file else [leg],
        id=id,
        time=time,
        spot=spot,
        market_volatility=market_volatility,
        confirm=confirm,
    )
    _show(result, views.added, json)


@app.command()
def roll(
    folder: Folder,
    expiry: Annotated[str, _option("DATE", "Of the new future.")],
    spread: Annotated[
        str | None, _option("X", "Its price less the old one's. Default: the cost of carry.")
    ] = None,
    position: Annotated[
        str | None, _option("N", "Contracts rolled. Default: the last target, or as filled.")
    ] = None,
    confirm: Confirm = False,
    json: Json = False,
) -> None:
    """Move the hedge to a later future."""
    _show(Desk(folder).roll(expiry, spread, position, confirm=confirm), views.rolled, json)


@app.command()
def status(folder: Folder, json: Json = False) -> None:
    """Show the book, the policy's validation, and how near each limit and trigger is."""
    _show(Desk(folder).status(), views.status, json)


@app.command()
def resume(
    folder: Folder,
    reason: Annotated[
        str | None, _option("TEXT", "Why it may go on; this is journalled. A terminal asks for it.")
    ] = None,
    json: Json = False,
) -> None:
    """Lift the stop that a loss limit set."""
    desk = Desk(folder)
    if reason is None and sys.stdin and sys.stdin.isatty() and desk.status()["stopped"]:
        reason = typer.prompt("Why may the desk go on?", prompt_suffix=" ", err=True)
    _show(desk.resume(_NO_REASON if reason is None else reason), views.resumed, json)


@app.command()
def void(
    folder: Folder,
    id: Annotated[str, _option("N", "The last entry that stands; `desk log` lists them.")],
    reason: Annotated[str, _option("TEXT", "What was wrong; this is journalled.")],
    json: Json = False,
) -> None:
    """Take back a mistaken entry. It stays in the journal, marked as void."""
    _show(Desk(folder).void(id, reason), views.voided, json)


@app.command()
def refit(
    folder: Folder,
    reason: Annotated[str | None, _option("TEXT", "Refit though no trigger has fired.")] = None,
    settings: Set = None,
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Train again if a trigger has fired. The old policy stays unless the new is no worse."""
    desk, overrides = Desk(folder), parse_overrides(settings)
    result = _training(device, lambda progress: desk.refit(reason, overrides, progress))
    _show(result, views.refitted, json)


@app.command()
def log(
    folder: Folder,
    csv: Annotated[Path | None, typer.Option(help="Write it to this CSV file.")] = None,
    last: Annotated[
        int | None, typer.Option(min=1, help=f"Entries. Default: all, or {_SHOWN} on the screen.")
    ] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """List the journal."""
    desk = Desk(folder)
    if csv is None:
        _show(desk.log(last or (None if json else _SHOWN)), views.log, json)
        return
    desk.export(csv, last, overwrite)
    _show({"file": str(csv)}, lambda _: print(f"Wrote {csv}"), json)


@app.command()
def replay(folder: Folder, json: Json = False) -> None:
    """Recompute every decision from its logged inputs. Exit 1 on any difference."""
    result = Desk(folder).replay()
    _show(result.summary(), views.replayed, json)
    raise typer.Exit(0 if result.ok else 1)


@app.command()
def rehearse(
    folder: Folder,
    prices: Annotated[str, _option("FILE", "Daily bars, or the sample sp500.")],
    implied_volatility: Annotated[
        str | None, _option("FILE", "Or the sample vix. Default: it stays as it is.")
    ] = None,
    scale: Annotated[float, _option("X", "Turns that file into fractions: 0.01 for points.")] = 1,
    like: Annotated[
        str | None, _option("DATE", "Play the days from this date on today's book and levels.")
    ] = None,
    position: Annotated[str | None, _option("N", "Held at first. Default: the desk's.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Keep the rehearsed desk in this folder.")
    ] = None,
    settings: Annotated[
        list[str] | None, _option("KEY=VALUE", "A key of [history], as in end=2020-04-30.", "--set")
    ] = None,
    json: Json = False,
) -> None:
    """Drive a copy of the desk through a price file, day by day."""
    options = override({"implied_volatility_scale": scale}, parse_overrides(settings))
    keys = {"like": like, "position": position, "out": out, "options": options}
    result = rehearsal.rehearse(Desk(folder), prices, implied_volatility, **keys)  # type: ignore[arg-type]
    _show(result.summary(), views.rehearsed, json)


def _training(device: str, work: Callable[[Any], Any]) -> Any:
    enable_compile_cache()
    with on_device(device), progress_bar() as progress:
        return work(progress)


def _show(result: dict[str, Any], view: Callable[[Any], None], json: bool) -> None:
    (print_json if json else view)(result)
