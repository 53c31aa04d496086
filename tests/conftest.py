from pathlib import Path

import pytest


@pytest.fixture
def shared():
    """The folder of real market files and known specs beside the checkout, where there is one."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs ../shared")
    return folder
