"""`tailhedge run` and `tailhedge positions`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tailhedge.cli.init import EXAMPLES
from tailhedge.cli.options import Device, DeviceChoice, Json, Out, Overwrite, Resume, Seeds, Set
from tailhedge.cli.report import load_hedge, write_report
from tailhedge.cli.terminal import note, print_json, print_table, progress_bar
from tailhedge.errors import InputError
from tailhedge.files import check_writable, replacing

if TYPE_CHECKING:
    from tailhedge.studies.run import Run


def run(
    spec: Annotated[
        Path | None, typer.Argument(help="A TOML spec. Default: the reference problem.")
    ] = None,
    settings: Set = None,
    seeds: Seeds = 1,
    out: Out = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Learn a hedge, then score it and the baselines on unseen paths."""
    import tailhedge
    from tailhedge.checkpoints import unfinished
    from tailhedge.compute.cache import enable_compile_cache
    from tailhedge.compute.devices import on_device
    from tailhedge.report.hedge.verdict import FALLBACK
    from tailhedge.spec.files import parse_overrides, to_toml
    from tailhedge.storage import claim_folder

    problem = tailhedge.load_spec(spec or EXAMPLES["reference"], parse_overrides(settings))
    folder = claim_folder(out, overwrite, resume)
    enable_compile_cache()
    with unfinished(folder, to_toml(problem), resume, overwrite) as checkpoints:
        with progress_bar() as progress:
            result = tailhedge.run(
                problem, device=device, checkpoints=checkpoints, progress=progress
            )
            if seeds > 1:
                result = tailhedge.repeat(result, seeds, progress=progress)
        result.save(folder, overwrite)
    if json:
        print_json(result.summary())
    else:
        _print_results(result)
    if result.fit.history.kept == "fallback":
        note(FALLBACK)
    full = problem.training.effort != "quick"
    with on_device(device):
        write_report(folder, lambda: tailhedge.hedge_report(result, full))


def positions(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    paths: Annotated[Path, typer.Argument(help="An .npz with spot of shape (paths, steps + 1).")],
    out: Annotated[Path, typer.Option(help="The .npy file to write.")],
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Apply a saved policy to your own paths."""
    import numpy as np

    from tailhedge.compute.cache import enable_compile_cache
    from tailhedge.compute.devices import on_device
    from tailhedge.markets.paths import read_paths

    # Positions can be made again, so an earlier .npy is replaced; nothing else is.
    check_writable(out, overwrite=True)
    if out.exists() and (out.suffix != ".npy" or (paths.exists() and out.samefile(paths))):
        raise InputError(f"{out} exists and is not an earlier output; choose another --out")
    enable_compile_cache()
    with on_device(device):
        saved, series = load_hedge(run), read_paths(paths)
        try:
            held = saved.positions(series)
        except InputError as error:
            raise InputError(f"{paths}: {error}") from None
    with replacing(out) as file:
        np.save(file, held)
    if json:
        print_json({"file": str(out), "shape": held.shape})
    else:
        print(f"Wrote positions of shape {held.shape} to {out}")


def _print_results(result: "Run") -> None:
    from tailhedge.report.hedge.seeds import seeds_section
    from tailhedge.report.hedge.verdict import price_line, scores_table

    table = scores_table(result, brief=True)
    print_table(table.title, table.header, table.cells)
    print(price_line(result))
    if result.seeds:
        print(seeds_section(result, result.seeds).text)
    print(
        "Compiled in {compile:.1f} s and trained in {train:.1f} s".format(**result.seconds),
        f"on the {result.device.upper()}.",
    )
