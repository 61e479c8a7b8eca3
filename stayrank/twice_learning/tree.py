"""The C4.5 decision tree: growing it, and pruning it by pessimistic error."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy.special import betaincinv

from stayrank.twice_learning.cases import Cases
from stayrank.twice_learning.rules import Clause, Condition, tightest
from stayrank.twice_learning.splits import TINY, score_splits

MAX_DEPTH = 100


@lru_cache(maxsize=2**16)
def pessimistic_rate(errors: float, cases: float, confidence: float) -> float:
    """Return Quinlan's U_CF(E, N): the rate p at which P(Binomial(N, p) ≤ E) = CF."""
    if cases - errors < TINY:
        return 1.0
    return float(betaincinv(errors + 1, cases - errors, 1 - confidence))


@dataclass
class Node:
    """The weight of each class that reaches a node, and its branches; a leaf has none."""

    counts: np.ndarray
    branches: dict[Condition, "Node"] = field(default_factory=dict)

    @property
    def errors(self) -> float:
        return float(self.counts.sum() - self.counts.max())

    def paths(self, above: tuple[Condition, ...] = ()) -> Iterator[Clause]:
        """A rule for each leaf."""
        if not self.branches and self.counts.any():
            yield Clause(tightest(above), int(self.counts.argmax()))
        for condition, child in self.branches.items():
            yield from child.paths((*above, condition))


@dataclass(frozen=True)
class TreeLearner:
    """Grows and prunes on weighted rows. A row with no answer goes down every branch in part."""

    cases: Cases
    labels: np.ndarray
    n_classes: int
    min_cases: float = 2
    confidence: float = 0.25

    def learn(self, prune: bool = True) -> Node:
        rows, weights = np.arange(len(self.cases)), self.cases.weights
        tree = self._grow(rows, weights, 0)[0]
        return self._prune(tree, rows, weights, True)[0] if prune else tree

    def _leaf(self, rows: np.ndarray, weights: np.ndarray) -> Node:
        return Node(np.bincount(self.labels[rows], weights, self.n_classes))

    def _divide(
        self, conditions: list[Condition], rows: np.ndarray, weights: np.ndarray
    ) -> Iterator[tuple[Condition, np.ndarray, np.ndarray]]:
        column = self.cases.codes[rows, conditions[0].question]
        unknown = np.isnan(column)
        answered = weights[~unknown].sum() if unknown.any() else None
        for condition in conditions:
            met = condition._replace(question=0).holds(column[:, None])
            if answered is None:
                yield condition, rows[met], weights[met]
                continue
            share = weights[met].sum() / answered if answered else 1 / len(conditions)
            parts = weights * np.where(unknown, share, met)
            yield condition, rows[parts > TINY], parts[parts > TINY]

    def _grow(self, rows: np.ndarray, weights: np.ndarray, depth: int) -> tuple[Node, float]:
        """A subtree and its training errors."""
        node = self._leaf(rows, weights)
        errors = node.errors
        if errors < TINY or node.counts.sum() < 2 * self.min_cases or depth == MAX_DEPTH:
            return node, errors
        gain, ratio, threshold = score_splits(
            self.cases, rows, self.labels[rows], weights, self.n_classes, self.min_cases
        )
        if not gain.any():
            return node, errors
        # The ratio alone would favour lopsided tests, so a test needs at least average gain.
        best = int(np.where(gain >= gain[gain > 0].mean() - TINY, ratio, 0).argmax())
        if self.cases.is_ordered[best]:
            cut = (self._threshold(best, rows, threshold[best]),)
            conditions = [Condition(best, "<=", cut), Condition(best, ">", cut)]
        else:
            conditions = [Condition(best, "in", (v,)) for v in range(self.cases.sizes[best])]
        grown = {
            condition: self._grow(part, shares, depth + 1)
            for condition, part, shares in self._divide(conditions, rows, weights)
        }
        left = sum(wrong for _, wrong in grown.values())
        if left >= errors - 1e-3:
            return node, errors
        return Node(
            node.counts, {condition: child for condition, (child, _) in grown.items()}
        ), left

    def _threshold(self, question: int, rows: np.ndarray, code: int) -> int:
        """The largest value of the whole data that is not above the middle of the node's gap."""
        column, levels = self.cases.codes[rows, question], self.cases.levels[question]
        following = int(column[column > code].min())
        middle = (levels[code] + levels[following]) / 2
        return min(int(np.searchsorted(levels, middle, "right")), following) - 1

    def _prune(
        self, node: Node, rows: np.ndarray, weights: np.ndarray, may_change: bool
    ) -> tuple[Node, float]:
        """The best of a subtree, a leaf and its largest branch, and that one's predicted errors."""
        leaf = self._leaf(rows, weights)
        total = float(leaf.counts.sum())
        as_leaf = total * pessimistic_rate(leaf.errors, total, self.confidence)
        if not node.branches or not len(rows):
            return leaf, as_leaf
        pruned = {
            condition: self._prune(node.branches[condition], part, shares, may_change)
            for condition, part, shares in self._divide(list(node.branches), rows, weights)
        }
        tree = Node(leaf.counts, {condition: child for condition, (child, _) in pruned.items()})
        as_tree = sum(errors for _, errors in pruned.values())
        if not may_change:
            return tree, as_tree
        largest = max(tree.branches.values(), key=lambda child: child.counts.sum())
        as_branch = self._prune(largest, rows, weights, False)[1] if largest.branches else as_leaf
        if as_leaf <= min(as_tree, as_branch) + 0.1:
            return leaf, as_leaf
        if as_branch <= as_tree + 0.1:
            return self._prune(largest, rows, weights, True)
        return tree, as_tree
