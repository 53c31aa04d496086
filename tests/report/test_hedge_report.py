import dataclasses
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import tailhedge as th
from tailhedge.report.hedge.learning import learning_section
from tailhedge.report.hedge.paths import paths_section

MARKUP = "</title></script><b id='mine'>A & B</b>"
CLIPPED_TEXT = """chart => [...chart.querySelectorAll("text")].filter(text => {
    const inner = text.getBoundingClientRect(), outer = chart.getBoundingClientRect();
    return inner.width && (inner.left < outer.left - 1 || inner.right > outer.right + 1
        || inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1);
}).map(text => text.textContent)"""


@pytest.fixture(scope="module")
def page(small_run):
    fit = dataclasses.replace(small_run.fit, spec=small_run.spec.replace(name=MARKUP))
    return th.hedge_report(dataclasses.replace(small_run, fit=fit))


def with_pnl(run, change):
    results = {k: dataclasses.replace(v, pnl=change(k, v.pnl)) for k, v in run.results.items()}
    return dataclasses.replace(run, results=results)


def test_the_verdict_comes_first_and_holds_the_scores(small_run, page):
    assert [section.title for section in page.sections] == [
        *("Verdict", "Sample paths", "Learning", "Distribution", "Inaction", "No-trade band"),
        *("Stress", "Audit", "What was run"),
    ]
    scores = page["Verdict"].tables[0].frame()
    assert scores.loc["learned", "CVaR 99%"] == small_run.scores["learned"].cvar99


@pytest.mark.parametrize(
    ("like", "gain", "words", "tone"),
    [
        ("rule", 0.2, "beats every baseline", "good"),
        ("rule", 0.0, "is not shown to beat rule", "warning"),
        ("delta", -0.5, "loses to delta, whalley_wilmott and rule", "bad"),
    ],
)
def test_the_headline_follows_the_results(small_run, like, gain, words, tone):
    other = small_run.results[like].pnl + gain
    run = with_pnl(small_run, lambda name, pnl: other if name == "learned" else pnl)
    page = th.hedge_report(run, full=False)
    headline = page["Verdict"].blocks[0]
    assert (headline.text in page.alarms) == (tone == "bad")
    assert words in headline.text
    assert headline.tone == tone


def test_a_few_paths_give_no_verdict(small_run):
    page = th.hedge_report(with_pnl(small_run, lambda name, pnl: pnl[:500]), full=False)
    assert page["Verdict"].text.startswith("Too few test paths")


def test_it_says_what_the_smaller_tail_cost(small_run):
    floored = np.maximum(small_run.results["delta"].pnl, -0.5) - 0.2
    run = with_pnl(small_run, lambda name, pnl: floored if name == "learned" else pnl)
    text = th.hedge_report(run, full=False)["Verdict"].text
    assert "To beat delta on CVaR 95%, it accepts a worse mean P&L" in text


def test_the_distribution_is_of_the_test_pnl(small_run, page):
    curve = page["Distribution"].charts[0].to_dict()["data"][-1]
    shares = [np.mean(small_run.results["learned"].pnl <= x + 1e-6) for x in curve["x"]]
    assert (curve["name"], curve["y"][-1]) == ("learned", 0.1)
    assert shares == pytest.approx(curve["y"], abs=2 / 16_000)


def test_learning_curves_leave_the_log_scale_for_a_negative_risk(small_run, page):
    assert page.charts["Learning curves"].panels[0].log_y
    history = small_run.fit.history
    points = tuple(point._replace(validation=-1.0) for point in history.checkpoints)
    fit = dataclasses.replace(
        small_run.fit, history=dataclasses.replace(history, checkpoints=points)
    )
    chart = learning_section(dataclasses.replace(small_run, fit=fit)).charts[0]
    assert not chart.panels[0].log_y


def test_only_study_paths_are_drawn_and_the_size_does_not_grow(small_run, page, opened_streams):
    large = th.hedge_report(with_pnl(small_run, lambda name, pnl: np.tile(pnl, 64)))
    assert opened_streams == {"STUDY"}
    assert len(large.html().encode()) < min(8e6, len(page.html().encode()) + 10_000)


def test_the_verdict_alone_draws_no_path(small_run, opened_streams):
    assert len(th.hedge_report(small_run, full=False).html()) < 30_000
    assert not opened_streams


def test_plotly_accepts_every_chart(page):
    assert all(chart.figure().data for chart in page.charts.values())


@pytest.mark.parametrize(
    "keys",
    [
        {"book": [], "schedule": {"steps": 1}, "evaluation": {"paths": 1}},
        {
            "hedges": [{"type": "spot"}, {"type": "call", "strike": 105, "multiplier": 1e-3}],
            "costs": {"fixed": 0.01},
            "policy": {"type": "rule", "band": [0.1, 20.0]},
        },
    ],
)
def test_unusual_problems_get_a_whole_report(small_run, keys):
    run = th.run(small_run.spec, **{"policy": {"type": "delta"}} | keys)
    page = th.hedge_report(run)
    assert len(page["Inaction"].tables) == len(run.spec.hedges)
    words = [section.text for section in page.sections] + [
        str(t.cells) for t in page.tables.values()
    ]
    assert not re.search(r"\b(nan|inf)\b", " ".join(words))
    assert page.html()
    if len(run.spec.hedges) > 1:
        assert "gap from delta_vega" in page["Inaction"].text


def test_a_price_is_drawn_with_the_strikes_and_barriers_that_paths_reach(small_run):
    book = [
        th.Barrier(101, barrier=104, direction="up", knock="in", quantity=1),
        th.Call(900, quantity=1),
    ]
    watched = th.trace(small_run.fit)
    fit = dataclasses.replace(watched.fit, spec=small_run.spec.replace(book=book))
    panel = paths_section(dataclasses.replace(watched, fit=fit)).charts[0].panels[0]
    assert {t["name"]: t["y"][0] for t in panel.traces} == {
        "price": 100,
        "strike": 101,
        "barrier": 104,
    }


def test_a_squared_risk_keeps_its_digits(small_run):
    tiny = with_pnl(small_run, lambda name, pnl: pnl / 100)
    fit = dataclasses.replace(tiny.fit, spec=tiny.spec.replace(risk=th.Quadratic()))
    run = dataclasses.replace(tiny, fit=fit)
    shown = re.search(r"quadratic risk is ([\d.]+),", th.hedge_report(run, False)["Verdict"].text)
    assert float(shown[1]) == pytest.approx(run.scores["learned"].risk, rel=0.01)


def test_stress_shows_the_gap_to_the_best_baseline(page):
    table = page["Stress"].tables[0].frame()
    best = table[["none", "delta", "whalley_wilmott", "rule"]].min(axis=1)
    gaps = [gap.estimate for gap in table["learned minus the best baseline"]]
    assert gaps == pytest.approx(list(table["learned"] - best))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser(page, tmp_path):
    address, errors, requests = page.save(tmp_path / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.on("console", lambda message: errors.append(message.text))
        tab.on("pageerror", lambda error: errors.append(error.message))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(address)
        for index, chart in enumerate(page.charts.values()):
            drawn = tab.locator("[role=img]").nth(index)
            drawn.locator(".trace path").first.wait_for(state="attached")
            assert drawn.get_attribute("aria-label") == chart.alt
            assert drawn.locator(".trace").count() == len(chart.to_dict()["data"])
            assert drawn.evaluate(CLIPPED_TEXT) == []
        assert tab.title() == tab.inner_text("h1") == MARKUP
        assert tab.locator("#mine").count() == 0
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert (errors, requests) == ([], [address])
