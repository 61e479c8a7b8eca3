"""Leaving out the rules that would mislead or expose someone.

Pruning by interest can itself make items go together, so evidence is weighed on the whole log.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, permutations

import numpy as np
import pandas as pd
from scipy import special

from stayrank.config.patterns import PatternSettings
from stayrank.patterns.itemsets import Baskets, Counts, Item, Itemset, Rule, sides
from stayrank.patterns.log import codes_of

ONE_USER = "about one identifiable user"
CONSTRUCTION = "true by construction"
NO_BETTER = "no better than a simpler rule"
CHANCE = "explained by chance"
REASONS = (ONE_USER, CONSTRUCTION, NO_BETTER, CHANCE)

_SAMPLE_ROWS = 50_000
_ALMOST_ALL = 0.98


def _determines(fine: np.ndarray, coarse: np.ndarray) -> bool:
    """Whether knowing one column removes almost all the errors in guessing the other."""
    given = (fine >= 0) & (coarse >= 0)
    fine, coarse = fine[given].astype(np.int64), coarse[given]
    repeated = np.bincount(fine)[fine] >= 5  # a value seen once determines anything
    fine, coarse = fine[repeated], coarse[repeated]
    if not len(fine):
        return False
    pairs, rows = np.unique(fine << 32 | coarse, return_counts=True)
    right = np.maximum.reduceat(rows, np.flatnonzero(np.diff(pairs >> 32, prepend=-1))).sum()
    blind = np.bincount(coarse).max()
    return blind < len(fine) and right - blind >= _ALMOST_ALL * (len(fine) - blind)


def dependencies(baskets: Baskets) -> set[tuple[str, str]]:
    """Find pairs of attributes of which the first fixes the second, as a place its category."""
    size = len(baskets.log)
    rows = np.sort(np.random.default_rng(0).choice(size, min(size, _SAMPLE_ROWS), replace=False))
    codes = {n: codes_of(baskets.log, n)[rows] for n in baskets.attributes if n != "user"}
    found: set[tuple[str, str]] = set()
    for fine, coarse in permutations(codes, 2):
        # Where someone came from may well fix where they go next, and that is behaviour.
        if "previous_place" in (fine, coarse) or (coarse, fine) in found:
            continue
        if _determines(codes[fine], codes[coarse]):
            found.add((fine, coarse))
    return found


class _Hierarchy:
    """Which items lie within which, as a place does in its town."""

    def __init__(self, baskets: Baskets, counts: Counts) -> None:
        self.fixed = dependencies(baskets)
        self.wider: dict[Item, set[Item]] = defaultdict(set)
        self.synonyms: set[Item] = set()  # such as a town with a single place
        for items, (rows, _) in counts.items():
            for fine, coarse in permutations(items) if len(items) == 2 else ():
                if (fine[0], coarse[0]) in self.fixed:
                    self.wider[fine].add(coarse)
                    if (
                        coarse[0] != "service"
                        and rows >= _ALMOST_ALL * counts[frozenset([coarse])][0]
                    ):
                        self.synonyms.add(coarse)

    def explains(self, items: Itemset) -> bool:
        names = dict(items)
        neighbourhood = self.wider[("place", names.get("previous_place", -1))]
        return bool(
            items & self.synonyms
            or items & neighbourhood
            or any(fine in names and coarse in names for fine, coarse in self.fixed)
        )

    def blurs(self, rules: Sequence[Rule], counts: Counts) -> set[Rule]:
        """Rules that widen an item of one of these, and owe it most of their rows."""
        found = set()
        for condition, outcome in rules:
            for item in condition | outcome:
                for wider in self.wider[item] | _coarser(frozenset([item])) - {item}:
                    given, then = (
                        s - {item} | {wider} if item in s else s for s in (condition, outcome)
                    )
                    if counts.get(given | then, (0,))[0] < 2 * counts[condition | outcome][0]:
                        found.add((given, then))
        return found


def _coarser(items: Itemset) -> Itemset:
    return frozenset(("hours", i[1] // 6) if i[0] == "hour" else i for i in items)


def _simpler(condition: Itemset, counts: Counts, shortest: int) -> Iterator[Itemset]:
    """The condition with items taken away, or with its hour widened."""
    for length in range(len(condition) - 1, shortest - 1, -1):
        yield from map(frozenset, combinations(condition, length))
    if (wider := _coarser(condition)) != condition and wider in counts:
        yield wider


def _improves(condition: Itemset, outcome: Itemset, counts: Counts, factor: float) -> bool:
    def confidence(given: Itemset, then: Itemset) -> float:
        return counts[given | then][1] / counts[given][1]

    bar, nothing = confidence(condition, outcome) / factor, frozenset[Item]()
    if any(confidence(other, outcome) > bar for other in _simpler(condition, counts, 0)):
        return False
    if (wider := _coarser(outcome)) == outcome or wider not in counts:
        return True
    return bar / confidence(nothing, outcome) >= (
        confidence(condition, wider) / confidence(nothing, wider)
    )


def _deviance(counts: Counts, condition: Itemset, outcome: Itemset) -> float:
    """The least G statistic of the rule's rows against the rest of a next simpler rule's."""
    hits, rows = counts[condition | outcome][0] - 0.5, counts[condition][0]  # Yates's correction
    least = np.inf
    for other in _simpler(condition, counts, len(condition) - 1):
        all_hits, all_rows = counts[other | outcome][0], counts[other][0]
        if hits * all_rows <= all_hits * rows:
            return 0.0
        seen = np.array([[hits, rows - hits], [all_hits - hits, all_rows - rows - all_hits + hits]])
        expected = np.outer([rows, all_rows - rows], [all_hits, all_rows - all_hits]) / all_rows
        least = min(least, 2 * special.rel_entr(seen, expected).sum())
    return max(least, 0.0)


class _RuleRows:
    """Finds the rows, and so the users, behind a rule."""

    def __init__(self, baskets: Baskets, counts: Counts) -> None:
        self.baskets, self.counts = baskets, counts
        self.codes = {name: codes_of(baskets.log, name) for name in ("user", *baskets.attributes)}
        self._last: tuple[Item | None, np.ndarray] = (None, np.empty(0, int))

    def has(self, item: Item, rows: np.ndarray | slice) -> np.ndarray:
        name, code = item
        if name != "service":
            return self.codes[name][rows] == code
        holds = np.zeros(self.baskets.cells.shape[0], bool)
        holds[self.baskets.cells_with(code)] = True
        return holds[self.codes[name][rows]]

    def rarest_first(self, items: Itemset) -> list[Item]:
        return sorted(items, key=lambda item: (self.counts[frozenset([item])][0], item))

    def examine(self, condition: Itemset, outcome: Item) -> tuple[int, float, float]:
        """The users among the mined rows, the largest one's share, and the design effect.

        The design effect is the jackknife variance of the confidence, leaving out a user at a
        time, over its variance for independent rows (Rao and Scott's correction).
        """
        first, *others = self.rarest_first(condition)
        if self._last[0] != first:
            self._last = (first, np.flatnonzero(self.has(first, slice(None))))
        rows = self._last[1]
        for item in others:
            rows = rows[self.has(item, rows)]
        hit = self.has(outcome, rows)
        starts = np.flatnonzero(np.diff(self.codes["user"][rows], prepend=-1))
        visits = np.diff(starts, append=len(rows))
        hits = np.add.reduceat(hit, starts, dtype=np.int64)
        mined = np.add.reduceat(hit & self.baskets.mined[rows], starts, dtype=np.int64)
        share, effect = hit.mean(), (visits @ visits) / len(rows)
        if share < 1 and len(starts) > 1:
            residuals = (hits - share * visits) / (1 - visits / len(rows))
            effect = (residuals @ residuals) / (len(rows) * share * (1 - share))
        return int(np.count_nonzero(mined)), mined.max() / mined.sum(), max(effect, 1.0)


def _discoveries(p: pd.Series, lengths: pd.Series, counts: Counts, rate: float) -> pd.Series:
    """Benjamini and Hochberg's procedure for each length of rule, with the rate shared equally.

    The number of tests is that of all rules that the frequent items could form, not only of those
    that met the support, as meeting it is already a kind of luck (Webb's layered critical values).
    """
    values = Counter(name for items in counts if len(items) == 1 for name, _ in items)
    values.pop("user", None)
    itemsets = np.ones(1)  # by length
    for width in [1] * values.pop("service", 0) + list(values.values()):
        itemsets = np.convolve(itemsets, [1, width])[: max(map(len, counts)) + 1]
    tests = lengths * itemsets[lengths] * (len(itemsets) - 2)
    under = p <= rate * p.groupby(lengths).rank(method="max") / tests
    return p <= p.where(under).groupby(lengths).transform("max")


def screen_rules(
    rules: pd.DataFrame, baskets: Baskets, counts: Counts, settings: PatternSettings
) -> pd.DataFrame:
    """Add `users`, `p_value`, and the `reason` against each rule, which is empty for a good one."""
    hierarchy, pairs = _Hierarchy(baskets, counts), sides(rules)

    @cache
    def against(items: Itemset) -> str:
        if "user" in dict(items):
            return ONE_USER
        return CONSTRUCTION if hierarchy.explains(items) else ""

    def first_reason(condition: Itemset, outcome: Itemset) -> str:
        if reason := against(condition | outcome):
            return reason
        if len(outcome) > 1 or not _improves(condition, outcome, counts, settings.min_improvement):
            return NO_BETTER
        return ""

    reason = pd.Series([first_reason(*pair) for pair in pairs], rules.index, dtype="str")
    tested = rules.index[reason == ""]
    deviance = pd.Series([_deviance(counts, *pairs[i]) for i in tested], tested, dtype=float)
    lengths = pd.Series([len(pairs[i][0]) + 1 for i in tested], tested, dtype=int)

    def discover() -> tuple[pd.Series, pd.Series]:
        p = special.ndtr(-np.sqrt(deviance))
        return p, _discoveries(p, lengths, counts, settings.false_discovery_rate)

    # Allowing for users only weakens evidence, so rules that fail without it need no rows read.
    rule_rows, users = _RuleRows(baskets, counts), np.full(len(rules), np.nan)
    for i in sorted(tested[discover()[1]], key=lambda i: rule_rows.rarest_first(pairs[i][0])):
        users[i], largest, effect = rule_rows.examine(pairs[i][0], *pairs[i][1])
        deviance[i] /= effect
        if users[i] < settings.min_users or largest > 0.5:
            reason[i], deviance[i] = ONE_USER, 0.0
    p, real = discover()
    reason[tested[~real & (reason[tested] == "")]] = CHANCE
    good = rules.index[reason == ""]
    blurred = hierarchy.blurs([pairs[i] for i in good], counts)
    reason[[i for i in good if pairs[i] in blurred]] = NO_BETTER
    return rules.assign(reason=reason, users=users, p_value=p)
