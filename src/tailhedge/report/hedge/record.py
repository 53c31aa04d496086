"""What was run."""

from collections.abc import Mapping

from tailhedge.report.page import Code, Section, Text
from tailhedge.report.table import Column, Table
from tailhedge.spec.files import to_toml
from tailhedge.studies.spec import Spec


def record_section(
    spec: Spec, sealing: str, device: str, seconds: Mapping[str, float], versions: Mapping[str, str]
) -> Section:
    """`sealing` says what became of the test paths."""
    rows = [
        ("seed", spec.seed),
        ("device", device.upper()),
        ("seconds", ", ".join(f"{stage} {taken:.1f}" for stage, taken in seconds.items())),
        ("versions", ", ".join(f"{name} {version}" for name, version in versions.items())),
    ]
    table = Table("The run", [Column("item"), Column("value")], rows)
    return Section("What was run", [Text(sealing), table, Code(to_toml(spec))])
