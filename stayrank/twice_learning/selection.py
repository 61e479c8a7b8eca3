"""Choosing and adjusting a few rules so that the list agrees with the ensemble.

A list is scored by the probability that the ensemble gives to its answers, summed over the real
and virtual rows, less a charge for each rule and condition. A disagreement where the ensemble is
unsure therefore costs little, and earns no rule.
"""

from collections.abc import Iterable

import numpy as np

from stayrank.twice_learning.cases import Cases
from stayrank.twice_learning.rules import Clause, Condition, tightest

CONDITION_CHARGE = 0.0005  # as a share of the rows; a rule itself is charged as one condition
MAX_CONDITIONS = 4
MAX_ANSWERS = 3  # in one condition on a nominal question
MAX_CANDIDATES = 600
MIN_RESPONDENTS = 2
TRIALS = 4
TINY = 1e-3


def _size(conditions: tuple[Condition, ...]) -> float:
    """The number of conditions, with each further answer in one counted as a half."""
    return sum(1 + len(condition.values) for condition in conditions) / 2


class RuleListSearch:
    """A search over ordered lists. The real respondents come first, and have `labels`."""

    def __init__(
        self, cases: Cases, beliefs: np.ndarray, labels: np.ndarray, rules: Iterable[Clause]
    ) -> None:
        self.cases, self.beliefs, self.labels = cases, beliefs, labels
        self.charge = CONDITION_CHARGE * len(cases)
        self.rows = np.arange(len(cases))
        self._covers: dict[tuple[Condition, ...], np.ndarray] = {}
        shortened = dict.fromkeys(self._shorten(rule) for rule in rules)
        ranked = sorted(shortened, key=lambda rule: -self._lift(rule))
        self.candidates = ranked[:MAX_CANDIDATES]
        covers = [self._cover(rule.conditions) for rule in self.candidates]
        self.matrix = np.array(covers, np.float32).reshape(-1, len(cases))

    def _cover(self, conditions: tuple[Condition, ...]) -> np.ndarray:
        if conditions not in self._covers:
            self._covers[conditions] = Clause(conditions, 0).holds(self.cases.codes)
        return self._covers[conditions]

    def _lift(self, rule: Clause) -> float:
        """The excess of belief in a rule's class among its rows, in standard errors."""
        belief, cover = self.beliefs[:, rule.outcome], rule.holds(self.cases.codes)
        return float((belief @ cover - belief.mean() * cover.sum()) / np.sqrt(cover.sum() + 1))

    def _shorten(self, rule: Clause) -> Clause:
        while len(tests := rule.conditions) > MAX_CONDITIONS:
            shorter = [Clause(tests[:i] + tests[i + 1 :], rule.outcome) for i in range(len(tests))]
            rule = max(shorter, key=self._lift)
        return rule

    def _apply(self, rules: list[Clause]) -> tuple[np.ndarray, np.ndarray]:
        """Each row's first rule, and the ensemble's belief in that rule's class."""
        first = np.full(len(self.rows), len(rules) - 1)
        for place in range(len(rules) - 2, -1, -1):
            np.putmask(first, self._cover(rules[place].conditions), place)
        return first, self.beliefs[self.rows, np.array([rule.outcome for rule in rules])[first]]

    def score(self, rules: list[Clause]) -> float:
        size = sum(_size(rule.conditions) + 1 for rule in rules)
        return float(self._apply(rules)[1].sum(dtype=float)) - self.charge * size

    def _best_condition(self, rows: np.ndarray, gains: np.ndarray) -> list[Condition]:
        """The best threshold, and the best set of nominal answers, by the gain of the rows kept."""
        cases, bins = self.cases, self.cases.bins[rows]
        owner, first, last = cases.owners, cases.starts[:-1], cases.starts[1:] - 1
        sums = np.bincount(bins.ravel(), gains[rows].repeat(bins.shape[1]), len(owner))
        sums[last] = 0
        totals = np.add.reduceat(sums, first)
        below = sums.cumsum() - (totals.cumsum() - totals)[owner]
        cuts = np.flatnonzero(cases.is_ordered[owner] & (np.arange(len(owner)) < last[owner] - 1))
        found = []
        if len(cuts):
            sides = np.array([below[cuts], totals[owner[cuts]] - below[cuts]])
            side, place = divmod(int(sides.argmax()), len(cuts))
            question = int(owner[cuts[place]])
            equal = cuts[(owner[cuts] == question) & (sides[side] >= sides.max() - 1e-9)]
            code = int(equal[(len(equal) - 1) // 2] - first[question])
            found.append(Condition(question, ">" if side else "<=", (code,)))
        useful = np.flatnonzero(~cases.is_ordered[owner] & (sums > TINY))
        if len(useful):
            useful = useful[np.lexsort((-sums[useful], owner[useful]))]
            rank = np.arange(len(useful)) - np.searchsorted(owner[useful], owner[useful])
            room = np.minimum(cases.sizes[owner[useful]] - 1, MAX_ANSWERS)
            useful = useful[(rank < room) & ((rank == 0) | (sums[useful] > self.charge / 2))]
        if len(useful):
            question = int(np.bincount(owner[useful], sums[useful]).argmax())
            codes = np.sort(useful[owner[useful] == question]) - first[question]
            found.append(Condition(question, "in", tuple(codes.tolist())))
        return found

    def _adjust(self, rules: list[Clause], place: int) -> list[Clause]:
        """Drop, replace or add one rule's conditions, one at a time, while the list gains."""
        tests, outcome = rules[place]
        first, belief = self._apply(rules[:place] + rules[place + 1 :])
        gains = np.where(first >= place, self.beliefs[:, outcome] - belief, 0)
        matters = gains != 0

        def worth(conditions: tuple[Condition, ...]) -> float:
            return float(gains @ self._cover(conditions)) - self.charge * _size(conditions)

        while True:
            bases = [tests[:i] + tests[i + 1 :] for i in range(len(tests))]
            options = [base for base in bases if base]
            for base in bases + [tests] * (len(tests) < MAX_CONDITIONS):
                rows = np.flatnonzero(self._cover(base) & matters)
                options += [tightest((*base, new)) for new in self._best_condition(rows, gains)]
            best = max(options, key=worth, default=tests)
            if worth(best) <= worth(tests) + TINY:
                return [*rules[:place], Clause(tests, outcome), *rules[place + 1 :]]
            tests = best

    def _extend(self, rules: list[Clause]) -> list[Clause]:
        """Insert the most promising candidates at their best places, and keep the best one."""
        first, belief = self._apply(rules)
        later = (first[:, None] >= np.arange(len(rules))).astype(np.float32)
        outcomes = np.array([rule.outcome for rule in self.candidates])
        gains = np.zeros((len(outcomes), len(rules)))
        for outcome in np.unique(outcomes):
            change = (self.beliefs[:, outcome] - belief)[:, None]
            # Losses count half, since adjusting a rule can shed them.
            change = np.where(change < 0, change / 2, change)
            gains[outcomes == outcome] = self.matrix[outcomes == outcome] @ (change * later)
        trials = []
        for candidate in np.argsort(-gains.max(axis=1), kind="stable")[:TRIALS]:
            place = len(rules) - 1 - int(gains[candidate, ::-1].argmax())
            longer = [*rules[:place], self.candidates[candidate], *rules[place:]]
            trials.append(self._adjust(longer, place))
        return max(trials, key=self.score)

    def _trim(self, rules: list[Clause]) -> list[Clause]:
        """Remove rules that do not earn their charge."""
        while len(rules) > 1:
            best = max((rules[:i] + rules[i + 1 :] for i in range(len(rules) - 1)), key=self.score)
            if self.score(best) < self.score(rules):
                break
            rules = best
        return rules

    def _grounded(self, rules: list[Clause]) -> list[Clause]:
        """Remove rules that decide too few real respondents, or that those respondents outvote."""
        while len(rules) > 1:
            counts = np.zeros((len(rules), self.beliefs.shape[1]))
            np.add.at(counts, (self._apply(rules)[0][: len(self.labels)], self.labels), 1)
            own = counts[np.arange(len(rules)), [rule.outcome for rule in rules]]
            doubt = np.maximum(MIN_RESPONDENTS - counts.sum(axis=1), counts.max(axis=1) - own)[:-1]
            if doubt.max() <= 0:
                break
            rules = [rule for place, rule in enumerate(rules) if place != doubt.argmax()]
        return rules

    def _describe_default(self, rules: list[Clause]) -> list[Clause]:
        """Give the default class a rule for its most typical group. No prediction changes."""
        default, left = rules[-1].outcome, self._apply(rules)[0] == len(rules) - 1
        own = [i for i, rule in enumerate(self.candidates) if rule.outcome == default]
        if not own or not left.any() or any(rule.outcome == default for rule in rules[:-1]):
            return rules
        belief = self.beliefs[:, default]
        excess = self.matrix[own] @ np.where(left, belief - belief[left].mean(), 0)
        return [*rules[:-1], self.candidates[own[excess.argmax()]], rules[-1]]

    def _search(self, default: int, max_rules: int) -> list[Clause]:
        rules = [Clause((), default)]
        for _ in range(2 * max_rules if self.candidates else 0):
            if len(rules) > max_rules:
                break
            longer = self._extend(rules)
            if self.score(longer) <= self.score(rules) + TINY:
                break
            for place in range(len(longer) - 1):
                longer = self._adjust(longer, place)
            rules = self._trim(longer)
            self._covers.clear()
        return self._grounded(rules)

    def select(self, max_rules: int) -> list[Clause]:
        """At most `max_rules` rules, then the default: one of the two commonest classes."""
        defaults = np.argsort(-self.beliefs.sum(axis=0))[:2].tolist()
        rules = max((self._search(default, max_rules) for default in defaults), key=self.score)
        return (
            self._grounded(self._describe_default(rules)) if 1 < len(rules) <= max_rules else rules
        )
