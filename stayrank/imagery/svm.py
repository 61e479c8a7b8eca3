"""A calibrated support vector machine over several views of each place."""

from typing import Self

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from stayrank.errors import InputError
from stayrank.folds import deal_folds

MIN_GROUPS_A_CLASS = 2
_SPREAD_FLOOR = 0.3  # of the mean spread, so that a feature that hardly varies is not blown up
_ROWS_AT_ONCE = 2_000


def fewest_groups(labels: np.ndarray, groups: np.ndarray) -> int:
    """The number of groups that show the rarest class; 0 if there is only one class."""
    counts = [len(np.unique(groups[labels == label])) for label in np.unique(labels)]
    return min(counts) if len(counts) > 1 else 0


class _OneView:
    """Radial-basis machines, one for each class in `targets`, on features of shape (n, d)."""

    def __init__(self, features: np.ndarray, targets: np.ndarray, C: float) -> None:
        features = features.astype(float)
        self._mean, spread = features.mean(axis=0), features.std(axis=0)
        self._scale = spread + _SPREAD_FLOOR * spread.mean() + 1e-9
        self._known = (features - self._mean) / self._scale
        self._gamma = 0.5 / max(self._known.var(axis=0).sum(), 1e-9)
        self._kernel = rbf_kernel(self._known, gamma=self._gamma)
        self._targets, self._C = targets, C
        self._weights, self._bias = self._train(np.arange(len(features)))

    def _train(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights, bias = np.zeros(self._targets.shape), np.zeros(self._targets.shape[1])
        for column, target in enumerate(self._targets[rows].T):
            if target.any() and not target.all():
                machine = SVC(C=self._C, kernel="precomputed", class_weight="balanced")
                machine.fit(self._kernel[np.ix_(rows, rows)], target)
                weights[rows[machine.support_], column] = machine.dual_coef_[0]
                bias[column] = machine.intercept_[0]
        return weights, bias

    def held_out_margins(self, folds: np.ndarray) -> np.ndarray:
        margins = np.zeros(self._targets.shape)
        for fold in np.unique(folds):
            weights, bias = self._train(np.flatnonzero(folds != fold))
            margins[folds == fold] = self._kernel[folds == fold] @ weights + bias
        return margins

    def margins(self, features: np.ndarray) -> np.ndarray:
        scaled = (features - self._mean) / self._scale
        return rbf_kernel(scaled, self._known, gamma=self._gamma) @ self._weights + self._bias


def seen(views: np.ndarray) -> np.ndarray:
    """Which images there are, shape (places, views)."""
    return ~np.isnan(views[:, :, 0])


class MultiViewSvm:
    """An SVM for each view, joined by a logistic regression on their held-out margins.

    With one view that is Platt scaling. `views` have shape (places, views, features), with NaN
    for an image that is absent, whose margin then counts as the average one.
    """

    def __init__(self, C: float = 10.0) -> None:
        self.C = C

    def fit(
        self,
        views: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> Self:
        """`weights` undo any oversampling of a class, so that probabilities stay true."""
        self.classes, codes = np.unique(labels, return_inverse=True)
        if fewest_groups(codes, groups) < MIN_GROUPS_A_CLASS:
            problem = (
                f"It takes two classes, with usable images of {MIN_GROUPS_A_CLASS} places each."
            )
            raise InputError(problem, "Label more images.")
        weights = np.ones(len(codes)) if weights is None else weights / weights.mean()
        self.shares = np.bincount(codes, weights) / weights.sum()
        wanted = np.arange(len(self.classes)) if len(self.classes) > 2 else np.array([1])
        targets, folds, present = codes[:, None] == wanted, deal_folds(codes, groups), seen(views)
        self._machines: dict[int, tuple[_OneView, np.ndarray]] = {}
        margins = np.zeros((*present.shape, len(wanted)))
        for view, rows in enumerate(present.T):
            if rows.any():
                machine = _OneView(views[rows, view], targets[rows], self.C)
                held_out = machine.held_out_margins(folds[rows])
                average = np.average(held_out, axis=0, weights=weights[rows])
                self._machines[view] = machine, average
                margins[rows, view] = held_out - average
        self._shape = margins.shape[1:]
        self._calibration = LogisticRegression(C=30, max_iter=1_000)
        self._calibration.fit(margins.reshape(len(codes), -1), codes, weights)
        return self

    def probabilities(self, views: np.ndarray) -> np.ndarray:
        """Shape (places, classes). A place without an image gets the classes' shares."""
        present = seen(views)
        margins = np.zeros((len(views), *self._shape))
        for view, (machine, average) in self._machines.items():
            rows = np.flatnonzero(present[:, view])
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                some = rows[start : start + _ROWS_AT_ONCE]
                margins[some, view] = machine.margins(views[some, view]) - average
        found = self._calibration.predict_proba(margins.reshape(len(views), -1))
        has_image = present[:, list(self._machines)].any(axis=1, keepdims=True)
        return np.where(has_image, found, self.shares)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The class most above its usual share, which is best for balanced accuracy."""
        lift = probabilities / self.shares + 1e-9 * self.shares  # a tie goes to the commonest
        return self.classes[lift.argmax(axis=1)]
