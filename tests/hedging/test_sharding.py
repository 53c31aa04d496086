import os
import subprocess
import sys

import numpy as np
import pytest

import tailhedge as th
from tailhedge.spec.files import to_toml
from tailhedge.storage import named_arrays

SCRIPT = """
import sys, tailhedge as th
from tailhedge.compute.devices import device_mesh
assert device_mesh(1024).size == 4
th.run(th.load_spec(sys.argv[1])).save(sys.argv[2])
"""


def test_four_devices_take_the_steps_that_one_does(tiny_spec, tmp_path):
    spec = tiny_spec.replace(training={"effort": "quick", "iterations": 16})
    (tmp_path / "spec.toml").write_text(to_toml(spec))
    arguments = sys.executable, "-c", SCRIPT, tmp_path / "spec.toml", tmp_path / "run"
    subprocess.run(arguments, env=os.environ | {"JAX_NUM_CPU_DEVICES": "4"}, check=True)
    four, one = th.load(tmp_path / "run").fit, th.run(spec).fit
    # A tail taken on each device by itself would give another objective, and other norms.
    assert np.array(four.history.checkpoints) == pytest.approx(
        np.array(one.history.checkpoints), rel=1e-3
    )
    for name, weights in named_arrays(one.policy).items():
        assert named_arrays(four.policy)[name] == pytest.approx(weights, abs=2e-3)
