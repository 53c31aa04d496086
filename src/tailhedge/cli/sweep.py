"""`tailhedge sweep`."""

from typing import Annotated

import typer

from tailhedge.cli.init import EXAMPLES
from tailhedge.cli.options import (
    Cluster,
    Device,
    DeviceChoice,
    Json,
    Out,
    Overwrite,
    Resume,
    Set,
    SpecOrReference,
)
from tailhedge.cli.report import write_report
from tailhedge.cli.terminal import print_json, print_section, progress_bar
from tailhedge.errors import InputError
lazy import tailhedge
lazy from tailhedge.checkpoints import unfinished
lazy from tailhedge.compute.cache import enable_compile_cache
lazy from tailhedge.spec.files import to_toml
lazy from tailhedge.spec.overrides import parse_overrides, parse_values
lazy from tailhedge.storage import claim_folder
lazy from tailhedge.studies.sweep import COSTS, KEY


def sweep(
    spec: SpecOrReference = None,
    over: Annotated[
        list[str] | None, typer.Option(metavar="KEY=V1,V2,...", help="The spec key and its values.")
    ] = None,
    settings: Set = None,
    out: Out = None,
    cluster: Cluster = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Learn one hedge for each value of a key, and score them on validation paths.

    Without --over: proportional costs of 0, 1, 5, 10 and 50 basis points.
    """

    if over and len(over) > 1:
        raise InputError("a sweep varies one key; give --over once, and fix other keys with --set")
    key, values = parse_values(over[0]) if over else (KEY, COSTS)
    problem = tailhedge.load_spec(spec or EXAMPLES["reference"], parse_overrides(settings))
    folder = claim_folder(out, overwrite, resume)
    enable_compile_cache()
    with unfinished(folder, f"{to_toml(problem)}{key}={values}", resume, overwrite) as checkpoints:
        with progress_bar() as progress:
            result = tailhedge.sweep(
                problem,
                key,
                values,
                relative_to=spec.parent if spec else None,
                device=device,
                cluster=cluster,
                checkpoints=checkpoints,
                progress=progress,
            )
        result.save(folder, overwrite)
    if json:
        print_json(result.summary())
    else:
        print_section(tailhedge.sweep_report(result)["Sweep"])
    write_report(folder, lambda: tailhedge.sweep_report(result))
