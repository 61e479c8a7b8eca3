import csv

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support import real

from stayrank.config.surveys import SurveySource
from stayrank.errors import StayrankError
from stayrank.surveys.scales import order_answers
from stayrank.surveys.survey import read_survey

N = 60


def draw(choices, seed=0):
    return np.random.default_rng(seed).permutation(np.resize(np.array(choices, object), N))


def base(**columns):
    motive, party = draw(["rest", "culture"], 1), draw(["solo", "family"], 2)
    return pd.DataFrame({"motive": motive, "party": party} | columns)


def read(path, target="motive", **options):
    survey = read_survey(SurveySource(path=str(path), target=target, **options))
    return survey, survey.frame(), "\n".join(note for _, note in survey.notes)


@pytest.fixture
def saved(tmp_path):
    def save(frame, **options):
        frame.to_csv(tmp_path / "survey.csv", index=False)
        return read(tmp_path / "survey.csv", **options)

    return save


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly disagree|Somewhat disagree|Neither agree nor disagree|Agree|Strongly agree",
        "Not at all important|Slightly important|Moderately important|Extremely important",
        "Very dissatisfied|Dissatisfied|Neutral|Satisfied|Very satisfied",
        "Never|Rarely|Sometimes|Often|Always",
        "Poor|Fair|Good|Very good|Excellent",
        "low|medium|high",
        "1 - Not important|2|3|4|5 - Very important",
        "Strongly disagree|2|3|4|Strongly agree",
        "Under 18|18–24|25 to 34|65+",
        "Less than $50,000|$50,000-$99,999|$100,000 or more",
        "<30k|30-60k|90-120k|>120k",
        "bis 1.000 €|1.000-2.000 €|2.001-10.000 €",
        "None|1|2|3 or more",
        "Less than once a year|1-5 times a year|Once a month|Twice a week",
        "20代|30代|80歳以上",
        "使わない|1,000円未満|1,000円以上 3,000円未満|1万円以上",
        "High school|Bachelor's degree|Master's degree|PhD",
    ],
)
def test_scales_are_put_in_order(scale):
    answers = scale.split("|")
    assert order_answers([*answers[::-1], "Don't know"]) == tuple(answers)


@pytest.mark.parametrize(
    "choices",
    ["red|green|blue", "Route 66|Route 1|Route 9", "1. Student|2. Teacher|3. Cook", "1|1;4|2,3,7"],
)
def test_plain_choices_have_no_order(choices):
    assert order_answers(choices.split("|")) is None


def test_ids_timestamps_free_text_and_empty_columns_are_set_aside_and_named(saved):
    _, frame, notes = saved(
        base(
            serial=range(101, 101 + N),
            token=[f"R_{n * 7919:x}" for n in range(N)],
            when=draw(["2024-05-01 10:00", "2 May 2024"]),
            comment=[f"I liked day {n} most" for n in range(N)],
            blank=None,
            year=2024,
        )
    )
    assert list(frame) == ["party"]
    for line in ("ids: serial, token", "timestamps: when", "free text: comment", "empty: blank"):
        assert f"Set aside as {line}." in notes
    assert "the same for all, or for all but a few: year" in notes


@pytest.mark.parametrize("separator", [";", ",", ", ", "|"])
def test_a_multi_select_cell_becomes_a_question_for_each_option(saved, separator):
    ticks = [["Spa"], ["Food (local, street)"], ["Spa", "Food (local, street)"], ["Art", "Spa"], []]
    cells = draw([separator.join(ticked) for ticked in ticks])
    _, frame, _ = saved(base(likes=cells))
    assert list(frame)[1:] == ["likes: Art", "likes: Food (local, street)", "likes: Spa"]
    assert list(frame["likes: Spa"] == "yes") == ["Spa" in cell for cell in cells]
    assert list(frame["likes: Spa"].isna()) == [not cell for cell in cells]


def test_commas_inside_answers_and_differences_of_case_make_no_new_answers(saved):
    stages = ["Single", "Single.", "single ", "Married, with children", "Married, with no children"]
    assert len(saved(base(stage=draw(stages)))[1]["stage"].cat.categories) == 3


def test_missing_codes_are_declared_or_recognised_but_a_signed_scale_is_kept(saved):
    frame = base(a=draw([1, 2, 3, -2]), b=draw([1, 2, 3, 99]), c=draw([1, 2, 3, 8]))
    _, frame, notes = saved(frame.assign(d=draw([-2, -1, 0, 1, 2])), missing=[8])
    assert frame[list("abcd")].isna().sum().tolist() == [15, 15, 15, 0]
    assert "Read -2 as no answer in: a." in notes


def test_a_few_words_among_numbers_leave_the_column_a_number(saved):
    ages = [*(str(20 + n % 30) for n in range(N - 4)), "４２", "80+", "#DIV/0!", "old"]
    _, frame, notes = saved(base(age=ages))
    assert frame["age"].tail(4).fillna(0).tolist() == [42, 80, 0, 0]
    assert "words among numbers as no answer in: age" in notes


def test_a_codebook_overrides_and_names_what_it_lacks(saved):
    frame = base(tier=draw(["gold", "blue", "silver"]), job=draw([1, 2, 3], 3))
    codebook = {
        "tier": {"answers": ["blue", "silver", "gold"], "label": "Status"},
        "job": {"codes": {"1": "Student", "2": "Cook"}, "missing": [3]},
    }
    _, found, _ = saved(frame, codebook=codebook)
    assert list(found["Status"] > "blue") == list(frame["tier"] != "blue")
    assert found["job"].value_counts().to_dict() == {"Student": 20, "Cook": 20}
    with pytest.raises(StayrankError, match=r"tier has answers that its codebook lacks.*'gold'"):
        saved(frame, codebook={"tier": {"answers": ["blue", "silver"]}})


def test_columns_that_give_the_target_away_are_set_aside_unless_kept(saved):
    frame = base()
    rests = frame["motive"] == "rest"
    frame["code"] = np.where(rests, "R", "C")
    frame["score"] = 10 * rests + np.random.default_rng(0).random(N).round(4)
    frame["which spa"] = np.where(rests, draw(["hot", "cold"]), None)
    _, found, notes = saved(frame)
    assert list(found) == ["party"]
    assert notes.count("gives the target away") == 3
    _, found, notes = saved(frame, keep=["code"])
    assert list(found) == ["party", "code"]
    assert "code may give the target away" in notes


def test_the_targets_fellow_options_are_set_aside(saved):
    options = pd.get_dummies(draw([1, 2, 3, 4]), prefix="purpose", prefix_sep="", dtype=int)
    _, found, notes = saved(base().join(options), target="purpose1")
    assert list(found) == ["motive", "party"]
    assert "purpose2, purpose3, purpose4" in notes


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("motiv", "such as: motive.*no column 'motiv'"),
        ("same", "one class"),
        ("blank", "blank is empty"),
        ("serial", "60 different answers"),
    ],
)
def test_a_bad_target_is_named(saved, target, message):
    with pytest.raises(StayrankError, match=message):
        saved(base(same="rest", blank=None, serial=range(N)), target=target)


def test_a_qualtrics_export_loses_its_extra_headers_previews_and_records(tmp_path):
    own = ["StartDate", "Status", "Progress", "Finished"]
    rows = [
        [*own, "Q1", "Q2", "Q2"],
        ["Start Date", "Response Type", "Progress", "Finished", "Why?", "With whom?", "More?"],
        [f'{{"ImportId":"{name}"}}' for name in [*own, "QID1", "QID2", "QID3_TEXT"]],
        ["1/1/2024", "Survey Preview", "100", "True", "trial", "solo", "x"],
        *(["1/1/2024", "IP Address", n, "True", *row, "no"] for n, row in enumerate(base().values)),
    ]
    with (tmp_path / "export.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    survey, frame, notes = read(tmp_path / "export.csv", "Q1")
    assert (survey.classes, list(frame), len(frame)) == (("culture", "rest"), ["With whom?"], N)
    assert "1 preview" in notes


def test_spss_labels_and_missing_codes_are_used(tmp_path):
    frame = pd.DataFrame(
        {"why": draw([1, 2], 1), "sat": draw([1, 2, 3, 4, 5, 9]), "sex": draw([1, 2], 2)}
    )
    pyreadstat.write_sav(
        frame.astype(float),
        tmp_path / "survey.sav",
        column_labels={"sat": "Satisfaction"},
        variable_value_labels={
            "why": {1: "Rest", 2: "Culture"},
            "sat": {1: "Awful", 5: "Superb"},
            "sex": {1: "Male", 2: "Female"},
        },
        missing_ranges={"sat": [9]},
    )
    survey, found, _ = read(tmp_path / "survey.sav", "why")
    assert list(np.array(survey.classes)[survey.labels] == "Rest") == list(frame["why"] == 1)
    assert list(found["Satisfaction"].cat.categories) == ["Awful", "2", "3", "4", "Superb"]
    assert list(found["Satisfaction"] > "3") == list(frame["sat"].isin([4, 5]))
    assert list(found["sex"] == "Male") == list(frame["sex"] == 1)


def test_arff_with_quotes_comments_blanks_and_sparse_rows(tmp_path):
    (tmp_path / "survey.arff").write_text(
        "% notes\n@RELATION r\n@attribute 'the party' {solo, 'two, or more', 3}\n"
        "@ATTRIBUTE nights\tinteger [0,9]\n@attribute motive{rest,culture}\n@data\n"
        + "'two, or more',2,rest\n3 , ?,culture\n{1 4}\n{0 'two, or more', 2 culture}\n"
        * 3
    )
    survey, frame, _ = read(tmp_path / "survey.arff")
    assert list(frame["the party"][:4]) == ["two, or more", "3", "solo", "two, or more"]
    assert frame["nights"][:4].fillna(-1).tolist() == [2, -1, 4, 0]
    assert survey.labels[:4].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("name", ["broken.sav", "broken.arff", "broken.xlsx"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"not what its name says")
    with pytest.raises(StayrankError, match=name):
        read(tmp_path / name)


def test_a_folder_of_waves_and_a_workbook_read_as_the_one_csv(saved, tmp_path):
    frame = base(age=draw(["18-24", "25-34", "65+"]), nights=draw([1, 2.5, 7], 3))
    (tmp_path / "waves").mkdir()
    frame[:25].to_csv(tmp_path / "waves" / "a.csv", index=False, sep=";", decimal=",")
    frame[25:].iloc[:, ::-1].to_excel(tmp_path / "waves" / "b.xlsx", index=False)
    pd.testing.assert_frame_equal(read(tmp_path / "waves")[1], saved(frame)[1])


@pytest.mark.parametrize(
    ("name", "target", "respondents", "note"),
    [
        ("qinghai.csv", "purpose1", 814, "purpose2, purpose3, purpose4, purpose5"),
        ("fukui-motive.csv", "motive", 256, "Read as ordered: 年代, 世帯年収"),
        ("birdwatching-qualtrics.csv", "Q9", 440, "7 preview"),
        ("oddjob.sav", "flight_purpose", 1065, "Read as ordered: flight_latest"),
    ],
)
def test_real_surveys_read_as_they_are(name, target, respondents, note):
    _, frame, notes = read(real(f"surveys/{name}"), target)
    assert len(frame) == respondents
    assert note in notes
