"""The paper's comparison of five methods, by cross-validation and corrected t-tests."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtr
from sklearn.base import clone

from stayrank.folds import deal_folds
from stayrank.twice_learning.cases import Cases
from stayrank.twice_learning.estimators import C45RulesClassifier, TwiceLearningClassifier
from stayrank.twice_learning.trust import MAJORITY as MAJORITY

LEARNERS = BAYES, PLAIN, NETWORK, ENSEMBLE, TWICE = (
    "naive Bayes",
    "C4.5 rules",
    "neural network",
    "network ensemble",
    "twice-learning",
)
METHODS = (MAJORITY, *LEARNERS)
DELIVERED = "delivered rules"
RESAMPLES = 500


def naive_bayes(cases: Cases, labels: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Label new answers by argmax P(class) Π P(answer | class), skipping blanks."""
    members = np.eye(labels.max() + 1)[labels] * cases.weights[:, None]
    scores = np.tile(np.log(members.sum(axis=0) + 1), (len(answers), 1))
    for j, (question, levels) in enumerate(zip(cases.questions, cases.levels, strict=True)):
        known, asked = ~np.isnan(cases.codes[:, j]), ~np.isnan(answers[:, j])
        old, new, weights = cases.answers[known, j], answers[asked, j], members[known]
        if question.kind != "number":
            counts = np.ones((len(levels), members.shape[1]))
            np.add.at(counts, old.astype(int), weights)
            scores[asked] += np.log(counts / counts.sum(axis=0))[new.astype(int)]
        elif len(levels) > 1:
            weights = weights + 1e-9  # a class that never answers takes everyone's distribution
            mean = old @ weights / weights.sum(axis=0)
            variance = ((old[:, None] - mean) ** 2 * weights).sum(axis=0) / weights.sum(axis=0)
            variance = np.maximum(variance, np.diff(levels).mean() ** 2 / 12)  # that of rounding
            scores[asked] -= ((new[:, None] - mean) ** 2 / variance + np.log(variance)) / 2
    return scores.argmax(axis=1)


@dataclass(frozen=True)
class Evaluation:
    """The results of each fold.

    Attributes:
        errors: (folds × repeats, methods). The share of a fold that a method got wrong.
        rules: The same, for the number of rules of the two methods that have them.
        sizes: The weight of each fold.
        choice_cost: What choosing the kind of rules that erred less adds to that kind's error.
    """

    errors: pd.DataFrame
    rules: pd.DataFrame
    sizes: np.ndarray
    folds: int
    choice_cost: float = 0.0

    @property
    def chosen(self) -> str:
        """The kind of rules that errs less or, in a tie, has fewer."""
        return min((TWICE, PLAIN), key=lambda kind: (self.error(kind), self.rules[kind].mean()))

    def error(self, method: str) -> float:
        return round(float(np.average(self.errors[method], weights=self.sizes)), 12)

    def standard_error(self, values: pd.Series) -> float:
        """Nadeau and Bengio's (2003): folds share training rows, so they vary too little."""
        return float(np.sqrt(values.var() * (1 / len(values) + 1 / (self.folds - 1))))

    def p_value(self, method: str, other: str) -> float:
        gaps = self.errors[method] - self.errors[other]
        if (spread := self.standard_error(gaps)) < 1e-12:
            return float(abs(gaps.mean()) < 1e-12)
        return float(2 * stdtr(len(gaps) - 1, -abs(gaps.mean()) / spread))

    def error_table(self) -> pd.DataFrame:
        rows = [(m, self.error(m), self.standard_error(self.errors[m])) for m in METHODS]
        table = pd.DataFrame(rows, columns=["method", "error", "standard_error"])
        table = table.assign(rules=table["method"].map(self.rules.mean()))
        delivered = table[table["method"] == self.chosen].assign(method=DELIVERED)
        delivered["error"] += self.choice_cost
        return pd.concat([table, delivered], ignore_index=True)

    def p_value_table(self) -> pd.DataFrame:
        rows = [
            (method, other, self.error(method) - self.error(other), self.p_value(method, other))
            for other, method in combinations(METHODS, 2)
        ]
        return pd.DataFrame(rows, columns=["method", "other", "difference", "p_value"])


def choice_cost(losses: np.ndarray, weights: np.ndarray, seed: int = 0) -> float:
    """Estimate by how much the lowest error among some methods understates that of choosing it.

    Each bootstrap sample of respondents chooses a method, and those left out of the sample score
    it (Tsamardinos, Greasidou and Borboudakis 2018). `losses` is (respondents, methods).
    """
    rng, n, excess = np.random.default_rng(seed), len(weights), []
    best = (weights @ losses).argmin()
    for _ in range(RESAMPLES):
        drawn = np.bincount(rng.integers(n, size=n), minlength=n)
        chosen, left = ((drawn * weights) @ losses).argmin(), weights * (drawn == 0)
        excess.append(left @ (losses[:, chosen] - losses[:, best]) / max(left.sum(), 1e-9))
    return max(float(np.mean(excess)), 0.0)


def evaluate(
    frame: pd.DataFrame,
    labels: np.ndarray,
    learner: TwiceLearningClassifier,
    folds: int = 10,
    repeats: int = 1,
    seed: int = 0,
    weights: np.ndarray | None = None,
) -> Evaluation:
    """Cross-validate every method. All that is learned or tuned sees only the training rows."""
    folds, errors, rules, sizes = min(folds, len(labels)), [], [], []
    weights = np.ones(len(labels)) if weights is None else weights
    losses = np.zeros((len(labels), 2))
    dealt = (deal_folds(labels, None, folds, seed + repeat) for repeat in range(repeats))
    for test in (fold == number for fold in dealt for number in range(folds)):
        old, new = frame[~test], frame[test]
        plain = C45RulesClassifier().fit(old, labels[~test], weights[~test])
        twice = clone(learner).fit(old, labels[~test], weights[~test])
        classes, known = np.unique(labels[~test], return_inverse=True)
        cases = Cases.of(twice.rule_set_.questions, twice.encode(old), weights[~test])
        answers = twice.encode(new)
        guesses = {
            MAJORITY: classes[np.bincount(known, cases.weights).argmax()],
            BAYES: classes[naive_bayes(cases, known, answers)],
            PLAIN: plain.predict(new),
            NETWORK: classes[twice.ensemble_.probabilities(answers, single=True).argmax(axis=1)],
            ENSEMBLE: classes[twice.ensemble_.probabilities(answers).argmax(axis=1)],
            TWICE: twice.predict(new),
        }
        wrong = pd.DataFrame({method: guess != labels[test] for method, guess in guesses.items()})
        errors.append(weights[test] @ wrong.astype(float) / weights[test].sum())
        losses[test] += wrong[[TWICE, PLAIN]].to_numpy() / repeats
        rules.append({PLAIN: len(plain.rules_), TWICE: len(twice.rules_)})
        sizes.append(weights[test].sum())
    cost = choice_cost(losses, weights, seed)
    return Evaluation(pd.DataFrame(errors), pd.DataFrame(rules), np.array(sizes), folds, cost)
