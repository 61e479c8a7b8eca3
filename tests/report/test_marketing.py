"""Motives and Context, in a real browser."""

import json

import pandas as pd
from projects import Project
from report_pages import report_address, texts

from stayrank.schemas import patterns, surveys

SCALE = "Security: Unimportant < Neutral < Important"


def write_survey(lake, error):
    shares = {"coverage": [0.1, 0.4, 0.5], "accuracy": [0.7, 0.8, 0.6], "lift": [1.4, 1.6, 1.2]}
    rules = pd.DataFrame(shares).assign(
        number=[1, 2, 3],
        rule="",
        motive=["rest", "rest", "work"],
        respondents=30,
        matched=30,
        conditions=['["Age is young"]', '["Security is at least Neutral"]', "[]"],
        scales=[None, SCALE, None],
    )
    lake.write(surveys.MOTIVE_RULES, rules)
    spend = {"number": 2, "measure": "spend", "mean": 420, "low": 400, "high": 440, "overall": 300}
    lake.write(surveys.MOTIVE_SEGMENT_MEANS, pd.DataFrame([spend]))
    errors = {"method": ["majority class", "delivered rules"], "error": [0.5, error]}
    errors = pd.DataFrame(errors).assign(number=[1, 2], standard_error=0.03, is_delivered=False)
    lake.write(surveys.MOTIVE_ERRORS, errors)


def write_log(lake):
    counts = {"rows": 9, "support": 0.1, "base_rate": 0.2, "lift": 2.0}
    offers = {
        "place": ["Harbour", "Harbour", "Harbour", None],
        "hour": [None, None, "19", None],
        "service": ["tickets", "dinner", "taxi", "maps"],
        "confidence": [0.3, 0.6, 0.9, 0.9],
    }
    lake.write(patterns.PATTERN_OFFERS, pd.DataFrame(offers).assign(**counts))
    rule = {
        "antecedent": json.dumps({"service": ["温泉", "美味しいもの"]}),
        "consequent": json.dumps({"service": ["spa", "inn"], "hour": 19}),
    }
    rule |= {"rank": 1, "restates": False, "condition": "", "outcome": "", "confidence": 0.4}
    lake.write(patterns.PATTERN_RULES, pd.DataFrame([rule | counts]))


def test_they_lead_with_what_to_do_and_show_scales_and_services_as_words(tmp_path, open_page):
    project = Project(tmp_path, cities=1, hotels=4)
    write_survey(project.lake, error=0.25)
    write_log(project.lake)
    page = open_page(report_address(project), width=360)
    target = " ".join(page.inner_text("#targets").split())
    assert target.startswith("For rest Aim at people who answer Security is at least Neutral")
    for words in (SCALE, "40% of visitors", "against 50% of everyone", "spend averages 420"):
        assert words in target
    assert "named the motive 75%" in page.inner_text("#motives")
    assert texts(page, ".places bdi") == ["Harbour", "dinner", "tickets"]
    shown = page.inner_text("#context")
    assert "service: spa, service: inn, hour: 19:00" in shown
    assert "service: 温泉" in shown
    assert "[" not in shown

    write_survey(project.lake, error=0.49)
    page = open_page(report_address(project))
    assert page.inner_text("#motives .lede").startswith("Do not aim campaigns")
    assert page.locator("#targets").count() == 0
