"""`tailhedge batch`."""

import functools
from pathlib import Path
from typing import Annotated

import typer

from tailhedge.cli.options import Cluster, Device, DeviceChoice, Json, Overwrite, Resume, Set
from tailhedge.cli.report import write_report
from tailhedge.cli.terminal import print_json, print_table, progress_bar
from tailhedge.errors import InputError
from tailhedge.figures import rounded
lazy import tailhedge
lazy from tailhedge.checkpoints import unfinished
lazy from tailhedge.compute.cache import enable_compile_cache
lazy from tailhedge.spec.files import to_toml
lazy from tailhedge.spec.overrides import parse_overrides
lazy from tailhedge.storage import claim_folder
lazy from tailhedge.studies.run import Run


def batch(
    specs: Annotated[list[Path], typer.Argument(help="TOML specs, each with its own name.")],
    out: Annotated[Path, typer.Option(help="The folder that gets a run folder for each spec.")],
    settings: Set = None,
    cluster: Cluster = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Run several specs side by side. Each report holds the verdict alone."""

    problems = {}
    for path in specs:
        if path.stem in problems:
            raise InputError(f"two specs are named {path.stem}, and would share a run folder")
        try:
            problems[path.stem] = tailhedge.load_spec(path, parse_overrides(settings)).resolved()
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        claim_folder(out / path.stem, overwrite)
    enable_compile_cache()
    job = "".join(map(to_toml, problems.values()))
    with unfinished(out, job, resume, overwrite) as checkpoints:
        with progress_bar() as progress:
            found = tailhedge.batch(
                [*problems.values()],
                device=device,
                cluster=cluster,
                checkpoints=checkpoints,
                progress=progress,
            )
        runs = dict(zip(problems, found, strict=True))
        for name, run in runs.items():
            folder = run.save(out / name, overwrite)
            write_report(folder, functools.partial(tailhedge.hedge_report, run, False))
    if json:
        print_json({"runs": {name: run.summary() for name, run in runs.items()}})
        return
    robust = any("robust" in run.scores for run in runs.values())
    shown = ["none", "delta", "rule", "learned", *["robust"] * robust]
    rows = [
        [name, run.spec.risk.label, *(_risk(run, key) for key in shown)]
        for name, run in runs.items()
    ]
    print_table("Risk on test paths", ["spec", "measure", *shown], rows)


def _risk(run: Run, strategy: str) -> str:
    return rounded(run.scores[strategy].risk, 4) if strategy in run.scores else ""
