"""From baskets to the table of rules."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from stayrank.config.patterns import PatternSettings
from stayrank.errors import SettingsError
from stayrank.patterns.filters import screen_rules
from stayrank.patterns.itemsets import (
    MAX_CANDIDATES,
    Baskets,
    Counts,
    Itemset,
    TooManyItemsets,
    count_itemsets,
    find_rules,
    rows_needed,
)
from stayrank.schemas.patterns import PATTERN_RULES

USUAL_SUPPORT = 0.001
USUAL_ROWS = 5
_ADVICE_CANDIDATES = 300_000
_BEST_OUTCOMES = {"service": 0, "stay": 1, "previous_place": 3}  # others are 2
Wanted = Callable[[set[str], set[str]], bool]  # from the attributes on each side of a rule


@dataclass(frozen=True)
class MinedRules:
    """The mined rows' rules of enough support and confidence, and any `reason` against each."""

    support: float
    counts: Counts
    rules: pd.DataFrame

    @property
    def good(self) -> pd.DataFrame:
        return self.rules[self.rules["reason"] == ""]


def _mine_at(
    baskets: Baskets,
    settings: PatternSettings,
    support: float,
    budget: int,
    wanted: Wanted | None = None,
) -> MinedRules:
    needed = rows_needed(support, int(baskets.mined.sum()) or len(baskets.log))
    counts = count_itemsets(baskets, needed, settings.max_items, budget)
    rules = find_rules(counts, support, settings.min_confidence, mined=True)
    if wanted and len(rules):
        names = rules[["antecedents", "consequents"]].map(lambda items: {name for name, _ in items})
        rules = rules[[wanted(*pair) for pair in names.to_numpy()]].reset_index(drop=True)
    if settings.filters and len(rules):
        return MinedRules(support, counts, screen_rules(rules, baskets, counts, settings))
    return MinedRules(support, counts, rules.assign(reason="", users=np.nan, p_value=np.nan))


def mine(baskets: Baskets, settings: PatternSettings, wanted: Wanted | None = None) -> MinedRules:
    """Mine at the support that is set or, if none is, at the lowest usual one that is feasible."""
    usual = min(max(USUAL_SUPPORT, USUAL_ROWS / max(baskets.mined.sum(), 1)), 1.0)
    support = settings.min_support or float(usual)
    while True:
        try:
            return _mine_at(baskets, settings, support, MAX_CANDIDATES, wanted)
        except TooManyItemsets:
            if settings.min_support or support == 1:
                raise SettingsError(
                    f"A support of {support:g} is too low for this log: its itemsets make more "
                    f"than {MAX_CANDIDATES:,} candidate rules.",
                    "Raise the minimum support (try "
                    f"{min(max(5 * support, usual), 1):.2g}), or lower the most items in a rule.",
                ) from None
            support = min(2 * support, 1.0)


def _round_down(share: float) -> float:
    step = 10 ** (math.floor(math.log10(share)) - 1)
    return float(f"{math.floor(share / step + 1e-9) * step:.2g}")


def advise(baskets: Baskets, settings: PatternSettings, mining: MinedRules) -> str:
    """Say what to try when there is no rule. A support that it names has been seen to give some."""
    rows, tried = int(baskets.mined.sum()), mining.support
    if not rows:
        return "No rules: the network classed every pattern as low. Lower low_interest or min_edge."
    start = f"No rules at support {tried:.3g} and confidence {settings.min_confidence:g}."
    fewest = settings.min_users if settings.filters else 1
    try:
        while rows_needed(tried, rows) > fewest:
            support = _round_down(max(tried / 4, fewest / rows))
            if len(good := _mine_at(baskets, settings, support, _ADVICE_CANDIDATES).good):
                highest = _round_down(good["support"].max())
                if len(fewer := _mine_at(baskets, settings, highest, _ADVICE_CANDIDATES).good):
                    support, good = highest, fewer
                return f"{start} A support of {support:g} would give {len(good):,}."
            tried = support
    except TooManyItemsets:
        pass
    remedy = "Lower the confidence, or add context"
    if settings.filters:
        remedy += "; --no-prune also shows the rules that the filters leave out"
    return f"{start} No support down to {tried:.3g} gives any. {remedy}."


def rule_table(rules: pd.DataFrame, baskets: Baskets) -> pd.DataFrame:
    """Word and order rules as the table `pattern_rules`."""
    label = cache(baskets.label)
    order: Sequence[str] = sorted(baskets.attributes, key=lambda name: name != "previous_place")

    @cache
    def written(items: Itemset) -> tuple[str, str]:
        named = [(i[0], label(i)) for i in sorted(items, key=lambda i: (order.index(i[0]), i[1]))]
        values = {name: [value for other, value in named if other == name] for name, _ in named}
        plain = {name: found[0] if len(found) == 1 else found for name, found in values.items()}
        text = " and ".join(f"{name} = {value}" for name, value in named)
        return text, json.dumps(plain, ensure_ascii=False)

    table = rules.assign(
        condition=[written(items)[0] for items in rules["antecedents"]],
        antecedent=[written(items)[1] for items in rules["antecedents"]],
        outcome=[written(items)[0] for items in rules["consequents"]],
        consequent=[written(items)[1] for items in rules["consequents"]],
        items=[a | c for a, c in zip(rules["antecedents"], rules["consequents"], strict=True)],
        preference=[
            sum(_BEST_OUTCOMES.get(name, 2) + 4 for name, _ in items)
            for items in rules["consequents"]
        ],
        falling_lift=-rules["lift"].round(9),
        falling_confidence=-rules["confidence"].round(9),
    )
    ties = ["falling_confidence", "condition", "outcome"]
    table["restates"] = table.sort_values(["preference", *ties])["items"].duplicated()
    table = table.sort_values(["falling_lift", *ties], ignore_index=True)
    return PATTERN_RULES.cast(table.assign(rank=table.index + 1)[PATTERN_RULES.names])
