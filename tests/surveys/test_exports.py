"""Surveys as their platforms export them. The files in cases/ are invented."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support import stayrank

from stayrank.config import Settings
from stayrank.config.surveys import SurveySource
from stayrank.errors import InputError
from stayrank.lake import Lake
from stayrank.releases.motives import stored_rules
from stayrank.schemas.surveys import MOTIVE_RULES, MOTIVE_TABLES
from stayrank.surveys.rare import safe_threshold
from stayrank.surveys.survey import read_survey
from stayrank.tasks.surveys import learn_motives
from stayrank.twice_learning.prediction import predict_motive
from stayrank.twice_learning.rules import Clause, Condition, RuleSet
from stayrank.twice_learning.segments import rule_table, segment_means

CASES = Path(__file__).parent / "cases"
N = 60


def read(path, target="motive", **options):
    return read_survey(SurveySource(path=str(path), target=target, **options))


def kinds(survey):
    return {question.name: (question.kind, question.answers) for question in survey.questions}


def agreement(survey, name):
    same = ((survey.frame()[name] == "yes") == survey.labels).sum()
    return max(same, len(survey.labels) - same)


def draw(choices, seed=0):
    return np.random.default_rng(seed).permutation(np.resize(np.array(choices, object), N))


@pytest.fixture
def saved(tmp_path):
    def save(columns, above=(), **options):
        rows = {"motive": draw(["rest", "culture"], 1), "party": draw(["solo", "pair"], 2)}
        rows |= columns
        with (tmp_path / "survey.csv").open("w", newline="") as file:
            csv.writer(file).writerows([*(above or [rows]), *zip(*rows.values(), strict=True)])
        return read(tmp_path / "survey.csv", **options)

    return save


def test_an_option_may_hold_the_separator():
    survey = read(CASES / "commas-inside-options.csv")
    options = ["Museums, galleries and theatres", "Pool", "Spa"]
    assert list(kinds(survey)) == [*(f"likes: {option}" for option in options), "travel"]
    cells = pd.read_csv(CASES / "commas-inside-options.csv")["likes"]
    for option in options:
        assert list(survey.frame()[f"likes: {option}"] == "yes") == list(cells.str.contains(option))


def test_bands_of_money_stay_whole():
    bands = ("$20,000 - $39,999", "$40,000 - $79,999", "$80,000 or more", "Retired")
    found = kinds(read(CASES / "money-bands-split.csv"))
    assert list(found) == ["income", "travel"]
    assert found["income"][1] == (*bands, "Under $20,000")


def test_qualtrics_unanswered_timing_and_browser_are_no_answers():
    survey = read(CASES / "qualtrics-unanswered.csv")
    assert survey.classes == ("culture", "rest")
    assert [(q.name, q.kind, len(q.answers)) for q in survey.questions] == [
        ("Safety matters", "ordered", 5)
    ]


def test_surveymonkeys_second_header_names_the_questions():
    survey = read(CASES / "surveymonkey-second-header.csv", "Why did you come?")
    assert (len(survey.labels), survey.classes) == (48, ("Culture", "Rest"))
    assert [(q.name, q.kind) for q in survey.questions] == [
        ("How far do you agree? - The beds matter", "ordered"),
        ("How far do you agree? - The view matters", "ordered"),
        ("Age", "ordered"),
    ]


def test_a_column_for_each_tick_box_is_a_yes_or_no_question():
    survey = read(CASES / "tick-box-columns.csv")
    assert [agreement(survey, f"What did you use? - {o}") for o in ("Spa", "Museum")] == [43, 43]


def test_the_command_takes_a_columns_kind():
    options = ["--target", "motive", "--kind", "pick_up_to_two=multiple", "--folds", 2]
    done = stayrank("survey", "two-ticks-as-decimal.csv", *options, cwd=CASES)
    assert "IF pick_up_to_two: 3 = " in done.stdout


def test_a_stray_cell_does_not_lose_a_tick_box(saved):
    survey = saved({"Used - Spa": ["Spaa", *draw(["Spa", ""])[1:]]})
    assert kinds(survey)["Used - Spa"] == ("nominal", ("no", "yes"))


def test_two_ticks_or_a_decimal_comma_is_asked():
    path = CASES / "two-ticks-as-decimal.csv"
    with pytest.raises(InputError, match=r'"pick_up_to_two" = . kind = "multiple"'):
        read(path)
    survey = read(path, codebook={"pick_up_to_two": {"kind": "multiple"}})
    assert agreement(survey, "pick_up_to_two: 3") == 41
    survey = read(path, codebook={"pick_up_to_two": {"kind": "number"}})
    assert survey.frame()["pick_up_to_two"][1] == 2.4


@pytest.mark.parametrize(
    ("cells", "questions"),
    [
        (["Yes, often", "Yes, sometimes", "Yes", "No, never"], ["q"]),
        (["Paris, France", "Lyon, France", "Paris, Texas"], ["q"]),
        (["1,000", "2,500", "12,000"], ["q"]),
        (["0,5", "1,2", "2,2"], ["q"]),
        (["1,2,3", "1", "2,3"], ["q: 1", "q: 2", "q: 3"]),
        (["1, 2", "1", "2, 3"], ["q: 1", "q: 2", "q: 3"]),
        (
            ["Art", "Spa", "Art, old", "Spa, Art, old", "Spa, Art"],
            ["q: Art", "q: Art, old", "q: Spa"],
        ),
    ],
)
def test_commas_separate_only_options(saved, cells, questions):
    assert list(kinds(saved({"q": draw(cells)})))[1:] == questions


def test_qualtrics_declares_lists_of_codes_boxes_and_display_orders(saved, tmp_path):
    columns = {"a": draw(["1,3", "2", "1"]), "b": draw(["Spa", "0", ""]), "c": draw([1, 2], 3)}
    ids = [{"ImportId": f"QID{n}"} for n in range(3)]
    ids += [{"ImportId": "QID4", "choiceId": "1"}, {"ImportId": "QID4_DO", "choiceId": "1"}]
    wording = ["Why?", "With whom?", "Pick", "Used - Spa", "Used - Display Order - Spa"]
    above = [["Q1", "Q2", "Q3", "Q4_1", "Q4_DO_1"], wording, map(json.dumps, ids)]
    survey = saved(columns, above, target="Q1")
    assert list(kinds(survey)) == ["With whom?", "Pick: 1", "Pick: 2", "Pick: 3", "Used - Spa"]
    assert list(survey.frame()["Used - Spa"] == "yes") == list(columns["b"] == "Spa")
    assert kinds(read(tmp_path / "survey.csv", "Why?")) == kinds(survey)


def test_surveymonkeys_boxes_may_be_the_target_and_its_typed_answers_are_no_questions(saved):
    columns = {"a": draw(["Spa", ""]), "b": draw(["Art", ""], 3), "c": draw(["my own", "ours"])}
    columns |= {"d": draw(["Golf", ""], 4), "e": draw(["Zoo", ""], 5)}
    above = [
        ["Why?", "With whom?", "Used?", "", "", "", ""],
        ["Response", "Response", "Spa", "Art", "Other (please specify)", "Golf", "Zoo"],
    ]
    survey = saved(columns, above, target="Used? - Spa")
    assert list(np.array(survey.classes)[survey.labels] == "yes") == list(columns["a"] == "Spa")
    assert list(kinds(survey)) == [
        "Why?",
        "With whom?",
        "Used? - Art",
        "Used? - Golf",
        "Used? - Zoo",
    ]


@pytest.mark.parametrize("width", [18, 255, 256, 504, 505, 2000])
def test_spss_declares_nominal_codes_and_its_weight(tmp_path, width):
    path, factor = tmp_path / "survey.sav", draw([5.0, 20.0], 4)
    frame = pd.DataFrame({"motive": draw([1, 2], 1), "region": draw([1, 2, 10]), "f": factor})
    frame = frame.assign(nights=draw([1, 2, 300], 2)).astype(float)
    frame.insert(0, "note", "x" * width)
    pyreadstat.write_sav(frame, path, variable_measure={"region": "nominal", "nights": "scale"})
    data = path.read_bytes()
    slots = int.from_bytes(data[68:72], "little")  # in a row, of which f is the last but one
    path.write_bytes(data[:76] + (slots - 1).to_bytes(4, "little") + data[80:])  # WEIGHT BY f
    survey = read(path)
    assert kinds(survey) == {"region": ("nominal", ("1", "2", "10")), "nights": ("number", ())}
    assert list(survey.weights) == list(factor)


@pytest.mark.parametrize("header", ["resp_no", "RespondentID", "caseid", "Record", "#"])
def test_respondents_numbers_are_no_question(saved, header):
    numbers = np.random.default_rng(0).choice(90_000, N, replace=False)
    assert list(kinds(saved({header: numbers}))) == ["party"]


def test_weights_are_found_or_asked_about_and_never_a_question(saved):
    survey = saved({"wt_final": draw([0.5, 1.5, 2, 0])})
    assert (list(kinds(survey)), len(survey.labels)) == (["party"], 45)
    assert set(survey.weights) == {0.5, 1.5, 2}
    heavy = {"Weight": draw([60, 75, 90])}
    with pytest.raises(InputError, match='weight = "Weight"'):
        saved(heavy)
    with pytest.raises(InputError, match="WEIGHT_W49 may be"):
        saved({"WEIGHT_W49": draw([0.5, 1.5])})
    assert list(kinds(saved(heavy, keep=["weight"]))) == ["party", "Weight"]
    assert list(saved(heavy, weight="weight").weights) == list(heavy["Weight"])
    with pytest.raises(InputError, match="not always a number of zero or more"):
        saved({"w": draw([1, -1])}, weight="w")


def test_one_respondents_words_reach_no_table_model_or_note(tmp_path):
    source = {"path": str(CASES / "survey-free-text.csv"), "target": "motive"}
    quick = {"folds": 2, "virtual_rows": 300, "networks": 2}
    settings = Settings(lake=str(tmp_path), sources={"surveys": source}, surveys=quick)
    outcome, lake = learn_motives.fn(settings), Lake(str(tmp_path))
    tables = [lake.read(table).to_csv() for table in MOTIVE_TABLES]
    assert "zqs" not in str([*tables, lake.footer(MOTIVE_RULES), outcome]).lower()
    assert stored_rules(lake).classes == ("cultural", "physical")


def test_rare_answers_are_withheld_from_every_kind_of_question_and_from_errors(saved):
    def with_rare(common, *rare):
        return [*rare, *draw(common)[len(rare) :]]

    columns = {
        "motive": with_rare(["rest", "culture", "work"], "zq one", "zq two", "zq three"),
        "school": with_rare(["Primary", "Secondary", "PhD"], "University of Zq", "Other (zq)"),
        "likes": with_rare(["Spa", "Art;Spa", "Art"], "Spa;zq", "Spa;zq"),
        "box": with_rare([""], "zq", "zq"),
        "mail": with_rare(["no", "later"], *["zq@example.org"] * 4),
    }
    survey = saved(columns, keep=["school", "likes", "box", "mail"])
    assert "zq" not in str([survey.questions, survey.classes, survey.notes]).lower()
    assert survey.classes[-1] == "(rare answers)"
    assert "zq" in str(saved(columns, keep=["likes"], min_respondents=2).questions)
    with pytest.raises(InputError, match=r"\('Art;Spa', row 2, row 3\)"):
        saved(columns, codebook={"likes": {"answers": ["Spa", "Art"]}})


def test_a_rare_end_of_a_scale_joins_its_neighbour_for_new_respondents_too(saved):
    cells = ["Strongly disagree", *draw(["Disagree", "Neutral", "Agree"])[1:]]
    survey = saved({"view": cells})
    assert kinds(survey)["view"] == ("ordered", ("Disagree", "Neutral", "Agree"))
    assert survey.frame()["view"][0] == "Disagree"
    clauses = (Clause((Condition(1, "<=", (0,)),), 1), Clause((), 0))
    rules = RuleSet.from_json(RuleSet(survey.questions, survey.classes, clauses).to_json())
    answer = predict_motive(rules, {"view": "strongly disagree"})
    assert answer == ("rest", "IF view ≤ Disagree THEN rest")


def test_a_threshold_is_no_rare_answer():
    values = np.array([3, 3, 3, 47, 48, 51_234, 58_765, np.nan])
    assert [safe_threshold(value, values, 3) for value in (3, 47, 51_234)] == [3, 47.5, 55_000]


def test_segments_have_weighted_shares_lifts_and_means(saved):
    party = np.array(["solo"] * 20 + ["pair"] * 40)
    motive = ["rest"] * 15 + ["culture"] * 45
    columns = {"motive": motive, "party": party, "w": np.where(party == "solo", 2, 1)}
    columns |= {"spend": [90, 110] * 10 + [300, 300] + [""] * 38}
    survey = saved(columns, weight="w", describe=["spend"], ignore=["spend"])
    clauses = (Clause((Condition(0, "in", (1,)),), 1), Clause((), 0))
    rules = RuleSet(survey.questions, survey.classes, clauses)
    solo = rule_table(rules, survey).iloc[0]
    assert list(solo[["respondents", "coverage", "accuracy", "lift"]]) == [20, 0.5, 0.75, 2]
    assert (solo["share_low"], solo["share_high"]) == pytest.approx((0.3704, 0.6296), abs=1e-3)
    (means,) = segment_means(rules, survey).itertuples()  # two people are too few for a mean
    assert (means.mean, means.high) == pytest.approx((100, 100 + 2.093 * 10 / 19**0.5), abs=1e-3)
    with pytest.raises(InputError, match="party holds no numbers"):
        saved(columns, weight="w", describe=["party"])
