"""Judging a city by other evidence than its past, for faults that were there from the start.

Its prices must agree among the sources, and its clicks must answer to price as other cities' do.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from stayrank.checks.findings import EVERY_CITY, LIMIT, OTHER_CITIES, Finding
from stayrank.checks.measures import PRICE
from stayrank.identity import name_key

APART = 6  # times, by which two sources' median prices cannot differ in one city
LAST_DAYS, LEAST_HOTELS = 7, 5
LEAST_SEARCHES, LEAST_CLICKS = 100, 1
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


def judge_clicks(searches: pd.DataFrame) -> list[Finding]:
    """Find whether a whole log has no click, as when its outcomes were left blank."""
    if searches["events"].sum() < LEAST_SEARCHES or searches["rate:clicked"].any():
        return []
    span = searches["day"].min().date(), searches["day"].max().date()
    return [Finding("searches", EVERY_CITY, "lost", "clicked", *span, LEAST_CLICKS, 0, LIMIT, True)]


def judge_price_responses(searches: pd.DataFrame) -> list[Finding]:
    """Find the cities whose prices move far more than other cities', while clicks ignore them.

    A city's say in the price weight that all share grows with the variance of its prices. So wrong
    prices in one city can spoil the weight for all.
    """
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
