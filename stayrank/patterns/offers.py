"""The rules from which services are suggested, and their hit rate on later events."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from stayrank.config.patterns import PatternSettings
from stayrank.patterns.itemsets import Baskets, sides
from stayrank.patterns.log import codes_of
from stayrank.patterns.mining import mine
from stayrank.patterns.network import classify
from stayrank.patterns.suggest import CONTEXT, MEASURES, match_offers
from stayrank.schemas.patterns import PATTERN_HIT_RATES, PATTERN_OFFERS

MOST_OFFERS = 10
EARLIER_SHARE = 0.8
MOST_SCORED = 20_000


def _popular(baskets: Baskets, min_users: int) -> pd.DataFrame:
    """The services most used at each place and overall, among those with enough users."""
    log, cells = baskets.log, baskets.cells.tocsr()
    user, place, cell = (codes_of(log, n)[baskets.mined] for n in ("user", "place", "service"))
    cell = cell.astype(np.int32) % cells.shape[0]
    tables = []
    for where, names in ((np.zeros_like(place), [None]), (place, log["place"].cat.categories)):
        order = np.argsort(where, kind="stable")  # users stay in order within a place
        where = where[order]
        fresh = (np.diff(where, prepend=-1) != 0) | (np.diff(user[order], prepend=-1) != 0)
        starts = np.append(np.flatnonzero(fresh), len(order))
        shape = (len(starts) - 1, cells.shape[0])
        used = sparse.csr_array((np.ones(len(order), np.int32), cell[order], starts), shape) @ cells
        del order
        bounds = np.searchsorted(where[fresh], np.arange(len(names) + 1))
        of_place = sparse.csr_array(
            (np.ones(shape[0], np.int32), np.arange(shape[0]), bounds), (len(names), shape[0])
        )
        rows = (of_place @ used).sorted_indices().tocoo()
        used.data[:] = 1
        table = pd.DataFrame(
            {
                "place": pd.array(names, dtype="str")[rows.row],
                "service": pd.array(baskets.services, dtype="str")[rows.col],
                "rows": rows.data,
                "users": (of_place @ used).sorted_indices().data,
                "confidence": rows.data / np.bincount(where)[rows.row],
            }
        )
        tables.append(table)
    table = pd.concat(tables, ignore_index=True)
    table["base_rate"] = table["service"].map(tables[0].set_index("service")["confidence"])
    table = table[table["users"] >= min_users].sort_values("rows", ascending=False, kind="stable")
    table = table.groupby("place", dropna=False).head(MOST_OFFERS)
    return table.assign(
        support=table["rows"] / len(user), lift=table["confidence"] / table["base_rate"]
    )


def _as_offers(*tables: pd.DataFrame) -> pd.DataFrame:
    offers = pd.concat(
        [PATTERN_OFFERS.cast(t.reindex(columns=PATTERN_OFFERS.names)) for t in tables]
    )
    return offers.sort_values([*CONTEXT, "service"], ignore_index=True)


def learn_offers(log: pd.DataFrame, mined: np.ndarray, settings: PatternSettings) -> pd.DataFrame:
    """The table `pattern_offers`: what is popular, and where an hour or a device changes that.

    The second kind always pass the filters, at the usual support and at any confidence: a service
    needs only to be likelier than the others.
    """
    if "service" not in log or not mined.any():
        return PATTERN_OFFERS.empty()
    baskets = Baskets(log, [name for name in (*CONTEXT, "service") if name in log], mined)
    search = {"filters": True, "min_support": None, "min_confidence": 0.0, "max_items": 4}
    rules = mine(baskets, settings.model_copy(update=search), _is_offer).good
    rules = rules[_holds_elsewhere(rules, settings.min_improvement)]
    items = [
        {item[0]: baskets.label(item) for item in condition | outcome}
        for condition, outcome in sides(rules)
    ]
    special = pd.DataFrame(items, rules.index).join(rules[MEASURES])
    return _as_offers(_popular(baskets, settings.min_users), special)


def _holds_elsewhere(rules: pd.DataFrame, factor: float) -> np.ndarray:
    """False for a rule without a place that owes its confidence to places with their own rules."""
    own = np.column_stack([rules["rows"], rules["rows"] / rules["confidence"]])
    position, left = {rule: i for i, rule in enumerate(sides(rules))}, own.copy()
    for (condition, outcome), i in position.items():
        anywhere = frozenset(item for item in condition if item[0] != "place")
        if anywhere != condition and (anywhere, outcome) in position:
            left[position[anywhere, outcome]] -= own[i]
    return left[:, 0] >= factor * rules["base_rate"].to_numpy() * left[:, 1]


def _is_offer(condition: set[str], outcome: set[str]) -> bool:
    return outcome == {"service"} and "service" not in condition and condition != {"place"}


def hit_rates(log: pd.DataFrame, layers: Sequence[str], settings: PatternSettings) -> pd.DataFrame:
    """The table `pattern_hit_rates`. The network, too, sees only the earlier events."""
    if not {"time", "service"} <= set(log):
        return PATTERN_HIT_RATES.empty()
    split = log["time"].quantile(EARLIER_SHARE, interpolation="higher")
    earlier = log.drop(columns="time")[log["time"] < split]
    later = np.flatnonzero((log["time"] >= split) & log["service"].notna())
    if not earlier["service"].count() or not len(later):
        return PATTERN_HIT_RATES.empty()
    scored = np.random.default_rng(0).choice(later, min(len(later), MOST_SCORED), replace=False)
    events = log.take(scored).reset_index(drop=True).reindex(columns=[*CONTEXT, "service"])
    events = events.astype("str")
    used = events["service"].str.split("\n").explode().astype("str").rename_axis("context")

    popular = _as_offers(_popular(Baskets(earlier, [], np.ones(len(earlier), bool)), 1))
    methods = {
        "rules": learn_offers(earlier, classify(earlier, layers, settings)[0], settings),
        "most popular here": popular,
        "most popular overall": popular[popular["place"].isna()],
    }
    rates = []
    for method, offers in methods.items():
        offered = match_offers(offers, events)[["context", "service"]].reset_index(drop=True)
        offered["position"] = offered.groupby("context").cumcount()
        first_hit = offered.merge(used.reset_index()).groupby("context")["position"].min()
        rates.append((method, len(events), *((first_hit < k).sum() / len(events) for k in (1, 3))))
    return pd.DataFrame(rates, columns=PATTERN_HIT_RATES.names)
