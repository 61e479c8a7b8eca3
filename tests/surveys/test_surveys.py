import json
import subprocess
import sys

import pandas as pd
import pytest
from support import ROOT, command, stayrank

from stayrank.config import load_settings
from stayrank.errors import ModelError
from stayrank.lake import Lake
from stayrank.releases.motives import stored_rules
from stayrank.schemas.surveys import CHART_FOLDER, MOTIVE_ERRORS, MOTIVE_RULES, MOTIVE_TABLES
from stayrank.simulate.surveys import RULES, simulate_survey
from stayrank.tasks.surveys import learn_motives
from stayrank.twice_learning.prediction import predict_motive

SETTINGS = """
[sources.surveys]
path = "survey.csv"
target = "Motive"
questionnaire = "paper"
[surveys]
folds = 3
virtual_rows = 400
networks = 3
"""


def project(folder):
    survey = simulate_survey(90, noise=0.05)
    survey.assign(
        Email=[f"person{n}@example.org" for n in survey.index],
        Comment=[f"private remark {n}" for n in survey.index],
        More=["private remark of my own"] + ["no", "yes"] * 44 + ["no"],
    ).to_csv(folder / "survey.csv", index=False)
    (folder / "stayrank.toml").write_text(SETTINGS)
    return load_settings(folder / "stayrank.toml")


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    settings = project(folder)
    assert learn_motives.fn(settings).status == "done"
    return folder, settings, Lake(settings.lake)


def test_without_noise_every_simulated_respondent_meets_a_rule_of_their_motive():
    survey = simulate_survey(200, noise=0)
    met = [
        survey[list(tests)].isin(tests).all(axis=1) & (survey["Motive"] == motive)
        for tests, motive in RULES
    ]
    assert pd.concat(met, axis=1).any(axis=1).all()
    assert min(map(sum, met)) > 20


def test_the_stage_writes_plain_tables_and_charts_and_nothing_personal(learned):
    folder, _, lake = learned
    tables = {t.name: pd.read_parquet(folder / "data_lake" / t.name) for t in MOTIVE_TABLES}
    assert tables["motive_rules"]["respondents"].sum() == 90
    assert tables["motive_errors"]["is_delivered"].sum() == 1
    assert (len(tables["motive_p_values"]), len(tables["motive_importance"])) == (15, 15)
    assert len(lake.store.names(CHART_FOLDER)) == 4
    stored = str([table.to_dict() for table in tables.values()]) + str(lake.footer(MOTIVE_RULES))
    assert "example.org" not in stored
    assert "private remark" not in stored


def test_the_stored_model_repeats_the_rule_tables_counts(learned):
    folder, _, lake = learned
    done = command("motive", "survey.csv", "--format", "json", cwd=folder)
    predicted = pd.DataFrame(json.loads(done.stdout))
    right = predicted["motive"] == pd.read_csv(folder / "survey.csv")["Motive"]
    rules = lake.read(MOTIVE_RULES).query("respondents > 0")
    assert right.groupby(predicted["number"]).size().tolist() == rules["respondents"].tolist()
    assert right.groupby(predicted["number"]).mean().tolist() == rules["accuracy"].tolist()
    answers = simulate_survey(90, noise=0.05).drop(columns="Motive").iloc[0].dropna()
    typed = {name.lower(): answer.upper().replace("–", "-") for name, answer in answers.items()}
    assert predict_motive(stored_rules(lake), typed) == tuple(predicted.loc[0, ["motive", "rule"]])


def test_an_unknown_question_or_answer_or_no_model_is_named(learned, tmp_path):
    lake = learned[2]
    assert predict_motive(stored_rules(lake), {})[1].startswith("OTHERWISE")
    with pytest.raises(ModelError, match=r"Student.*Occupation has no such answer.*Astronaut"):
        predict_motive(stored_rules(lake), {"Occupation": "Astronaut"})
    with pytest.raises(ModelError, match="no question 'Agee'"):
        predict_motive(stored_rules(lake), {"Agee": "18-24"})
    with pytest.raises(ModelError, match="No motive rules"):
        stored_rules(Lake(tmp_path))


def test_predicting_loads_no_learner():
    code = (
        "import sys, stayrank.twice_learning.prediction, stayrank.releases.motives\n"
        "print({'sklearn', 'scipy', 'matplotlib'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.strip() == "set()"


def test_the_flow_repairs_a_broken_run_and_forgets_a_removed_source(tmp_path, prefect_server):
    from stayrank.flows.surveys import surveys

    settings = project(tmp_path)
    lake = Lake(settings.lake)
    surveys(str(tmp_path / "stayrank.toml"))
    first = lake.digest(*MOTIVE_TABLES)
    assert learn_motives.fn(settings).status == "unchanged"
    lake.delete(MOTIVE_ERRORS)
    assert learn_motives.fn(settings).status == "done"
    assert lake.digest(*MOTIVE_TABLES) == first
    (tmp_path / "stayrank.toml").write_text("")
    assert learn_motives.fn(load_settings(tmp_path / "stayrank.toml")).status == "skipped"
    assert lake.digest(*MOTIVE_TABLES) == lake.store.names(CHART_FOLDER) == []


def test_the_command_needs_no_settings_and_its_model_predicts_unseen_answers(tmp_path):
    party = ["$solo_{$", "[b]family"] * 20
    motive = ["culture", "rest"] * 17 + ["rest", "culture", "rest", "work", "work", "work"]
    pd.DataFrame({"party": party, "why": motive}).to_csv(tmp_path / "a.csv", index=False)
    options = ["--folds", 4, "--save", "model.json", "--charts", "charts", "--format", "json"]
    done = stayrank("survey", "a.csv", "--target", "why", *options, cwd=tmp_path)
    result = json.loads(done.stdout)
    assert any("IF party = $solo_{$ THEN culture" in row["rule"] for row in result["rules"])
    assert result["errors"][-1]["method"] == "delivered rules"
    assert "Only 3 of the respondents answer 'work'" in done.stderr
    assert (tmp_path / "charts" / "rules.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "new.csv").write_text("party\n[b]family\nschool trip\n")
    done = command("motive", "new.csv", "--model", "model.json", "--format", "json", cwd=tmp_path)
    known, unseen = json.loads(done.stdout)
    assert (known["motive"], unseen["rule"][:9]) == ("rest", "OTHERWISE")
    assert "'school trip'" in done.stderr
