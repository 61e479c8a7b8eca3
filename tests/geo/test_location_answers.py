import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
from location_support import project, run_location

from stayrank.config import Source
from stayrank.config.location import OpeningSurveySource
from stayrank.errors import InputError, SettingsError
from stayrank.geo.characteristics import UNCODED, code_answers, count_characteristics, read_codebook
from stayrank.geo.consensus import combine_votes
from stayrank.geo.votes import read_votes
from stayrank.markets import join_history
from stayrank.markets.hotels import describe_hotels
from stayrank.schemas.location import LOCATION

TURK = {"HITId": "x", "WorkerId": ["a", "b"], "Input.hotel_id": "007", "Input.beach": ""}
PACKED = [json.dumps([{"beach": {"yes": said, "no": not said}}]) for said in (True, False)]


def votes_in(tmp_path, columns, **options):
    pd.DataFrame(columns).to_csv(tmp_path / "votes.csv", index=False)
    return read_votes(Source(path=str(tmp_path / "votes.csv"), **options))


@pytest.mark.parametrize(
    "columns",
    [
        {"hotel_id": "007", "worker": ["a", "b"], "beach": ["Yes", "0"], "downtown": "can't tell"},
        {"Hotel ID": "007", "Worker": ["a", "b"], "Feature": "Beach", "Answer": ["y", "FALSE"]},
        {"hotel_id": "007", "worker": ["a", "a", "b"], "beach": ["no", "yes", "no"]},
        TURK | {"Answer.beach": ["yes", "no"]},
        TURK | {"Answer.beach.label": ["Yes", "No"]},
        TURK | {"Answer.beach.yes": ["true", "false"], "Answer.beach.no": ["false", "true"]},
        TURK | {"Answer.taskAnswers": PACKED},
        TURK
        | {"WorkerId": [*"abc"], "Answer.beach": ["yes", "no", "asdf"]}
        | {"AssignmentStatus": ["Approved", "Submitted", "Rejected"]},
    ],
)
def test_every_layout_gives_the_same_votes(tmp_path, columns):
    rows = votes_in(tmp_path, columns).rows[["hotel_id", "worker", "feature", "answer"]]
    assert rows.to_numpy().tolist() == [["007", "a", "beach", True], ["007", "b", "beach", False]]


def test_turk_rows_may_stop_short_of_the_two_columns_for_approval(tmp_path):
    header = '"WorkerId","Input.hotel_id","Answer.beach","Approve","Reject"\n'
    (tmp_path / "batch.csv").write_text(header + '"a","007","yes"\n"b","007","no"\n')
    reading = read_votes(Source(path=str(tmp_path / "batch.csv")))
    assert reading.rows["answer"].tolist() == [True, False]


def test_bad_votes_are_rejected_with_their_row(tmp_path):
    columns = {"hotel_id": [*"abc"], "beach": ["yes", "sandy", ""], "task_answers": ["", "", "{"]}
    rejects = votes_in(tmp_path, columns, max_rejected_share=1).rejects
    assert dict(zip(rejects["row"], rejects["reason"], strict=True)) == {
        3: "beach is not yes or no",
        4: "Answer.taskAnswers is not JSON",
    }
    with pytest.raises(InputError, match="has no answers"):
        votes_in(tmp_path, {"hotel_id": ["a"], "image": "1.jpg", "beach": ""})


def test_dawid_skene_sees_through_careless_workers():
    rng = np.random.default_rng(0)
    truth = rng.random(400) < 0.3
    votes = pd.concat(
        pd.DataFrame({"answer": truth == (rng.random(400) < skill), "worker": str(worker)})
        for worker, skill in enumerate([0.95, 0.9, 0.9, 0.5, 0.5, 0.5, 0.5])
    ).reset_index(names="hotel")
    majority, weighed = (
        (combine_votes(votes.assign(feature="beach"), rule)["label"] == truth).mean()
        for rule in ("majority", "dawid-skene")
    )
    assert weighed > majority + 0.04


@pytest.mark.parametrize("rule", ["majority", "dawid-skene"])
def test_a_tie_gives_no_label_and_a_lone_vote_stands(rule):
    votes = pd.DataFrame({"hotel": [0, 0, 1, 2], "answer": [True, False, True, False]})
    labels = combine_votes(votes.assign(feature="beach", worker=None), rule)["label"]
    assert labels.tolist() == [pd.NA, True, False]


def test_crime_is_the_nearest_places_and_counts_once_its_year_is_over(tmp_path):
    (tmp_path / "crime.csv").write_text(
        "hotel_id,area,city,year,rate\n"
        ",,paris,2023,5\n,,paris,2024,6\n,07,Paris,2023,8\na,,,,9\n,7,Lyon,2023,1\n"
    )
    hotels = {"hotel_id": [*"abcd"], "city": ["Paris"] * 3 + ["Nice"], "ward": [7.0, 7, 2, 7]}
    settings, lake = project(tmp_path, hotels, crime={"path": "crime.csv", "by": "Ward"})
    run_location(settings)
    table = lake.read(LOCATION).dropna(subset="crime_rate")
    assert table["crime_rate"].tolist() == [9, 8, 6]
    assert table["crime_rate_source"].tolist() == ["hotel_id", "area", "city"]
    history = join_history(lake.read).known_before(date(2025, 2, 3), 52)
    asked = pd.DataFrame({"city": "Paris", "hotel_id": "c", "week": ["2025-W01", "2025-W02"]})
    assert describe_hotels(asked, history.hotels, history.features)["crime_rate"].tolist() == [5, 6]
    with pytest.raises(SettingsError, match=r"sources\.crime\.by"):
        run_location(project(tmp_path, hotels, crime={"path": "crime.csv"})[0])


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        ("CHEAP, and near the beaches", {"Price", "Near a beach"}),
        ("Room service; Wi-Fi", {"Internal amenities"}),
        ("star rating", {"Hotel class"}),
        ("I don’t really care about a pool but it must be clean", {"Cleanliness"}),
        ("not too expensive", {"Price"}),
        ("a business carpet to start", set()),
    ],
)
def test_answers_are_coded(answer, named):
    assert code_answers(pd.Series([answer]), read_codebook())[0] == named


def test_the_survey_is_weighted_to_strata_with_the_users_codebook(tmp_path):
    files = {
        "path": "Age,Answer\nyoung,温泉が好き\nyoung,spa\nYoung,whatever\nold,a view\nold,\n",
        "codebook": "characteristic,phrases\nBaths,spa; 温泉\nViews,view*\n",
        "population": "age,population\nyoung,30\nold,50\nchild,20\n",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text, "utf-8")
    source = OpeningSurveySource(**{name: str(tmp_path / f"{name}.csv") for name in files})
    counted, reading = count_characteristics(source)
    assert counted["characteristic"].tolist() == ["Views", "Baths", UNCODED]
    assert counted["share"].tolist() == [0.25, 0.5, 0.25]
    assert counted["weighted_share"].tolist() == pytest.approx([5 / 8, 2 / 8, 1 / 8])
    assert "20% of the population have no respondent" in " ".join(reading.notes)
    (tmp_path / "population.csv").write_text("age,population\nyoung,30\n")
    with pytest.raises(InputError, match=r"lacks a stratum.*: old"):
        count_characteristics(source)
