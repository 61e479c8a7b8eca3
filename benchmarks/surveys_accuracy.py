"""Cross-validated error on the six UCI sets, beside Weka's J48; on the real surveys; or on files.

    python benchmarks/surveys_accuracy.py DATA [--surveys] [--repeats 3] [--folds 10] [--paper]
    python benchmarks/surveys_accuracy.py FILE... [--repeats 3] [--folds 10]

A file is ARFF, or KEEL's `.dat` without a header, with its class last. At most 1,000 rows are used.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd

from stayrank.config.surveys import SurveySource
from stayrank.surveys.formats import read_exports
from stayrank.surveys.survey import Survey, read_survey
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


def read_set(path: Path, target: str | None) -> Survey:
    with tempfile.TemporaryDirectory() as folder:
        if path.suffix == ".dat":
            rows, path = pd.read_csv(path, header=None).add_prefix("x"), Path(folder, "set.csv")
            rows.sample(min(len(rows), 1000), random_state=0).to_csv(path, index=False)
        source = SurveySource(path=str(path), target="")
        target = target or [*read_exports(source, [])[0].headings][-1]
        return read_survey(source.model_copy(update={"target": target}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", help="a folder with uci/ and surveys/")
    parser.add_argument("--surveys", action="store_true")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--paper", action="store_true", help="its sampler and rule selection")
    given = parser.parse_args()
    data, targets = given.paths[0], dict.fromkeys(given.paths)
    if given.surveys:
        targets = {data / "surveys" / name: target for name, target in SURVEYS.items()}
    elif data.is_dir():
        targets = {data / "uci" / f"{name}.arff": None for name in J48}
    learner = TwiceLearningClassifier()
    if given.paper:
        learner.set_params(sampler="uniform", max_rules=None)
    rows = {}
    for path, target in targets.items():
        start = time.process_time()
        survey = read_set(path, target)
        result = evaluate(survey.frame(), survey.labels, learner, given.folds, given.repeats)
        rows[path.stem] = {method: 100 * result.error(method) for method in METHODS} | {
            "classes": len(survey.classes),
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
