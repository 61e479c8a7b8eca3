"""C4.5 rules and twice-learning as scikit-learn classifiers over data frames."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from stayrank.surveys.answers import answer_key, is_unanswered
from stayrank.surveys.questions import Question
from stayrank.surveys.scales import order_answers
from stayrank.twice_learning.c45rules import c45_rules, generalise, tree_rules
from stayrank.twice_learning.cases import Cases
from stayrank.twice_learning.ensemble import Ensemble
from stayrank.twice_learning.rules import Clause, RuleSet, first_met
from stayrank.twice_learning.sampling import SAMPLERS
from stayrank.twice_learning.selection import RuleListSearch
from stayrank.twice_learning.splits import gain_ratios
from stayrank.twice_learning.teacher import teach
from stayrank.twice_learning.tree import TreeLearner

MAX_RULES = 100


@dataclass(frozen=True)
class Rule:
    """A learned rule. Its figures count the real training rows for which it is the first met."""

    text: str
    conditions: list[str]
    label: Any
    respondents: int
    coverage: float
    accuracy: float

    def __str__(self) -> str:
        return self.text


def _question(name: str, column: pd.Series) -> Question:
    if isinstance(column.dtype, pd.CategoricalDtype):
        answers = tuple(dict.fromkeys(map(str, column.cat.categories)))
        return Question(name, "ordered" if column.cat.ordered else "nominal", answers)
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        return Question(name, "number")
    given = {str(answer) for answer in column.dropna().unique()}
    answers = tuple(sorted(answer for answer in given if not is_unanswered(answer_key(answer))))
    if len(answers) > 2 and pd.to_numeric(pd.Series(answers), errors="coerce").notna().all():
        return Question(name, "number")
    scale = order_answers(answers)
    return Question(name, "ordered", scale) if scale else Question(name, "nominal", answers)


class _RuleClassifier(ClassifierMixin, BaseEstimator):
    """Numbers and ordered categories are split at thresholds, and so is text that forms a scale.

    Other columns are nominal. A missing or unseen answer meets no condition.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _learn(self, cases: Cases, labels: np.ndarray) -> list[Clause]:
        raise NotImplementedError

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            rows = np.array(X, dtype=object) if isinstance(X, list) else X
            X = pd.DataFrame(check_array(rows, dtype=None, ensure_all_finite=False))
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X.infer_objects()

    def _answers(self, frame: pd.DataFrame, questions: tuple[Question, ...]) -> np.ndarray:
        return np.column_stack([q.read(frame.iloc[:, j])[0] for j, q in enumerate(questions)])

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rules. Survey weights are relative: doubling them all changes nothing."""
        self._validate_params()
        frame, y = self._frame(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(frame, y)
        if not frame.size:
            raise ValueError(f"X has shape {frame.shape}; give at least one row and one column.")
        if (unlabelled := pd.isna(y)).any():
            raise ValueError(f"y is NaN or missing in {unlabelled.sum()} rows. Leave them out.")
        check_classification_targets(pd.Series(y).infer_objects().to_numpy())
        self.classes_, labels = np.unique(y, return_inverse=True)
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(frame.shape[1])])
        questions = tuple(_question(name, frame.iloc[:, j]) for j, name in enumerate(names))
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        if weights.shape != y.shape or not (np.isfinite(weights) & (weights > 0)).all():
            raise ValueError("Give each row a sample_weight above zero, or leave the row out.")
        cases = Cases.of(questions, self._answers(frame, questions), weights)
        clauses = self._learn(cases, labels)
        rules = RuleSet(
            questions, tuple(map(str, self.classes_)), tuple(map(cases.decode, clauses))
        )
        counts = np.zeros((len(clauses), len(self.classes_)))
        np.add.at(counts, (fired := first_met(clauses, cases.codes), labels), cases.weights)
        described = [
            Rule(
                rules.text(clause),
                rules.phrases(clause),
                self.classes_[clause.outcome],
                int((fired == place).sum()),
                float(count.sum() / len(labels)),
                float(count[clause.outcome] / count.sum()) if count.any() else np.nan,
            )
            for place, (clause, count) in enumerate(zip(rules.clauses, counts, strict=True))
        ]
        self.rule_set_, self.class_counts_ = rules, counts
        self.rules_, self.default_rule_ = described[:-1], described[-1]
        return self

    def encode(self, X: Any) -> np.ndarray:
        """Each cell's number, or its answer's place among those of `fit`; NaN if it has none."""
        check_is_fitted(self)
        return self._answers(self._frame(X, reset=False), self.rule_set_.questions)

    def apply(self, X: Any) -> np.ndarray:
        """The position in `rules_` of the rule that fires; `len(rules_)` for the default."""
        answers = self.encode(X)
        return first_met(self.rule_set_.clauses, answers)

    def predict(self, X: Any) -> np.ndarray:
        fired = self.apply(X)
        return self.classes_[np.array([c.outcome for c in self.rule_set_.clauses])[fired]]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The smoothed class shares of the fired rule's real rows, with its own class on top."""
        fired, counts = self.apply(X), self.class_counts_ + 1
        own = np.arange(len(counts)), [clause.outcome for clause in self.rule_set_.clauses]
        counts[own] = counts.max(axis=1) + 1e-6
        return (counts / counts.sum(axis=1, keepdims=True))[fired]


class C45RulesClassifier(_RuleClassifier):
    """C4.5 rules (Quinlan 1993).

    Args:
        confidence: Of the pessimistic error estimates. Lower values prune more.
        min_cases: A test needs two branches with at least this many rows.

    Attributes:
        rules_: The rules in order, without `default_rule_`.
        tree_: The pruned tree that they were drawn from.
        gain_ratios_: Each column's gain ratio.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "confidence": [Interval(Real, 0, 0.5, closed="right")],
        "min_cases": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(self, *, confidence: float = 0.25, min_cases: int = 2) -> None:
        self.confidence = confidence
        self.min_cases = min_cases

    def _learn(self, cases: Cases, labels: np.ndarray) -> list[Clause]:
        learner = TreeLearner(cases, labels, len(self.classes_), self.min_cases, self.confidence)
        self.tree_, self.gain_ratios_ = learner.learn(), gain_ratios(cases, labels)
        rules = generalise(self.tree_.paths(), cases, labels, self.confidence)
        return c45_rules(rules, cases, labels)


class TwiceLearningClassifier(_RuleClassifier):
    """C4.5 Rule-PANE (Zhou and Jiang 2003): rules learned from a neural network ensemble.

    Args:
        max_rules: The most rules, besides the default. "auto" allows as many as C4.5 rules need on
            the same rows, at least two more than the classes and at most 100. None selects them as
            C4.5 does, which with `sampler="uniform"` is the paper's method.
        sampler: How virtual rows are drawn: `neighbours`, `marginal` or `uniform`.
        n_virtual: The number of virtual rows.
        n_networks: The number of bagged networks.

    Attributes:
        rules_: The rules in order, without `default_rule_`.
        ensemble_: The networks.
        gain_ratios_: Each column's gain ratio on the rows that the ensemble labelled.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "max_rules": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"}), None],
        "sampler": [StrOptions(set(SAMPLERS))],
        "n_virtual": [Interval(Integral, 0, None, closed="left")],
        "n_networks": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        max_rules: int | Literal["auto"] | None = "auto",
        sampler: str = "neighbours",
        n_virtual: int = 4000,
        n_networks: int = 10,
        random_state: Any = 0,
    ) -> None:
        self.max_rules = max_rules
        self.sampler = sampler
        self.n_virtual = n_virtual
        self.n_networks = n_networks
        self.random_state = random_state

    def _learn(self, cases: Cases, labels: np.ndarray) -> list[Clause]:
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        self.ensemble_ = Ensemble.fit(cases, labels, self.n_networks, rng)
        virtual = SAMPLERS[self.sampler](
            cases, self.ensemble_.inputs(cases.answers), self.n_virtual, rng
        )
        enlarged = cases.with_codes(np.vstack([cases.codes, virtual]))
        if self.max_rules is None:
            taught = self.ensemble_.probabilities(enlarged.answers).argmax(axis=1)
            self.gain_ratios_ = gain_ratios(enlarged, taught)
            return c45_rules(tree_rules(enlarged, taught), enlarged, taught)
        beliefs = teach(self.ensemble_, cases, labels, enlarged, rng)
        taught = beliefs.argmax(axis=1)
        self.gain_ratios_ = gain_ratios(enlarged, taught)
        own = tree_rules(cases, labels)
        plain = c45_rules(own, cases, labels)
        # A leaf of under 1 row in 500 would not earn a place in a short list.
        candidates = [*tree_rules(enlarged, taught, max(2, len(taught) / 500)), *own]
        budget = min(max(len(plain) - 1, len(self.classes_) + 2), MAX_RULES)
        search = RuleListSearch(enlarged, beliefs, cases, labels, candidates, plain)
        return search.select(budget if self.max_rules == "auto" else self.max_rules)
