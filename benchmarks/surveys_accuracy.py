"""Cross-validated error on the six UCI sets, beside Weka's J48; or on the real surveys.

python benchmarks/surveys_accuracy.py DATA [--surveys] [--repeats 3] [--paper]
"""

import argparse
import time
from pathlib import Path

import pandas as pd

from stayrank.config.surveys import SurveySource
from stayrank.surveys.formats import read_exports
from stayrank.surveys.survey import read_survey
from stayrank.twice_learning import TwiceLearningClassifier
from stayrank.twice_learning.evaluation import METHODS, PLAIN, TWICE, evaluate

# Error % of J48 in Weka 3.6 with its defaults, from one ten-fold cross-validation.
J48 = {
    "vote": 3.2,
    "breast-w": 5.4,
    "diabetes": 26.8,
    "hepatitis": 19.4,
    "heart-statlog": 21.9,
    "iris": 7.3,
}
SURVEYS = {
    "fukui-motive.csv": "motive",
    "qinghai.csv": "purpose1",
    "birdwatching-qualtrics.csv": "Q9",
    "oddjob.sav": "flight_purpose",
}


def last_column(path: Path) -> str:
    return [*read_exports(SurveySource(path=str(path), target=""), [])[0].headings][-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds uci/ and surveys/")
    parser.add_argument("--surveys", action="store_true")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--paper", action="store_true", help="its sampler and rule selection")
    given = parser.parse_args()
    if given.surveys:
        targets = {given.data / "surveys" / name: target for name, target in SURVEYS.items()}
    else:
        paths = [given.data / "uci" / f"{name}.arff" for name in J48]
        targets = {path: last_column(path) for path in paths}
    learner = TwiceLearningClassifier()
    if given.paper:
        learner.set_params(sampler="uniform", max_rules=None)
    rows = {}
    for path, target in targets.items():
        start = time.process_time()
        survey = read_survey(SurveySource(path=str(path), target=target))
        result = evaluate(survey.frame(), survey.labels, learner, repeats=given.repeats)
        rows[path.stem] = {method: 100 * result.error(method) for method in METHODS} | {
            "J48": J48.get(path.stem),
            "plain rules": result.rules[PLAIN].mean(),
            "twice rules": result.rules[TWICE].mean(),
            "CPU s": time.process_time() - start,
        }
    table = pd.DataFrame(rows, dtype=float).T.dropna(axis="columns")
    table.loc["mean"] = table.mean()
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
