"""`tailhedge agent`: audit, train, trace, sweep and act."""

import contextlib
import dataclasses
import importlib.util
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Annotated, Any

import typer

from tailhedge.cli.options import (
    Cluster,
    Device,
    DeviceChoice,
    Json,
    Out,
    Overwrite,
    Resume,
    RunFolder,
    Seeds,
    Set,
)
from tailhedge.cli.report import write_report
from tailhedge.cli.terminal import note, print_json, print_section, progress_bar
from tailhedge.errors import InputError
lazy import tailhedge
lazy from tailhedge.agent.alerts import Alert
lazy from tailhedge.agent.audit import DeadTermError
lazy from tailhedge.agent.env_audit import EnvAudit
lazy from tailhedge.agent.spec import AgentSpec
lazy from tailhedge.checkpoints import unfinished
lazy from tailhedge.compute.cache import enable_compile_cache
lazy from tailhedge.gym.auditing import audit_env, make_env
lazy from tailhedge.report.agent.audit import audit_section
lazy from tailhedge.report.agent.environment import env_section
lazy from tailhedge.report.agent.findings import sentence
lazy from tailhedge.report.agent.sweep import sweep_section
lazy from tailhedge.report.agent.trace import trace_section
lazy from tailhedge.report.agent.verdict import verdict_section
lazy from tailhedge.report.page import Section
lazy from tailhedge.spec.files import to_toml, with_absolute_paths
lazy from tailhedge.spec.overrides import parse_overrides, parse_values
lazy from tailhedge.storage import claim_folder

app = typer.Typer(
    help="Train a BUY/SELL/HOLD agent on price bars, with an audited reward.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

SpecFile = Annotated[Path, typer.Argument(help="A TOML spec; `tailhedge init agent` writes one.")]
Force = Annotated[bool, typer.Option("--force", help="Train even if a reward term is dead.")]


@app.command()
def audit(
    spec: Annotated[Path | None, typer.Argument(help="A TOML spec, unless --env is given.")] = None,
    settings: Set = None,
    env: Annotated[
        str | None,
        typer.Option(metavar="[MODULE:]ID", help='A Gymnasium environment with info["terms"].'),
    ] = None,
    steps: Annotated[int, typer.Option(help="With --env: the random steps to take.")] = 10_000,
    seed: Annotated[int, typer.Option(min=0, help="With --env: the seed of the steps.")] = 0,
    objective: Annotated[
        str | None, typer.Option(help="With --env: the term that the others only shape.")
    ] = None,
    json: Json = False,
) -> None:
    """Check a reward and its inputs, without training. Exit 1 if a term is dead.

    A stale column exits 1 too, and so do an environment's terms if they miss its reward. With
    --env, --set gives the environment's keyword arguments.
    """

    if env and not spec:
        found = _audit_env(env, parse_overrides(settings), steps, seed, objective)
        summary, section, alerts, failed = (
            found.summary(),
            env_section(found),
            found.alerts,
            found.failed,
        )
    elif spec and not env:
        result = tailhedge.audit_agent(_load(spec, settings))
        summary, section, alerts = result.summary(), audit_section(result), result.alerts
        failed = bool(result.dead or result.stale)
    else:
        raise InputError("give either a spec or --env ID; `tailhedge init agent` writes a spec")
    _show(summary, section, json)
    if json:
        _announce(*alerts)
    raise typer.Exit(int(failed))


def _audit_env(
    name: str, arguments: dict[str, Any], steps: int, seed: int, objective: str | None
) -> EnvAudit:
    if not importlib.util.find_spec("gymnasium"):
        raise InputError("--env needs the `gym` extra: pip install gymnasium")
    # As under `python -m`, the module that registers the environment may be in this folder.
    sys.path.append(str(Path.cwd()))
    # What an environment prints must not get into the JSON.
    with (
        contextlib.redirect_stdout(sys.stderr),
        contextlib.closing(make_env(name, arguments)) as made,
    ):
        return audit_env(made, steps=steps, seed=seed, objective=objective)


@app.command()
def train(
    spec: SpecFile,
    settings: Set = None,
    force: Force = False,
    seeds: Seeds = 1,
    out: Out = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    tensorboard: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write the metrics for TensorBoard.")
    ] = None,
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Audit the reward, train, and score once on the later test span."""

    loaded, folder = _load(spec, settings, seeds), claim_folder(out, overwrite, resume)
    with unfinished(folder, to_toml(loaded), resume, overwrite) as checkpoints:
        with _refusals(json), progress_bar() as progress:
            result = tailhedge.train_agent(
                loaded,
                force=force,
                device=device,
                checkpoints=checkpoints,
                progress=progress,
                alert=_announce,
                trials=folder.parent,
                tensorboard=tensorboard,
            )
        result.save(folder, overwrite)
    _show(result.summary(), verdict_section(result), json)
    note(f"Trained {result.steps:,} steps at {result.steps_per_second:,.0f} a second.")
    # The alarms have been given already.
    write_report(folder, lambda: dataclasses.replace(tailhedge.agent_report(result), alarms=()))


@app.command()
def trace(
    spec: SpecFile,
    term: Annotated[
        str | None, typer.Option(help="A reward term. Default: hold_penalty, if it is on.")
    ] = None,
    settings: Set = None,
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Follow one reward term to the greedy action. Exit 1 if its signal is lost on the way."""

    result = tailhedge.trace_agent(_load(spec, settings), term, device=device)
    _show(result.summary(), trace_section(result), json)
    raise typer.Exit(1 if result.lost_at else 0)


@app.command()
def sweep(
    spec: SpecFile,
    over: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=V1,V2,...", help="A key and its values. Repeat it for a grid."),
    ] = None,
    settings: Set = None,
    force: Force = False,
    seeds: Seeds = 1,
    out: Out = None,
    cluster: Cluster = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Train matched trials, and score them on the validation span.

    Without --over: 0.5, 1, 2 and 4 times the suggested weight of the HOLD penalty.
    """

    grid = dict(map(parse_values, over or []))
    if len(grid) < len(over or []):
        raise InputError("--over names a key twice; give all of its values in one list")
    if files := grid.get("history.prices"):
        grid["history.prices"] = with_absolute_paths([Path(str(x)) for x in files], spec.parent)
    loaded, folder = _load(spec, settings, seeds), claim_folder(out, overwrite, resume)
    with unfinished(folder, f"{to_toml(loaded)}{grid}", resume, overwrite) as checkpoints:
        with _refusals(json), progress_bar() as progress:
            result = tailhedge.sweep_agent(
                loaded,
                grid,
                force=force,
                device=device,
                cluster=cluster,
                trials=folder.parent,
                checkpoints=checkpoints,
                progress=progress,
            )
        result.save(folder, overwrite)
    _show(result.summary(), sweep_section(result), json)
    write_report(folder, lambda: tailhedge.agent_sweep_report(result))


@app.command()
def act(
    run: RunFolder,
    prices: Annotated[Path, typer.Argument(help="A price file that ends with the latest bar.")],
    position: Annotated[float, typer.Option(help="The position that you hold now.")],
    recent: Annotated[
        str | None,
        typer.Option(help="Past actions, oldest first, as hold,buy,... For the diversity term."),
    ] = None,
    fold: Annotated[int | None, typer.Option(help="Whose agent. Default: the last fold's.")] = None,
    json: Json = False,
) -> None:
    """Give a saved agent's next action for the latest bars."""

    enable_compile_cache()
    saved = tailhedge.load_agent(run)
    trader = saved.trader if fold is None else saved.fold(fold).trader
    decision = trader.act(prices, position, recent)
    if json:
        print_json(dataclasses.asdict(decision))
        return
    wait = f", to be traded {decision.lag} bar(s) later" if decision.lag and decision.trade else ""
    print(
        f"{decision.action.upper()} after the bar of {decision.time}: "
        f"from {decision.position:g} to {decision.target:g}{wait}."
    )


def _load(spec: Path, settings: list[str] | None, seeds: int = 1) -> AgentSpec:

    repeats = {"evaluation.seeds": seeds} if seeds > 1 else {}
    loaded = tailhedge.load_agent_spec(spec, parse_overrides(settings) | repeats)
    enable_compile_cache()
    return loaded


def _show(summary: dict[str, Any], section: Section, json: bool) -> None:
    if json:
        print_json(summary)
    else:
        print_section(section)


def _announce(*alerts: Alert) -> None:

    for alert in alerts:
        note(sentence(alert))


@contextlib.contextmanager
def _refusals(json: bool) -> Generator[None]:
    """Under --json, a refusal prints the audit that caused it."""

    try:
        yield
    except DeadTermError as error:
        if json:
            print_json({"refused": True} | error.audit.summary())
        raise
