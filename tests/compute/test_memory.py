import subprocess
import sys

import pytest

import tailhedge as th
from tailhedge.compute import memory

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

VERSION_2 = {"memory.max": "{}", "memory.current": "30000", "memory.stat": "inactive_file 10000"}
VERSION_1 = {
    "memory.limit_in_bytes": "{}",
    "memory.usage_in_bytes": "30000",
    "memory.stat": "inactive_file 1\ntotal_inactive_file 10000",
}


@linux
@pytest.mark.parametrize(
    ("membership", "files", "limits"),
    [
        ("0::/", VERSION_2, {".": 100_000}),
        ("0::/jobs/mine", VERSION_2, {"jobs": 100_000, "jobs/mine": "max"}),
        ("5:cpu,cpuacct:/\n4:memory:/docker/outside", VERSION_1, {"memory": 100_000}),
    ],
)
def test_the_limit_of_a_container_counts(tmp_path, monkeypatch, membership, files, limits):
    (tmp_path / "cgroup").write_text(membership)
    for folder, limit in limits.items():
        (tmp_path / folder).mkdir(exist_ok=True)
        for name, text in files.items():
            (tmp_path / folder / name).write_text(text.format(limit) + "\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    memory.require_memory({"paths": 80_000})
    with pytest.raises(th.InputError, match=r"^paths: .* limit of this container"):
        memory.require_memory({"paths": 80_000, "steps": 1})


@linux
@pytest.mark.parametrize("flag", ["-v", "-d"])
def test_a_run_too_large_for_ulimit_is_refused(command, flag):
    command("init", "reference")
    run = f"'{sys.executable}' -m tailhedge run reference.toml --set evaluation.paths=200000000"
    done = subprocess.run(
        ["/bin/sh", "-c", f"ulimit {flag} 4000000; {run}"], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert done.stderr.startswith("Error: evaluation.paths: this size needs about")


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("RESOURCE_EXHAUSTED: 9 bytes")])
def test_memory_that_runs_out_later_gives_a_message(command, monkeypatch, error):
    def fail():
        raise error

    monkeypatch.setattr("tailhedge.cli.app", fail)
    code, _, errors = command("run")
    assert (code, errors.startswith("Error: out of memory")) == (2, True)
