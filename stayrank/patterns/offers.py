"""The rules from which services are suggested, and their hit rate on held-out users."""

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special

from stayrank.config.patterns import PatternSettings
from stayrank.patterns.held_out import METHODS, hit_rate_table, user_folds
from stayrank.patterns.itemsets import Baskets, sides
from stayrank.patterns.log import codes_of
from stayrank.patterns.mining import mine
from stayrank.patterns.suggest import CONTEXT, HABITS, MEASURES, match_offers, rank_offers
from stayrank.schemas.patterns import PATTERN_OFFERS

MOST_OFFERS = 10
FOLDS = 5
REMEMBERED_ROWS = 20
MOST_SCORED = 5_000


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
    """Make `pattern_offers`: what is popular, and where the rest of the context changes that.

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


def _events(log: pd.DataFrame, rows: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return some rows' contexts, the services they used, and those their users had used before."""
    user = codes_of(log, "user")

    def services(sources: np.ndarray, contexts: np.ndarray) -> pd.DataFrame:
        cells = pd.DataFrame({"context": contexts, "service": log["service"].array[sources]})
        cells = cells.dropna().drop_duplicates().astype({"service": "str"})
        cells["service"] = cells["service"].str.split("\n")
        return cells.explode("service").astype({"service": "str"}).drop_duplicates()

    before = (rows[:, None] - np.arange(1, REMEMBERED_ROWS + 1)).clip(0)
    times = log["time"].array.asi8 if "time" in log else np.zeros(len(log))
    is_past = (user[before] == user[rows, None]) & (times[before] < times[rows, None])
    contexts = log.take(rows).reset_index(drop=True).reindex(columns=CONTEXT).astype("str")
    used = services(rows, np.arange(len(rows)))
    return contexts, used, services(before[is_past], np.nonzero(is_past)[0])


def learn_habits(log: pd.DataFrame, offers: pd.DataFrame) -> pd.Series:
    """Return the shifts in log odds of a service that a returning user has used, and has not.

    Each shift s solves Σ (used − logistic(logit(chance) + s)) = s, so few events leave it near 0.
    """
    shifts = pd.Series(0.0, HABITS)
    if not len(offers):
        return shifts
    rows = np.flatnonzero(
        log["service"].notna() & (np.diff(codes_of(log, "user"), prepend=-1) == 0)
    )
    contexts, used, history = _events(log, np.random.default_rng(0).permutation(rows)[:MOST_SCORED])
    offered = rank_offers(match_offers(offers, contexts), history, shifts)
    offered = offered.merge(used.assign(used=1), how="left").fillna({"used": 0})
    for habit, group in offered.groupby("habit"):
        odds, hits = special.logit(group["chance"].to_numpy()), group["used"].sum()
        shifts[habit] = optimize.brentq(
            lambda s, odds, hits: hits - special.expit(odds + s).sum() - s, -50, 50, (odds, hits)
        )
    return shifts


def service_hit_rates(
    log: pd.DataFrame, mined: np.ndarray, settings: PatternSettings
) -> pd.DataFrame:
    """Score the suggested services on held-out users."""
    scored, user = [], codes_of(log, "user")
    for known, held in user_folds(user, FOLDS, MOST_SCORED) if "service" in log else ():
        old, held = log[known], held[codes_of(log, "service")[held] >= 0]
        if not old["service"].count() or not len(held):
            continue
        contexts, used, history = _events(log, held)
        offers = learn_offers(old, mined[known], settings)
        popular = _as_offers(_popular(Baskets(old, [], np.ones(len(old), bool)), 1))
        lists = (
            rank_offers(match_offers(offers, contexts), history, learn_habits(old, offers)),
            match_offers(popular, contexts),
            match_offers(popular[popular["place"].isna()], contexts),
        )
        frame = pd.DataFrame({"user": user[held]})
        for method, offered in zip(METHODS, lists, strict=True):
            offered = offered[["context", "service"]].reset_index(drop=True)
            offered["position"] = offered.groupby("context").cumcount()
            frame[method] = offered.merge(used).groupby("context")["position"].min()
        scored.append(frame)
    return hit_rate_table("service", scored)
