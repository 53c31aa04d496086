from pathlib import Path

import pytest


@pytest.fixture
def shared():
    """The folder of real market files and known specs beside the checkout, where there is one."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs ../shared")
    return folder


@pytest.fixture(scope="session")
def small_run():
    """A quick run of one short call. Tests that keep its shapes share its compiled programs."""
    import tailhedge as th

    problem = th.Problem(
        market=th.GBM(volatility=0.2),
        schedule=th.Schedule(steps=12),
        book=[th.Call(strike=100, quantity=-1)],
        costs=th.Costs(0.001),
    )
    return th.run(problem, training={"effort": "quick"}, evaluation={"paths": 16_000})


@pytest.fixture
def opened_streams(monkeypatch):
    """The streams from which paths are drawn during a test."""
    from tailhedge.hedging.sampler import Sampler

    streams, block = set(), Sampler.block

    def spy(self, stream, index):
        streams.add(stream.name)
        return block(self, stream, index)

    monkeypatch.setattr(Sampler, "block", spy)
    return streams
