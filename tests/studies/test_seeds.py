import pytest

import tailhedge as th
from tailhedge.spread import seeds_from, spread


def test_spread_by_hand():
    found = spread({seed: {"a": {"risk": risk}} for seed, risk in [(4, 1.0), (5, 2.0), (6, 6.0)]})
    assert [row["seed"] for row in found["rows"]] == [4, 5, 6]
    expected = {"mean": 3, "std": 7**0.5, "min": 1, "max": 6}
    assert found["spread"]["a"]["risk"] == pytest.approx(expected)


def test_the_seeds_after_the_largest_are_seeds_too():
    assert seeds_from(2**63 - 2, 3) == [2**63 - 2, 2**63 - 1, 0]


def test_only_training_differs_between_seeds_and_the_first_is_kept(small_run, tmp_path):
    repeated = th.repeat(small_run, 3)
    risks = {name: figures["risk"] for name, figures in repeated.seeds["spread"].items()}
    assert risks["delta"]["std"] == 0 < risks["learned"]["std"]
    assert repeated.scores == small_run.scores

    loaded = th.load(repeated.save(tmp_path / "run"))
    assert loaded.summary()["seeds"] == repeated.seeds
    assert "of 3 seeds" in th.hedge_report(loaded, full=False)["Seeds"].text


def test_one_seed_has_no_spread(small_run):
    with pytest.raises(th.InputError, match="seeds"):
        th.repeat(small_run, 1)
