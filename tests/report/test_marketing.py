"""Motives and Context, in a real browser."""

import json

import pandas as pd
from projects import Project
from report_pages import report_address, texts

from stayrank.patterns import suggest_places
from stayrank.patterns.next_place import TERMS, USUAL_WEIGHTS
from stayrank.schemas import patterns, surveys

SCALE = "Security: Unimportant < Neutral < Important"


def write_survey(lake, p_value, motives=("rest", "work")):
    """The second rule decides a narrower group, and a purer one, than those who meet it."""
    rules = pd.DataFrame(
        {
            "number": [1, 2, 3],
            "motive": [motives[0], motives[0], motives[1]],
            "conditions": ['["Age is young"]', '["Security is at least Neutral"]', "[]"],
            "scales": [None, SCALE, None],
            "coverage": [0.1, 0.3, 0.6],
            "accuracy": [0.7, 1, 0.6],
            "matched_share": [0.1, 0.4, 0.6],
            "matched_accuracy": [0.7, 0.84, 0.6],
        }
    )
    same = {"rule": "", "target": "purpose1", "respondents": 30, "matched": 40, "base_rate": 0.5}
    lake.write(surveys.MOTIVE_RULES, rules.assign(**same))
    spend = {"number": 2, "measure": "spend", "mean": 500, "low": 400, "high": 600, "overall": 300}
    lake.write(surveys.MOTIVE_SEGMENT_MEANS, pd.DataFrame([spend]).assign(matched_mean=420))
    errors = {"method": ["majority class", "C4.5 rules"], "error": [0.5, 0.25]}
    errors |= {"number": [1, 2], "standard_error": 0.03, "is_delivered": [False, True]}
    lake.write(surveys.MOTIVE_ERRORS, pd.DataFrame(errors))
    test = {"method": "C4.5 rules", "other": "majority class", "difference": -0.25}
    lake.write(surveys.MOTIVE_P_VALUES, pd.DataFrame([test]).assign(p_value=p_value))


def write_log(lake):
    counts = {"rows": 90, "support": 0.1, "base_rate": 0.2, "lift": 2.0}
    offers = {
        "place": ["Harbour", "Harbour", "Harbour", None],
        "hour": [None, None, "19", None],
        "service": ["tickets", "dinner", "taxi", "maps"],
        "confidence": [0.3, 0.6, 0.9, 0.9],
    }
    lake.write(patterns.PATTERN_OFFERS, pd.DataFrame(offers).assign(**counts))
    places = {"attribute": "place", "value": ["Harbour", "Fort", "Park"], "rows": [9, 5, 4]}
    lake.write(patterns.PATTERN_CONTEXTS, pd.DataFrame(places))
    moves = {
        "place": [None, None, "Harbour", "Harbour"],
        "next_place": ["Fort", "Park"] * 2,
        "confidence": [0.1, 0.9, 0.6, 0.4],
    }
    lake.write(patterns.PATTERN_MOVES, pd.DataFrame(moves).assign(rows=3, users=3, lift=1.0))
    lake.write(patterns.PATTERN_WEIGHTS, pd.DataFrame({"term": TERMS, "weight": USUAL_WEIGHTS}))
    rule = {
        "antecedent": json.dumps({"service": ["温泉", "美味しいもの"]}),
        "consequent": json.dumps({"service": ["spa", "inn"], "hour": 19}),
    }
    rule |= {"rank": 1, "restates": False, "condition": "", "outcome": "", "confidence": 0.4}
    lake.write(patterns.PATTERN_RULES, pd.DataFrame([rule | counts]))


def test_they_lead_with_what_to_do_and_show_scales_and_services_as_words(tmp_path, open_page):
    project = Project(tmp_path, cities=1, hotels=4)
    write_survey(project.lake, p_value=0.01)
    write_log(project.lake)
    page = open_page(report_address(project), width=360)
    target = " ".join(page.inner_text("#targets").split())
    assert target.startswith("For rest Aim at people who answer Security is at least Neutral")
    for words in (SCALE, "40% of visitors", "84% of them", "50% of everyone", "averages 420"):
        assert words in target
    assert "named the motive 75%" in page.inner_text("#motives")
    assert texts(page, ".places bdi") == ["Harbour", "dinner", "tickets", "Park", "Fort"]
    suggested = suggest_places(project.lake, "Harbour")  # not in the order of the bare counts
    chances = [f"{place} {chance:.0%}" for place, chance in suggested.to_numpy()[:, :2]]
    assert texts(page, ".places [data-label=Next] .chip") == chances
    shown = page.inner_text("#context")
    assert "service: spa, service: inn, hour: 19:00" in shown
    assert "service: 温泉" in shown
    assert "[" not in shown

    write_survey(project.lake, p_value=0.01, motives=("1", "0"))
    assert texts(open_page(report_address(project)), "#targets h3") == ["For purpose1 = 1"]

    write_survey(project.lake, p_value=0.2)
    page = open_page(report_address(project))
    assert page.inner_text("#motives .lede").startswith("Do not aim campaigns")
    assert page.locator("#targets").count() == 0
