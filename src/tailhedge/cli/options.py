"""Options that every command spells alike."""

import enum
from pathlib import Path
from typing import Annotated

import typer


class DeviceChoice(enum.StrEnum):
    auto = "auto"
    cpu = "cpu"
    gpu = "gpu"


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a spec key. May be repeated."),
]
Out = Annotated[
    Path | None, typer.Option("--out", help="The run folder. Default: a new one under runs/.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]
Device = Annotated[DeviceChoice, typer.Option("--device", help="Where to compute.")]
