"""Numbers without labels, which may be codes or quantities."""

import numpy as np
import pandas as pd

from stayrank.config.surveys import CodebookEntry, SurveySource
from stayrank.surveys.survey import read_survey
from stayrank.twice_learning import C45RulesClassifier


def survey_of(tmp_path, jobs, **settings):
    random = np.random.default_rng(0)
    job = random.integers(0, 6, 120)
    columns = {
        "job": np.array(jobs)[job],
        "age": random.integers(18, 70, 120),
        "nights": random.choice(["1", "2", "3", "4+"], 120),
        "motive": np.where(np.isin(job, [1, 4]) ^ (random.random(120) < 0.1), "rest", "work"),
    }
    pd.DataFrame(columns).to_csv(tmp_path / "survey.csv", index=False)
    return read_survey(SurveySource(path=str(tmp_path / "survey.csv"), target="motive", **settings))


def test_unlabelled_codes_are_categories_and_the_notes_say_what_was_assumed(tmp_path):
    survey = survey_of(tmp_path, [1, 2, 3, 4, 5, 6])
    kinds = {question.name: question.kind for question in survey.questions}
    assert (kinds["job"], kinds["age"]) == ("nominal", "number")
    assert kinds["nights"] != "nominal"
    notes = [note for _, note in survey.notes]
    assert any("as categories" in note and note.endswith(": job.") for note in notes)
    assert any("as quantities" in note and "age" in note for note in notes)

    declared = survey_of(tmp_path, range(6), codebook={"job": CodebookEntry(kind="number")})
    assert declared.questions[0].kind == "number"
    assert not any("job" in note for _, note in declared.notes)


def test_how_the_codes_were_numbered_changes_no_prediction(tmp_path):
    def predictions(jobs):
        survey = survey_of(tmp_path, jobs)
        return C45RulesClassifier().fit(survey.frame(), survey.labels).predict(survey.frame())

    assert (predictions([1, 2, 3, 4, 5, 6]) == predictions([30, 11, 5, 42, 12, 7])).all()
