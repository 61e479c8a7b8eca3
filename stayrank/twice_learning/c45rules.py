"""C4.5 rules: from a tree's paths to a short ordered list (Quinlan 1993, chapter 5)."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate
from math import lgamma, log, log2
from operator import and_

import numpy as np
from scipy.special import gammaln

from stayrank.twice_learning.cases import Cases
from stayrank.twice_learning.rules import Clause, Condition
from stayrank.twice_learning.tree import TreeLearner, pessimistic_rate

THEORY_WEIGHT = 0.5  # Quinlan's allowance for questions that repeat one another
EXHAUSTIVE_RULES = 10


def _pack(flags: np.ndarray) -> np.ndarray:
    """Flags as 64-bit words, so that rows are counted 64 at a time."""
    return np.packbits(np.append(flags, np.zeros(-len(flags) % 64, bool))).view(np.uint64)


def generalise(
    clauses: Iterable[Clause], cases: Cases, labels: np.ndarray, confidence: float
) -> dict[Clause, float]:
    """Drop each rule's conditions one by one while its pessimistic error rate does not rise.

    Returns the distinct rules, each with that rate.
    """

    def bits(flags: np.ndarray) -> int:
        return int.from_bytes(np.packbits(flags).tobytes())

    @cache
    def meeting(condition: Condition) -> int:
        return bits(condition.holds(cases.codes))

    everyone = bits(np.ones(len(cases), bool))
    others = {outcome: bits(labels != outcome) for outcome in np.unique(labels)}
    digits = [(value, bits(rows)) for value, rows in cases.weight_digits]

    def weigh(rows: int) -> float:
        return sum(value * (rows & having).bit_count() for value, having in digits)

    def rate(rows: int, outcome: int) -> float:
        return pessimistic_rate(weigh(rows & others[outcome]), weigh(rows), confidence)

    rules = {}
    for conditions, outcome in clauses:
        while conditions:
            sets = [meeting(condition) for condition in conditions]
            heads = list(accumulate(sets, and_, initial=everyone))
            tails = list(accumulate(reversed(sets), and_, initial=everyone))[::-1]
            current = rate(heads[-1], outcome)
            without = [rate(heads[i] & tails[i + 1], outcome) for i in range(len(sets))]
            if len(conditions) == 1 or min(without) > current:
                rules[Clause(conditions, outcome)] = current
                break
            weakest = without.index(min(without))
            conditions = conditions[:weakest] + conditions[weakest + 1 :]
    return rules


def _theory_bits(clause: Clause, cases: Cases) -> float:
    """Bits to name a rule's conditions, less the credit for their order not mattering."""
    choices = [
        cases.sizes[c.question] if c.relation == "in" else 2 * np.sqrt(cases.sizes[c.question] - 1)
        for c in clause.conditions
    ]
    bits = sum(log2(len(cases.sizes) * count) for count in choices)
    return bits - lgamma(len(choices) + 1) / log(2)


def _select(
    covers: np.ndarray, theory: np.ndarray, members: np.ndarray, cases: Cases
) -> np.ndarray:
    """Which of one class's rules describe its `members` in the fewest bits."""
    digits = [(value, _pack(rows)) for value, rows in cases.weight_digits]

    def weigh(words: np.ndarray) -> np.ndarray:
        return np.sum([v * np.bitwise_count(words & rows).sum(axis=-1) for v, rows in digits], 0)

    def log_factorial(count: np.ndarray) -> np.ndarray:
        return gammaln(count + 1) / log(2)

    wanted = _pack(members)
    n, positives = weigh(_pack(np.ones(len(cases), bool))), weigh(wanted)

    def length(union: np.ndarray, bits: np.ndarray, rules: np.ndarray) -> np.ndarray:
        covered, right = weigh(union), weigh(union & wanted)
        exceptions = sum(
            log_factorial(among) - log_factorial(some) - log_factorial(among - some)
            for among, some in ((covered, right), (n - covered, positives - right))
        )
        return exceptions + THEORY_WEIGHT * (bits - log_factorial(rules))

    if len(covers) <= EXHAUSTIVE_RULES:
        unions = np.zeros_like(covers[:1])
        for cover in covers:
            unions = np.concatenate([unions, unions | cover])
        subsets = (np.arange(len(unions))[:, None] >> np.arange(len(covers)) & 1).astype(bool)
        return subsets[length(unions, subsets @ theory, subsets.sum(axis=1)).argmin()]

    def descend(chosen: np.ndarray) -> tuple[float, np.ndarray]:
        """Add or remove the one rule that saves most, until none saves anything."""
        while True:
            running = np.bitwise_or.accumulate(np.vstack([covers[:1] & 0, covers[chosen]]))
            union, twice = running[-1], np.bitwise_or.reduce(running[:-1] & covers[chosen])
            bits, count, sign = theory[chosen].sum(), chosen.sum(), np.where(chosen, -1, 1)
            unions = np.where(chosen[:, None], union & (twice | ~covers), union | covers)
            lengths = length(unions, bits + sign * theory, count + sign)
            if lengths.min() >= (current := float(length(union, bits, count))) - 1e-9:
                return current, chosen
            chosen[lengths.argmin()] ^= True

    starts = [np.zeros(len(covers), bool), np.arange(len(covers)) < 200]
    return min(map(descend, starts), key=lambda found: found[0])[1]


def _order(groups: dict[int, list[Clause]], cases: Cases, labels: np.ndarray) -> list[Clause]:
    """Classes in order of fewest false positives, then the default for the rows left over."""
    covered = {
        outcome: np.any([clause.holds(cases.codes) for clause in group], axis=0)
        for outcome, group in groups.items()
    }
    ordered, left = [], np.ones(len(cases), bool)
    while covered:
        outcome = min(covered, key=lambda c: cases.weights @ (covered[c] & left & (labels != c)))
        ordered += groups[outcome]
        left &= ~covered.pop(outcome)
    overall = np.bincount(labels, cases.weights)
    votes = np.bincount(labels, cases.weights * left) + overall / (len(labels) + 1)
    return [*ordered, Clause((), int(votes.argmax()))]


def _polish(clauses: Sequence[Clause], cases: Cases, labels: np.ndarray) -> list[Clause]:
    """Drop rules that the whole list does better without, and those that never fire."""
    clauses, rows = list(clauses), np.arange(len(cases))
    met = np.array([clause.holds(cases.codes) for clause in clauses]).T.copy()
    while len(clauses) > 1:
        outcomes, first = np.array([clause.outcome for clause in clauses]), met.argmax(axis=1)
        rest = met.copy()
        rest[rows, first] = False
        helps = (outcomes[first] == labels).astype(int) - (outcomes[rest.argmax(axis=1)] == labels)
        worth = np.bincount(first, helps * cases.weights, len(clauses))[:-1]
        worth[np.bincount(first, minlength=len(clauses))[:-1] == 0] = -0.5
        if worth.min() >= 0:
            break
        del clauses[worth.argmin()]
        met = np.delete(met, worth.argmin(), axis=1)
    return clauses


def tree_rules(cases: Cases, labels: np.ndarray, min_cases: float = 2) -> dict[Clause, float]:
    """Return the generalised paths of a C4.5 tree, pruned at Quinlan's default confidence."""
    tree = TreeLearner(cases, labels, labels.max() + 1, min_cases).learn()
    return generalise(tree.paths(), cases, labels, 0.25)


def c45_rules(rules: dict[Clause, float], cases: Cases, labels: np.ndarray) -> list[Clause]:
    """Select from generalised rules by description length, order them and add the default."""
    groups = {}
    for outcome in np.unique(labels).tolist():
        group = sorted((rule for rule in rules if rule.outcome == outcome), key=rules.__getitem__)
        if group:
            covers = np.array([_pack(rule.holds(cases.codes)) for rule in group])
            theory = np.array([_theory_bits(rule, cases) for rule in group])
            if (chosen := _select(covers, theory, labels == outcome, cases)).any():
                groups[outcome] = [group[i] for i in np.flatnonzero(chosen)]
    return _polish(_order(groups, cases, labels), cases, labels)
