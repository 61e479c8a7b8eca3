"""The paper's coverage: how many of other methods' rules survive the network.

CARMA, its fourth baseline, finds the same rules as Apriori.

GRI and Predictive Apriori are stood in for by the best of Apriori's single-outcome rules, by
J-measure and by Scheffer's predictive accuracy, without those that a more general rule matches. The
prior comes from the frequent itemsets' rules, not from random ones.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from stayrank.patterns.itemsets import Counts, Rule, find_rules, rows_needed, sides
from stayrank.patterns.mining import MinedRules
from stayrank.schemas.patterns import PATTERN_COVERAGE

ENOUGH = 0.8
BEST = 100
_BINS = 100


def j_measure(rules: pd.DataFrame) -> np.ndarray:
    """Return Smyth and Goodman's J = P(condition) × KL(confidence ‖ base rate), in bits."""
    after, before = rules["confidence"].clip(upper=1), rules["base_rate"]
    nats = special.rel_entr(after, before) + special.rel_entr(1 - after, 1 - before)
    return (rules["support"] / after * nats / np.log(2)).to_numpy()


def predictive_accuracy(hits: np.ndarray, rows: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return Scheffer's E[c | hits, rows], for a `prior` histogram of confidences c."""
    grid = (np.arange(len(prior)) + 0.5) / len(prior)
    seen, position = np.unique(np.column_stack([hits, rows - hits]), axis=0, return_inverse=True)
    likelihood = seen @ np.log([grid, 1 - grid])
    return (special.softmax(likelihood + np.log(prior), axis=1) @ grid)[position]


def _prior(counts: Counts, needed: int) -> np.ndarray:
    confidences = [
        rows / counts[items - {item}][0]
        for items, (rows, _) in counts.items()
        if len(items) > 1 and rows >= needed
        for item in items
    ]
    return np.histogram(confidences, _BINS, (0, 1))[0] + 1


def _best(rules: list[Rule], scores: np.ndarray) -> list[Rule]:
    """The best rules that no more general one matches, with those that tie for the last place."""
    score = dict(zip(rules, scores.round(12).tolist(), strict=True))
    best: list[Rule] = []
    for rule in sorted(score, key=score.__getitem__, reverse=True):
        if len(best) >= BEST and score[rule] < score[best[-1]]:
            break
        condition, outcome = rule
        general = (c for n in range(1, len(condition)) for c in combinations(condition, n))
        if all(score.get((frozenset(c), outcome), -1) < score[rule] for c in general):
            best.append(rule)
    return best


def coverage(mining: MinedRules, confidence: float) -> pd.DataFrame:
    """Make `pattern_coverage`. Baselines have the same support, confidence and items."""
    total, mined = mining.counts[frozenset()]
    whole = mining.rules
    if mined < total:
        whole = find_rules(mining.counts, mining.support, confidence, mined=False)
    single = whole[whole["consequents"].map(len) == 1]
    positive, hits = single[single["lift"] > 1 + 1e-9], single["rows"].to_numpy()
    prior = _prior(mining.counts, rows_needed(mining.support, total))
    accuracy = predictive_accuracy(hits, (hits / single["confidence"].to_numpy()).round(), prior)
    baselines = {
        "Apriori": sides(whole),
        "J-measure": _best(sides(positive), j_measure(positive)),
        "Predictive Apriori": _best(sides(single), accuracy),
    }
    found, published = set(sides(mining.rules)), set(sides(mining.good))
    rows = [(n, len(r), len(found & {*r}), len(published & {*r})) for n, r in baselines.items()]
    table = pd.DataFrame(rows, columns=["baseline", "rules", "covered", "published"])
    share = table["covered"] / table["rules"]
    table = table.assign(coverage=share, passes=(share >= ENOUGH).where(share.notna()))
    return PATTERN_COVERAGE.cast(table[PATTERN_COVERAGE.names])
