import dataclasses
from pathlib import Path

import pytest

import tailhedge as th
from tailhedge.cli.init import EXAMPLES
from tailhedge.desk import opening
from tailhedge.desk.journal import Journal
from tailhedge.desk.library import Library


@pytest.fixture(scope="session")
def stored():
    return Path(__file__).parent / "stored" / "format-1"


@pytest.fixture(scope="session")
def trained(stored):
    """The policy that the stored desk opened with: for the example spec, and already trained."""
    journal = Journal(stored)
    return Library(journal).policy(next(journal.entries()).inputs["policy"])


@pytest.fixture(scope="session")
def open_desk(trained, tmp_path_factory):
    """Open the example desk, with keys set, on that policy and so without training."""

    def make(keys=None, time="2026-04-13", **policy):
        spec = th.load_desk_spec(EXAMPLES["desk"], keys)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(opening, "fit", lambda *_: dataclasses.replace(trained, **policy))
            return th.Desk.open(tmp_path_factory.mktemp("desk"), spec, time)

    return make


@pytest.fixture
def desk(open_desk):
    return open_desk()
