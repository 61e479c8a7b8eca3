"""Time to learn rules and to evaluate a survey, on simulated respondents, beside a CART tree.

python benchmarks/surveys_speed.py
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from stayrank.config.surveys import SurveySettings, SurveySource
from stayrank.simulate.surveys import simulate_survey
from stayrank.surveys.survey import read_survey
from stayrank.twice_learning import C45RulesClassifier, TwiceLearningClassifier
from stayrank.twice_learning.analysis import analyse


def measure(name: str, job: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    job()
    print(f"{name:<52}{time.process_time() - cpu:6.2f} s CPU{time.perf_counter() - wall:7.2f} s")


def main() -> None:
    survey = simulate_survey(5000)
    X, y = survey.drop(columns="Motive"), survey["Motive"]
    cart = DecisionTreeClassifier(random_state=0)
    measure("scikit-learn's CART tree, 5,000 rows by 14", lambda: cart.fit(pd.get_dummies(X), y))
    measure("C4.5 rules, 5,000 rows by 14", lambda: C45RulesClassifier().fit(X, y))
    measure("twice-learning, 5,000 rows by 14", lambda: TwiceLearningClassifier().fit(X, y))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "survey.csv")
        simulate_survey(121).to_csv(path, index=False)
        source = SurveySource(path=str(path), target="Motive")
        measure(
            "whole evaluation, 121 rows", lambda: analyse(read_survey(source), SurveySettings())
        )


if __name__ == "__main__":
    main()
