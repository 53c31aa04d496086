import json

import numpy as np
import pytest

from tailhedge.audit import HealthyRange, Term
from tailhedge.report.audit import alarms, audit_section
from tailhedge.report.chart import Chart, Panel, area, bars, line
from tailhedge.report.page import Code, Page, Section, Text
from tailhedge.report.table import EMPTY, Column, Table

MARKUP = "</script><b id='x'>A & B</b>"


@pytest.fixture
def table():
    columns = [Column("name"), Column("gain", "{:.1f}".format)]
    return Table(MARKUP, columns, [(MARKUP, 1.26), ("learned", None)], note=MARKUP)


@pytest.fixture
def chart():
    traces = [line(MARKUP, [1, 2, 3], [1.0, np.nan, 3.0]), area("a", [1, 2], [1, 1], [2, 3])]
    first = Panel(
        MARKUP, MARKUP, traces, MARKUP, log_y=True, levels=[(2, MARKUP)], marks=[(2, "m")]
    )
    return Chart(MARKUP, MARKUP, [first, Panel("x", "y", [bars("a", [MARKUP], [1])])], columns=2)


def test_a_table_rounds_for_show_and_keeps_its_values(table):
    assert table.cells == [[MARKUP, "1.3"], ["learned", EMPTY]]
    assert table.frame().loc[MARKUP, "gain"] == 1.26


def test_plotly_accepts_the_chart_and_sees_no_tag(chart):
    figure = chart.figure()
    assert figure.data[0].y == (1.0, None, 3.0)
    assert [trace.showlegend for trace in figure.data] == [True, True, False]
    assert "<b id" not in json.dumps(chart.to_dict())


def test_markup_stays_text_on_the_page_and_in_a_notebook(table, chart):
    section = Section(MARKUP, [Text(MARKUP, "bad"), Code(MARKUP), table, chart])
    page = Page(MARKUP, MARKUP, [section])
    for html in (page.html(), page._repr_html_(), section._repr_html_(), table._repr_html_()):
        assert "<b id" not in html
        assert "A &amp;" in html


def test_a_page_with_no_chart_carries_no_script(table, tmp_path):
    file = Page("t", "s", [Section("a", [table])]).save(tmp_path / "page.html")
    assert "<script" not in file.read_text()


def test_the_audit_announces_dead_and_saturated_terms_only():
    healthy = HealthyRange(rare=0.1, saturated=0.9)
    terms = [Term(f"t{share}", share, healthy, "of bars") for share in (0, 0.05, 0.5, 0.95)]
    assert alarms(terms) == [
        "Audit: t0 is dead: 0% of bars.",
        "Audit: t0.95 is saturated: 95.0% of bars.",
    ]
    statuses = audit_section(terms).tables[0].frame()["status"]
    assert list(statuses) == ["dead", "rare", "ok", "saturated"]
