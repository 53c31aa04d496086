"""`tailhedge init`."""

from pathlib import Path
from typing import Annotated

import typer

from tailhedge.cli.options import Json, Overwrite
from tailhedge.cli.terminal import print_json
from tailhedge.errors import InputError
from tailhedge.files import check_writable, replacing

EXAMPLES = {path.stem: path for path in sorted(Path(__file__).parents[1].glob("examples/*.toml"))}


def init(
    name: Annotated[str, typer.Argument(help=f"One of: {', '.join(EXAMPLES)}.")] = "reference",
    out: Annotated[Path | None, typer.Option(help="The file. Default: NAME.toml.")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a commented example spec."""
    name = name.lower().removesuffix(".toml").replace("_", "-")
    if name not in EXAMPLES:
        raise InputError(
            f"there is no example '{name}'; choose from {', '.join(EXAMPLES)}, "
            "and name the file with --out"
        )
    out = out or Path(f"{name}.toml")
    check_writable(out, overwrite)
    with replacing(out) as file:
        file.write(EXAMPLES[name].read_bytes())
    if json:
        print_json({"file": str(out)})
    else:
        print(f"Wrote {out}")
