import json
import re
from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlxtend.frequent_patterns import apriori

from stayrank.config.patterns import PatternSettings
from stayrank.errors import SettingsError
from stayrank.patterns import filters, itemsets, mining
from stayrank.patterns.coverage import coverage, j_measure, predictive_accuracy
from stayrank.patterns.itemsets import Baskets, count_itemsets
from stayrank.patterns.mining import advise, mine, rule_table
from stayrank.simulate.patterns import simulate_log

NAMES = ["user", "device", "place", "hour", "service"]
ROW = st.tuples(
    st.sampled_from(["u1", "u2", "u3"]),
    st.sampled_from(["a", "b", None]),
    st.sampled_from(["a", "b", "c"]),
    st.sampled_from(["9", "10", None]),
    st.sets(st.sampled_from("xyz")).map(lambda chosen: "\n".join(sorted(chosen)) or None),
)


def baskets_of(events, mined=None):
    log = events.sort_values("user", kind="stable").dropna(axis="columns", how="all")
    log = log.astype("str").astype("category")
    return Baskets(log, list(log), np.ones(len(log), bool) if mined is None else mined)


def subsets(items):
    return [frozenset(c) for n in range(1, len(items) + 1) for c in combinations(items, n)]


def items_of(side):
    return frozenset((n, v) for n, given in json.loads(side).items() for v in np.ravel(given))


def brute_force(rows, support, confidence):
    counts = Counter()
    for row in rows:
        cells = zip(NAMES, row, strict=True)
        counts.update(subsets([(n, v) for n, cell in cells if cell for v in cell.split("\n")]))
    rules = {}
    for items, count in counts.items():
        for given_ in subsets(items)[:-1] if Fraction(count, len(rows)) >= support else ():
            if (share := Fraction(count, counts[given_])) >= confidence:
                lift = share * len(rows) / counts[items - given_]
                rules[given_, items - given_] = (count / len(rows), float(share), float(lift))
    return rules


@given(
    st.lists(ROW, min_size=1, max_size=20),
    st.sampled_from(["0.1", "0.2", "0.35", "1"]),
    st.sampled_from(["0", "0.6", "0.8", "1"]),
)
def test_unpruned_rules_equal_a_brute_force_count(rows, support, confidence):
    settings = PatternSettings(prune=False, min_support=support, min_confidence=confidence)
    baskets = baskets_of(pd.DataFrame(rows, columns=NAMES))
    table = rule_table(mine(baskets, settings).good, baskets)
    expected = brute_force(rows, Fraction(support), Fraction(confidence))
    keys = [(items_of(r.antecedent), items_of(r.consequent)) for r in table.itertuples()]
    assert Counter(keys) == Counter(expected.keys())
    measures = table[["support", "confidence", "lift"]].to_numpy().ravel()
    np.testing.assert_allclose(measures, np.ravel([expected[key] for key in keys]))
    assert table["lift"].round(9).is_monotonic_decreasing


@pytest.mark.parametrize("dense_cells", [0, 10**6])
def test_itemsets_equal_those_of_mlxtend(monkeypatch, dense_cells):
    monkeypatch.setattr(itemsets, "_DENSE_CELLS", dense_cells)
    events = simulate_log(500, places=30)[["user", "device", "place", "service", "weather"]]
    baskets = baskets_of(events, np.arange(500) % 3 > 0)
    counts = count_itemsets(baskets, 4, None)
    for side, rows in enumerate([baskets.log, baskets.log[baskets.mined]]):
        one_hot = pd.get_dummies(rows, sparse=True)
        reference = apriori(one_hot, 3.5 / len(rows), use_colnames=True, low_memory=True)
        ours = {
            frozenset(f"{item[0]}_{baskets.label(item)}" for item in items): n[side]
            for items, n in counts.items()
            if items and n[side] >= 4
        }
        assert ours == {r.itemsets: round(r.support * len(rows)) for r in reference.itertuples()}


def reasons(events):
    baskets = baskets_of(events)
    rules = mine(baskets, PatternSettings()).rules

    def text(items):
        return " ".join(sorted(map(baskets.label, items)))

    return {(text(r.antecedents), text(r.consequents)): r.reason for r in rules.itertuples()}


def test_each_filter_names_its_rules():
    events = simulate_log(4000)[["user", "device", "place", "service"]].astype("str")
    events["kind"] = np.where(events["place"].isin(["Castle", "Museum"]), "indoor", "outdoor")
    loner = pd.DataFrame(
        [("me", "phone", "Home", "laundry", "indoor")] * 60, columns=events.columns
    )
    few = loner.head(8).assign(user=list("abcdefgh"))
    found = reasons(pd.concat([events, loner, few]))
    assert found["Gardens", "bike hire"] == found["Castle tablet", "audio guide"] == ""
    assert found["Castle", "indoor"] == found["indoor", "Castle"] == filters.CONSTRUCTION
    assert found["Gardens phone", "bike hire"] == found["Beach", "phone"] == filters.NO_BETTER
    assert found["me", "Home"] == found["Home", "laundry"] == filters.ONE_USER
    assert filters.CHANCE in found.values()


def test_a_few_users_habits_are_not_evidence():
    crowd = simulate_log(2000, planted=False)[["user", "place", "service"]].astype("str")
    visits = pd.DataFrame({"place": "Pier", "service": ["map"] * 150 + ["taxi", "shops"] * 105})
    strangers = visits.assign(user=[f"v{n}" for n in range(360)])
    regulars = visits.sort_values("service").assign(user=[f"v{n // 30}" for n in range(360)])
    assert reasons(pd.concat([crowd, strangers]))["Pier", "map"] == ""
    assert reasons(pd.concat([crowd, regulars]))["Pier", "map"] == filters.CHANCE


def test_noise_gives_no_rules():
    events = simulate_log(3000, planted=False)[["user", "device", "place", "service", "weather"]]
    assert "" not in set(reasons(events).values())


def test_no_rules_names_a_support_that_gives_some():
    baskets = baskets_of(simulate_log(2000)[["user", "place", "service"]])
    settings = PatternSettings(min_support=0.3)
    advice = advise(baskets, settings, mine(baskets, settings))
    support, promised = re.search(r"A support of ([\d.]+) would give (\d+)", advice).groups()
    assert len(mine(baskets, PatternSettings(min_support=support)).good) == int(promised) > 0


def test_an_explosion_is_refused_or_by_default_avoided(monkeypatch):
    services = "\n".join(f"s{n:03}" for n in range(300))
    baskets = baskets_of(pd.DataFrame({"user": ["a", "b"], "place": "p", "service": services}))
    with pytest.raises(SettingsError, match=r"support of 0\.01 is too low"):
        mine(baskets, PatternSettings(prune=False, min_support=0.01))
    monkeypatch.setattr(mining, "MAX_CANDIDATES", 100)
    baskets = baskets_of(simulate_log(2000)[["user", "device", "place", "service"]])
    assert mine(baskets, PatternSettings()).support > 5 / 2000


def test_coverage_counts_the_rules_that_survive_pruning():
    rows = [("a", "lake")] * 4 + [("b", "tower")] * 4 + [("c", "park")] * 2
    baskets = baskets_of(pd.DataFrame(rows, columns=["user", "place"]), np.arange(10) < 8)
    table = coverage(mine(baskets, PatternSettings(preset="paper")), 0.8)
    assert table[["rules", "covered"]].to_numpy().tolist() == [[6, 4]] * 3
    assert not table["passes"].any()


def test_the_baselines_measures():
    rule = pd.DataFrame({"support": [0.2], "confidence": [0.8], "base_rate": [0.4]})
    assert j_measure(rule) == pytest.approx(0.25 * (0.8 * np.log2(2) + 0.2 * np.log2(0.2 / 0.6)))
    laplace = predictive_accuracy(np.array([3, 80]), np.array([3, 100]), np.ones(100))
    assert laplace == pytest.approx([4 / 5, 81 / 102], abs=1e-3)
