"""Choosing and adjusting a few rules so that the list agrees with the teacher.

A list is scored by the probability that the teacher gives to its answers, summed over the real
and virtual rows, less a charge for each rule and condition. A disagreement where the teacher is
unsure therefore costs little, and earns no rule.
"""

from collections.abc import Iterable

import numpy as np

from stayrank.twice_learning.cases import Cases
from stayrank.twice_learning.rules import Clause, Condition, tightest

CONDITION_CHARGE = 0.0005  # of all the weight, with two classes; a rule counts as one condition
MAX_CONDITIONS = 4  # or as many as a plain rule has
MAX_ANSWERS = 3  # in one condition on a nominal question
MAX_CANDIDATES = 600
MIN_RESPONDENTS = 2
SAMPLED_ROWS = 400
TRIALS = 4
SHORT_LIST = 12  # a longer one is searched with one default and fewer trials
TINY = 1e-3


def _size(conditions: tuple[Condition, ...]) -> float:
    """The number of conditions, with each further answer in one counted as a half."""
    return sum(1 + len(condition.values) for condition in conditions) / 2


class RuleListSearch:
    """A search over ordered lists.

    Args:
        cases: The `real` respondents, who have `labels`, and then the virtual ones.
        beliefs: (rows, classes). The teacher's weighted probabilities.
        rules: Candidates to insert.
        plain: The real respondents' C4.5 rules, from which one search starts.
    """

    def __init__(
        self,
        cases: Cases,
        beliefs: np.ndarray,
        real: Cases,
        labels: np.ndarray,
        rules: Iterable[Clause],
        plain: list[Clause],
    ) -> None:
        self.cases, self.beliefs, self.labels, self.plain = cases, beliefs, labels, plain
        self.charge = CONDITION_CHARGE * beliefs.sum() * np.sqrt(2 / beliefs.shape[1])
        self.longest = max(MAX_CONDITIONS, *(len(rule.conditions) for rule in plain))
        self.rows, self.weights = np.arange(len(cases)), real.weights
        owner, bins = cases.owners, np.arange(len(cases.owners))
        self.cuts = np.flatnonzero(cases.is_ordered[owner] & (bins < cases.starts[owner + 1] - 2))
        self.nominal = np.flatnonzero(~cases.is_ordered[owner])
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
        while len(tests := rule.conditions) > self.longest:
            shorter = [Clause(tests[:i] + tests[i + 1 :], rule.outcome) for i in range(len(tests))]
            rule = max(shorter, key=self._lift)
        return rule

    def _apply(self, rules: list[Clause]) -> tuple[np.ndarray, np.ndarray]:
        """Each row's first rule, and the teacher's belief in that rule's class."""
        first = np.full(len(self.rows), len(rules) - 1)
        for place in range(len(rules) - 2, -1, -1):
            np.putmask(first, self._cover(rules[place].conditions), place)
        return first, self.beliefs[self.rows, np.array([rule.outcome for rule in rules])[first]]

    def score(self, rules: list[Clause]) -> float:
        size = sum(_size(rule.conditions) + 1 for rule in rules)
        return float(self._apply(rules)[1].sum(dtype=float)) - self.charge * size

    def _best_condition(self, rows: np.ndarray, gains: np.ndarray) -> list[Condition]:
        """The best threshold, and the best set of nominal answers, by the gain of the rows kept."""
        if (step := len(rows) // SAMPLED_ROWS) > 1:  # the many rows that lose are only sampled
            losing = gains[rows] < 0
            rows = np.concatenate([rows[~losing], rows[losing][::step]])
        gains = np.where(gains[rows] < 0, max(step, 1), 1) * gains[rows]
        cases, bins = self.cases, self.cases.bins[rows]
        owner, first, last = cases.owners, cases.starts[:-1], cases.starts[1:] - 1
        sums = np.bincount(bins.ravel(), gains.repeat(bins.shape[1]), len(owner))
        sums[last] = 0
        totals = np.add.reduceat(sums, first)
        found = []
        if len(cuts := self.cuts):
            below = sums.cumsum()[cuts] - (totals.cumsum() - totals)[owner[cuts]]
            sides = np.array([below, totals[owner[cuts]] - below])
            side, place = divmod(int(sides.argmax()), len(cuts))
            question = int(owner[cuts[place]])
            equal = cuts[sides[side] >= sides[side, place] - 1e-9]
            equal = equal[owner[equal] == question]
            code = int(equal[(len(equal) - 1) // 2] - first[question])
            found.append(Condition(question, ">" if side else "<=", (code,)))
        useful = self.nominal[sums[self.nominal] > TINY]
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
            for base in bases + [tests] * (len(tests) < self.longest):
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
        for candidate in np.argsort(-gains.max(axis=1), kind="stable")[
            : TRIALS if len(rules) <= SHORT_LIST else 2
        ]:
            place = len(rules) - 1 - int(gains[candidate, ::-1].argmax())
            longer = [*rules[:place], self.candidates[candidate], *rules[place:]]
            trials.append(self._adjust(longer, place))
        return max(trials, key=self.score)

    def _trim(self, rules: list[Clause], max_rules: int) -> list[Clause]:
        """Remove rules that do not earn their charge, and the weakest of too many."""
        while len(rules) > 1:
            met = np.array([self._cover(rule.conditions) for rule in rules]).T.copy()
            first, outcomes = met.argmax(axis=1), np.array([rule.outcome for rule in rules])
            met[self.rows, first] = False
            own, instead = self.beliefs[self.rows, outcomes[[first, met.argmax(axis=1)]]]
            charges = [self.charge * (_size(rule.conditions) + 1) for rule in rules]
            worth = (np.bincount(first, own - instead, len(rules)) - charges)[:-1]
            if worth.min() > 0 and len(rules) <= max_rules + 1:
                break
            rules = [rule for place, rule in enumerate(rules) if place != worth.argmin()]
        return rules

    def _grounded(self, rules: list[Clause]) -> list[Clause]:
        """Remove rules that decide too few real respondents, or that those respondents outvote."""
        while len(rules) > 1:
            counts = np.zeros((len(rules), self.beliefs.shape[1]))
            first = self._apply(rules)[0][: len(self.labels)]
            np.add.at(counts, (first, self.labels), self.weights)
            lacking = MIN_RESPONDENTS - np.bincount(first, minlength=len(rules))
            own = counts[np.arange(len(rules)), [rule.outcome for rule in rules]]
            doubt = np.maximum(lacking, counts.max(axis=1) - own)[:-1]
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

    def _refine(self, rules: list[Clause], max_rules: int) -> list[Clause]:
        for place in range(len(rules) - 1):
            rules = self._adjust(rules, place)
        self._covers.clear()
        return self._trim(rules, max_rules)

    def _search(self, rules: list[Clause], max_rules: int) -> list[Clause]:
        """Grow a list by a third at a time, refining all of it in between, while it gains."""
        rules = self._refine(rules, max_rules)
        while self.candidates:
            longer = rules
            for _ in range(1 + len(rules) // 3):
                extended = self._extend(longer)
                if self.score(extended) <= self.score(longer) + TINY:
                    break
                longer = extended
            longer = self._refine(longer, max_rules)
            if self.score(longer) <= self.score(rules) + TINY:
                break
            rules = longer
        return self._grounded(rules)

    def select(self, max_rules: int) -> list[Clause]:
        """Return at most `max_rules` rules, then the default."""
        common = np.argsort(-self.beliefs.sum(axis=0))[: 1 if max_rules > SHORT_LIST else 2]
        starts = [[Clause((), default)] for default in common.tolist()]
        starts += [self.plain] if len(self.plain) <= max_rules + 1 else []
        rules = max((self._search(start, max_rules) for start in starts), key=self.score)
        return (
            self._grounded(self._describe_default(rules)) if 1 < len(rules) <= max_rules else rules
        )
