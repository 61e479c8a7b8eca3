"""Judging a city by other evidence than its past, for faults that were there from the start.

Its prices must agree among the sources. And since all cities share their weights, no city's column
may outweigh the others': its say in a weight grows with the variance of that column.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from stayrank.checks.findings import EVERY_CITY, LIMIT, OTHER_CITIES, Finding
from stayrank.checks.measures import FLAG_SPREAD, PRICE, outcome_rates
from stayrank.checks.samples import LEAST_LABEL, SIZE, HotelMemory
from stayrank.checks.sources import RATE_STEP, CheckedSource, currencies_of
from stayrank.groups import means_by
from stayrank.identity import name_key
from stayrank.schemas.sources import EXCHANGE_RATES

APART = 6  # times, between two sources' median prices, or a city's spread and every other's
LAST_DAYS, LEAST_HOTELS = 7, 5
LEAST_SEARCHES, LEAST_CLICKS = 100, 1
LEAST_MOVES = 0.1  # of a column's spread, by which a hotel's own value may vary anywhere
UNWEIGHTED = ("latitude", "longitude")
RESTLESS = 3  # times the variance of other cities' prices about their hotels' means
DULL, DULL_SHARE = -0.5, 0.4  # a price weight, and a share of other cities', that show no response


def _price_levels(source: str, profile: pd.DataFrame) -> pd.DataFrame:
    """Give each city's median price over its last days, with the span of all its days."""
    priced = profile[profile[PRICE].notna()].sort_values("day")
    priced = priced[["city", "day", "currency", "hotels", PRICE]]
    lately = priced.groupby("city").tail(LAST_DAYS).groupby("city")
    levels = lately.agg(price=(PRICE, "median"), currency=("currency", "last"), n=("hotels", "sum"))
    levels = levels.join(profile.groupby("city")["day"].agg(first="min", last="max"))
    levels = levels[levels["n"] >= LEAST_HOTELS].reset_index()
    return levels.assign(source=source, key=levels["city"].map(name_key))


def judge_price_levels(profiles: Mapping[str, pd.DataFrame]) -> list[Finding]:
    """Find the sources whose prices for a city are far from the other sources'.

    Of just two that disagree the dearer is blamed, since the usual fault is prices in cents.
    """
    levels = [_price_levels(name, own) for name, own in profiles.items() if PRICE in own]
    if len(levels) < 2:
        return []
    every = pd.concat(levels, ignore_index=True).sort_values("price")
    of_city = every.groupby("key")
    is_usual = of_city.cumcount() == (of_city["price"].transform("size") - 1) // 2
    pairs = every.merge(every[is_usual], on="key", suffixes=("", "_usual"))
    is_alike = pairs["currency"].fillna(pairs["currency_usual"]).fillna("")
    is_alike = is_alike == pairs["currency_usual"].fillna(is_alike)
    is_apart = np.abs(np.log(pairs["price"] / pairs["price_usual"])) > np.log(APART)
    return [
        Finding(
            *(row.source, row.city, "median", "price", row.first.date(), row.last.date()),
            before=row.price_usual,
            after=row.price,
            against=f"its {row.source_usual}",
            is_open=True,
        )
        for row in pairs[is_alike & is_apart].itertuples()
    ]


def judge_inverses(exchange_rates: pd.DataFrame) -> Iterator[Finding]:
    """Find each pair of currencies whose first rate is not the inverse of the opposite pair's.

    Its two columns have probably changed places. Of two pairs, the one that came later is blamed.
    """
    earlier: dict[str, pd.Series] = {}
    for pair, cells in exchange_rates.sort_values(["day", "city"]).groupby("city", sort=False):
        rates = earlier[str(pair)] = cells.set_index("day")["median:rate"]
        opposite = " to ".join(reversed(currencies_of(str(pair))))
        if (known := earlier.get(opposite)) is None:
            continue
        first, last = rates.index[[0, -1]]
        due, given = 1 / known[:first].iloc[-1], rates[first]
        if max(given / due, due / given) > RATE_STEP:
            yield Finding(
                *(EXCHANGE_RATES.name, str(pair), "median", "rate", first.date(), last.date()),
                before=due,
                after=given,
                against=f"the inverse of {opposite}",
                is_open=last >= known.index[-1],
            )


def judge_clicks(searches: pd.DataFrame) -> list[Finding]:
    """Find whether a whole log has no click, as when its outcomes were left blank."""
    if searches["events"].sum() < LEAST_SEARCHES or outcome_rates(searches)["clicked"].any():
        return []
    span = searches["day"].min().date(), searches["day"].max().date()
    return [Finding("searches", EVERY_CITY, "lost", "clicked", *span, LEAST_CLICKS, 0, LIMIT, True)]


def _spreads(city: np.ndarray, group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Give each city's standard deviation of values within groups, or NaN where few show it."""
    size = np.bincount(group)[group]
    freedom = np.bincount(city, 1 - 1 / size)
    squares = np.bincount(city, (values - means_by(group, values)[group]) ** 2)
    return np.sqrt(squares / np.where(freedom >= SIZE / 2, freedom, np.nan))


def _outweighing(source: CheckedSource, cells: pd.DataFrame) -> dict[tuple, tuple[float, float]]:
    """Give the other cities' widest spread and a city's own, by that city, measure and column."""
    of_cell, cities = cells["city"].factorize()
    memory, found = HotelMemory(cells, of_cell), {}
    for name in sorted(memory.values.keys() - {*source.sizes, *UNWEIGHTED}):
        is_number = memory.values[name] < LEAST_LABEL  # neither blank nor a label
        cell, slot = np.nonzero(is_number & memory.is_of_hotels[name][:, None])
        city, values = of_cell[cell], memory.values[name][cell, slot]
        among = pd.Series(_spreads(city, cell, values))
        # A move that all of a day's hotels share changes no order.
        within = pd.Series(_spreads(city, memory.hotel[cell, slot], values)).clip(upper=among)
        for measure, spreads in (("spread", among), ("moves", within)):
            if spreads.count() < 2:
                continue
            widest = spreads.idxmax()
            own, others = spreads[widest], spreads.drop(widest).max()
            least = FLAG_SPREAD if spreads is among else LEAST_MOVES * among.drop(widest).max()
            if least > 0 and own > APART * max(others, least):
                found[cities[widest], measure, name] = others, own
    return found


def judge_columns(source: CheckedSource, profile: pd.DataFrame) -> Iterator[Finding]:
    """Find a city whose column has always varied far more than any other's.

    Among its hotels, that is a sign of another unit. Within them, it is one of values on the wrong
    rows.
    """
    if source.kind not in ("evidence", "listing") or profile["city"].nunique() < 2:
        return
    days = profile["day"].groupby(profile["city"])
    lately = _outweighing(source, profile[days.rank(ascending=False) <= LAST_DAYS])
    at_first = _outweighing(source, profile[days.rank() <= LAST_DAYS]) if lately else {}
    for city, measure, name in sorted(lately.keys() & at_first.keys()):
        span = days.min()[city].date(), days.max()[city].date()
        figures = lately[city, measure, name]
        yield Finding(source.name, city, measure, name, *span, *figures, OTHER_CITIES, True)


def judge_price_responses(searches: pd.DataFrame) -> list[Finding]:
    """Find the cities whose prices move far more than other cities', while clicks ignore them."""
    if searches.empty:
        return []
    sums = searches.groupby("city")[["pull:price", "information:price", "repeats:price"]].sum()
    sums = sums[(sums["information:price"] > 1e-6) & (sums["repeats:price"] > 0)]
    if len(sums) < 2:
        return []
    pull, information, clicks = sums.to_numpy().T

    def in_others(values: np.ndarray) -> np.ndarray:
        return ((clicks * values).sum() - clicks * values) / (clicks.sum() - clicks)

    own, variance = pull / information, information / clicks
    others = in_others(own)
    fails = (variance > RESTLESS * in_others(variance)) & (clicks.sum() - clicks >= LEAST_SEARCHES)
    fails &= own - 2 / np.sqrt(information) > np.minimum(DULL, DULL_SHARE * others)
    fails &= clicks >= LEAST_SEARCHES
    spans = searches.groupby("city")["day"].agg(["min", "max"])
    return [
        Finding(
            "searches",
            city,
            "response",
            "price",
            first_day=spans.at[city, "min"].date(),
            last_day=spans.at[city, "max"].date(),
            before=others[row],
            after=own[row],
            against=OTHER_CITIES,
            is_open=True,
        )
        for row, city in enumerate(sums.index)
        if fails[row]
    ]
