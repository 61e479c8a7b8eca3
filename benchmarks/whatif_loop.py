"""Whether a price cut moves a simulated site's bookings as `whatif` said it would.

python benchmarks/whatif_loop.py [--seeds N] [--first SEED] [--days N]

The site keeps its old ranker, or has served stayrank's order for a week. Three hotels then cut
their prices by a tenth, and the same travellers meet the site with and without the cut.
"""

import argparse
from dataclasses import replace

import pandas as pd

from stayrank.config import Settings
from stayrank.model import ranking_table
from stayrank.ranking.changes import select_hotels
from stayrank.ranking.volumes import FromSearches
from stayrank.ranking.whatif import predict_change
from stayrank.searches.city_models import SearchedCities
from stayrank.searches.fit import fit_choices
from stayrank.simulate.loop import Loop, old_ranker
from stayrank.simulate.site import Site

BEFORE, WEEK = 7, 7
RANKS = (2, 4, 8)  # of the hotels that cut their prices


def fitted(log: pd.DataFrame) -> SearchedCities:
    return SearchedCities(fit_choices(log, Settings()), log["searched_at"].max().date())


def measure(site: Site, serves_stayrank: bool, days: int) -> pd.DataFrame:
    """Give, for each hotel that cuts, the change in bookings as foretold and as it came."""
    loop = Loop(site)
    first = loop.run(range(BEFORE), old_ranker).searches
    ranker = old_ranker(first)
    if serves_stayrank:
        served = fitted(first)
        ranker = lambda offers, earlier: served.score(offers)["utility"].to_numpy()  # noqa: E731
    lately = loop.run(range(BEFORE, BEFORE + WEEK), lambda log: ranker).searches
    model = fitted(pd.concat([first, lately], ignore_index=True)).model(lately["city"][0])

    volumes = FromSearches(model, lately, pd.factorize(lately["search_id"])[0], WEEK)
    ids = ranking_table(model).set_index("rank")["hotel_id"][[*RANKS]].tolist()
    said = predict_change(model, volumes, select_hotels(model, ids, []), ["price=-10%"]).rows
    said = said.set_index("hotel_id").loc[ids]

    start = BEFORE + WEEK
    cut = Loop(replace(site, price_changes=dict.fromkeys(ids, (start, 0.9))))
    before, after = (
        sum(
            one.serve(day, ranker)
            .searches.groupby("hotel_id")["booked"]
            .sum()
            .reindex(ids)
            .fillna(0)
            for day in range(start, start + days)
        )
        for one in (loop, cut)
    )
    return said.filter(["rank", "bookings", *said.filter(like="_change")]).assign(
        true_bookings=7 * before / days,
        true_change=7 * (after - before) / days,
        true_percent=100 * (after / before - 1),
    )


def summary(found: pd.DataFrame) -> str:
    foretold = (found["bookings"] * found["percent_change"]).sum() / found["bookings"].sum()
    came = 100 * found["true_change"].sum() / found["true_bookings"].sum()
    percents, changes = (
        found[true].between(found[f"{name}_low"], found[f"{name}_high"]).sum()
        for true, name in (("true_percent", "percent_change"), ("true_change", "bookings_change"))
    )
    return (
        f"foretold {foretold:+.1f}%, came {came:+.1f}%. Of {len(found)} hotels, the interval held "
        f"{percents} percentages and {changes} changes in weekly bookings."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--first", type=int, default=310)
    parser.add_argument("--days", type=int, default=56)
    given = parser.parse_args()
    for serves_stayrank in (False, True):
        seeds = range(given.first, given.first + given.seeds)
        found = pd.concat(measure(Site(seed=s), serves_stayrank, given.days) for s in seeds)
        print(found.filter(regex="rank|bookings|percent|true").round(1).to_string())
        print("Serving stayrank:" if serves_stayrank else "Serving the old ranker:", summary(found))
