"""Options that every command spells alike."""

import enum
from pathlib import Path
from typing import Annotated

import typer


class DeviceChoice(enum.StrEnum):
    auto = "auto"
    cpu = "cpu"
    gpu = "gpu"


RunFolder = Annotated[Path, typer.Argument(help="A run folder.")]
SpecOrReference = Annotated[
    Path | None, typer.Argument(help="A TOML spec. Default: the reference problem.")
]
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
Seeds = Annotated[
    int, typer.Option("--seeds", min=1, max=1000, help="Train this many seeds; report the spread.")
]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with the interrupted job in --out.")]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="A Dask scheduler to work on.")
]
