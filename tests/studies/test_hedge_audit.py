import dataclasses

import pytest

import tailhedge as th
from tailhedge.limits import Limits


def statuses(fit, strategy="learned"):
    return {term.name: term.status for term in th.audit_hedge(th.trace(fit, strategy))}


def changed(fit, **keys):
    return dataclasses.replace(fit, spec=fit.spec.replace(**keys))


def test_a_sound_run_raises_no_alarm(small_run):
    terms = {term.name: term for term in th.audit_hedge(th.trace(small_run.fit))}
    assert len(terms) == 5
    assert not any(term.alarming for term in terms.values())
    assert terms["the tail"].activation == pytest.approx(0.05, abs=0.003)


def test_an_instrument_never_traded_is_dead_and_its_band_saturated(small_run):
    found = statuses(small_run.fit, "none")
    assert (found["trading in spot"], found["the band in spot"]) == ("dead", "saturated")


def test_holding_nothing_is_right_for_an_empty_book(small_run):
    found = statuses(changed(small_run.fit, book=[]), "none")
    assert (found["trading in spot"], found["the band in spot"]) == ("ok", "ok")


def test_a_correction_stuck_at_its_bound_is_saturated(small_run):
    stuck = small_run.fit.policy.replace(max_correction=1e-6)
    assert statuses(small_run.fit, stuck)["correction at its bound"] == "saturated"


def test_a_limit_that_mostly_binds_is_saturated(small_run):
    found = statuses(changed(small_run.fit, limits=Limits(max_position=0.05, max_trade=9)), "delta")
    assert found["limits.max_position in spot"] == "saturated"
    assert found["limits.max_trade in spot"] == "ok"


def test_a_loss_limit_that_stops_most_decisions_is_saturated(small_run):
    found = statuses(changed(small_run.fit, limits=Limits(stop_loss=1e-3)))
    assert found["delta after a loss limit"] == "saturated"


def test_a_measure_with_no_tail_has_no_such_term(small_run):
    assert "the tail" not in statuses(changed(small_run.fit, risk=th.Entropic(1.0)))


def test_an_empty_tail_and_constant_clipping_are_alarms(small_run):
    history = small_run.fit.history
    points = tuple(p._replace(tail_paths=0.0, clipped=1.0) for p in history.checkpoints)
    fit = dataclasses.replace(
        small_run.fit, history=dataclasses.replace(history, checkpoints=points)
    )
    found = statuses(fit)
    assert (found["the tail"], found["gradient clipping"]) == ("dead", "saturated")
