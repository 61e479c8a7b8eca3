"""The samplers compared on development sets that the defaults were chosen on.

python benchmarks/surveys_samplers.py DATA
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from mlxtend.data import autompg_data, boston_housing_data
from sklearn import datasets
from sklearn.model_selection import ShuffleSplit, cross_val_score

from stayrank.config.surveys import SurveySource
from stayrank.simulate.surveys import simulate_survey
from stayrank.surveys.survey import read_survey
from stayrank.twice_learning import C45RulesClassifier, TwiceLearningClassifier
from stayrank.twice_learning.sampling import SAMPLERS


def development_sets(data: Path) -> Iterator[tuple[str, object, object, int]]:
    """Each set's name, answers, labels and number of training rows."""
    yield "wine", *datasets.load_wine(return_X_y=True), 110
    yield "wdbc", *datasets.load_breast_cancer(return_X_y=True), 250
    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    yield "progression", X, y > 170, 220
    X, y = boston_housing_data()
    yield "housing", X, y > 23, 250
    X, y = autompg_data()
    yield "car origin", np.column_stack([X[:, :6], y]), X[:, 6], 200
    for name in ("airline121", "vacmot121"):
        survey = read_survey(SurveySource(path=str(data / "uci" / f"{name}.arff"), target="TARGET"))
        yield name, survey.frame(), survey.labels, 90
    paper = simulate_survey(2000, seed=5)
    yield "simulated survey", paper.drop(columns="Motive"), paper["Motive"], 121
    rng, n = np.random.default_rng(0), 3000
    X = rng.integers(1, 6, (n, 10))
    y = ((X[:, 0] > 3) ^ (X[:, 1] > 2)) | ((X[:, 2] == 5) & (X[:, 3] < 3))
    yield "simulated interaction", X, y ^ (rng.random(n) < 0.08), 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds uci/")
    parser.add_argument("--splits", type=int, default=4)
    given, rows = parser.parse_args(), []
    learners = {name: TwiceLearningClassifier(sampler=name) for name in SAMPLERS}
    for name, X, y, size in development_sets(given.data):
        splits = ShuffleSplit(
            given.splits, train_size=size, test_size=len(y) - size, random_state=0
        )
        for method, learner in ({"plain": C45RulesClassifier()} | learners).items():
            rows.append(
                (name, method, 100 - 100 * cross_val_score(learner, X, y, cv=splits).mean())
            )
    table = pd.DataFrame(rows, columns=["set", "method", "error"])
    table = table.pivot(index="set", columns="method", values="error")
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string(), f"\n{time.process_time():.0f} s CPU")


if __name__ == "__main__":
    main()
