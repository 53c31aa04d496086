import dataclasses
import json

import jax
import optax
import pytest

import tailhedge as th
from tailhedge.spec.keys import varied
from tailhedge.spec.overrides import parse_values
from tailhedge.studies.sweep import converged


@pytest.fixture(scope="module")
def swept(small_run):
    return th.sweep(small_run.spec, values=[0.005, 0, 0.001])


def test_a_point_is_the_policy_that_a_run_trains_but_scored_on_other_paths(small_run, swept):
    point = swept.points[2]
    assert point.fit.history == small_run.fit.history
    assert point.scores["learned"].risk != small_run.scores["learned"].risk


def test_every_value_meets_the_same_paths(swept):
    assert len({point.scores["none"] for point in swept.points}) == 1
    dear, _, cheap = (point.scores["delta"].costs for point in swept.points)
    assert dear == pytest.approx(5 * cheap, rel=1e-5)


def test_new_values_compile_nothing_and_open_no_test_path(swept, opened_streams, caplog):
    jax.config.update("jax_log_compiles", True)  # the context manager would miss other threads
    try:
        th.sweep(swept.spec, values=[0.002])
        th.sweep(swept.spec, "market.volatility", [0.3])
    finally:
        jax.config.update("jax_log_compiles", False)
    assert "Compiling" not in caplog.text
    assert opened_streams == {"TRAIN", "VALIDATION"}


def test_the_statement_on_trading_follows_the_numbers(swept):
    assert swept.summary()["trades_fall"] is True
    assert "Trading falls monotonically" in th.sweep_report(swept)["Sweep"].text
    points = [dataclasses.replace(point, value=-point.value) for point in swept.points]
    backwards = dataclasses.replace(swept, points=points)
    assert backwards.summary()["trades_fall"] is False
    assert "does not fall monotonically" in th.sweep_report(backwards)["Sweep"].text


def test_a_curve_that_still_falls_is_not_called_converged(swept):
    assert converged([3, 2, 1, 1, 1], spread=1) and not converged([5, 4, 3, 2, 1], spread=1)
    point = dataclasses.replace(swept.points[0], converged=False)
    falling = dataclasses.replace(swept, points=[point])
    assert "still falling" in th.sweep_report(falling)["Sweep"].text


def test_it_saves_rows_in_the_order_given_with_each_resolved_spec(swept, tmp_path):
    folder = swept.save(tmp_path / "sweep")
    rows = json.loads((folder / "summary.json").read_text())["rows"]
    assert [row["value"] for row in rows] == [0.005, 0, 0.001]
    assert th.load_spec(folder / "spec-0.toml").costs.proportional == 0.005
    assert len(swept.table()) == 3 * len(rows[0]["strategies"])


def test_a_number_that_came_as_text_is_a_number(small_run):
    result = th.sweep(small_run.spec, *parse_values("market.volatility=.3,.2"))
    assert [point.value for point in result.ordered] == [0.2, 0.3]


def test_a_second_key_is_refused_and_not_dropped(command):
    status, _, errors = command("sweep", "--over", "seed=1,2", "--over", "risk.level=0.9")
    assert status == 2 and "give --over once" in errors


def test_a_training_that_fails_is_named(small_run):
    spec = small_run.spec.replace(market=th.GBM(volatility=4.9))
    with pytest.raises(th.TrainingError, match=r"^run 2 of 2: .*overflow or reach zero"):
        th.sweep(spec, "schedule.steps_per_year", [252, 1])


def test_any_key_varies_and_python_objects_survive(small_run):
    adam = optax.adam(0.01)
    spec = small_run.spec.replace(training=th.Training(optimiser=adam))
    assert varied(spec, "book.0.strike", 105).book[0].strike == 105
    assert varied(spec, "policy.hidden", [4]).policy.hidden == (4,)
    assert varied(spec, "seed", 7).seed == 7
    assert varied(spec, "training.batch", 64).training.optimiser is adam


def test_a_sweep_over_kinds_keeps_the_keys_that_were_set_and_still_apply(small_run):
    spec = small_run.spec.replace(policy=th.Shared(hidden=(8,), max_correction=0.3))
    assert varied(spec, "policy.type", "per_step").policy == th.PerStep(hidden=(8,))
    assert varied(spec, "policy.type", "shared").policy == spec.policy
    assert varied(spec, "book.0.type", "put").book == (th.Put(strike=100, quantity=-1),)


@pytest.mark.parametrize(
    ("key", "values", "message"),
    [
        ("costs.proportionl", [0], "did you mean 'proportional'"),
        ("cost.proportional", [0], "did you mean 'costs'"),
        ("costs.proportional", [0, 10], "costs.proportional: should be a fraction"),
        ("policy.type", ["delta", "rul"], "did you mean 'rule'"),
        ("costs.proportional", [], "from 1 to 100"),
    ],
)
def test_a_bad_value_is_refused_before_any_training(
    small_run, opened_streams, key, values, message
):
    with pytest.raises(th.InputError, match=message):
        th.sweep(small_run.spec, key, values)
    assert not opened_streams


@pytest.mark.parametrize(
    ("over", "values"),
    [("k=0, 1e-4", [0, 1e-4]), ("k=a,b", ["a", "b"]), ("k=[8,8],[16]", [[8, 8], [16]])],
)
def test_values_are_toml_or_bare_words(over, values):
    assert parse_values(over) == ("k", values)


@pytest.mark.parametrize("over", ["k", "k=", "=1", "k=1,,2"])
def test_a_malformed_over_is_refused(over):
    with pytest.raises(th.InputError, match="--over"):
        parse_values(over)
