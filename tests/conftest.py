from pathlib import Path

import pytest

import tailhedge as th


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


@pytest.fixture(scope="session")
def tiny_spec():
    """A short call over five steps. Tests that share its shapes share compiled programs."""
    return th.Spec(
        market=th.GBM(spot=100, volatility=0.2, drift=0.05),
        schedule=th.Schedule(steps=5),
        book=[th.Call(strike=100, quantity=-1)],
        costs=th.Costs(proportional=0.001),
        training=th.Training(effort="quick"),
        evaluation=th.Evaluation(paths=40_000),
        seed=1,
    )


@pytest.fixture(scope="session")
def tiny_run(tiny_spec):
    return th.run(tiny_spec)


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run the command line in this process and an empty folder: exit code, output, errors."""
    from tailhedge.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAILHEDGE_NO_CACHE", "1")

    def call(*arguments):
        monkeypatch.setattr("sys.argv", ["tailhedge", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call
