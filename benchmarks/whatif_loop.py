"""Whether a price cut moves a simulated site's bookings as `whatif` said it would.

python -m benchmarks.whatif_loop [--seeds N] [--first SEED]

For the second of two weeks the site ranks by what earns it most, or by true value. Four hotels then
cut their prices by a tenth, and the same 40,000 travellers meet the site with and without the cut.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.ranking.changes import select_hotels
from stayrank.ranking.volumes import FromSearches
from stayrank.ranking.whatif import predict_change
from stayrank.searches.city_models import SearchedCities
from stayrank.searches.fit import fit_choices
from stayrank.simulate.loop import Loop, old_ranker
from stayrank.simulate.site import Site

WEEK = 7
PLACES = [0, 2, 5, 9]  # by bookings, of the hotels that cut their prices
LATER_DAYS, CROWD = range(14, 54, 2), 2_000  # the days that follow, and the travellers of each


@dataclass(frozen=True)
class Trial:
    """A site's log, and the weekly bookings of the hotels that cut, `before` and `after`."""

    log: pd.DataFrame
    before: pd.Series
    after: pd.Series


def simulate(site: Site, is_by_value: bool) -> Trial:
    loop = Loop(site)
    first = loop.run(range(WEEK), old_ranker).searches
    ranker = loop.true_ranker if is_by_value else old_ranker(first)
    lately = loop.run(range(WEEK, 2 * WEEK), lambda log: ranker).searches
    ids = lately["hotel_id"][lately["booked"]].value_counts().index[PLACES]

    def weekly_bookings(factor: float) -> pd.Series:
        cuts = dict.fromkeys(ids, (2 * WEEK, factor))
        crowded = Loop(replace(site, travellers=CROWD, price_changes=cuts))
        days = (crowded.serve(day, ranker).searches for day in LATER_DAYS)
        booked = pd.concat(rows["hotel_id"][rows["booked"]] for rows in days).value_counts()
        return booked[ids] * WEEK * site.travellers / (CROWD * len(LATER_DAYS))

    log = pd.concat([first, lately], ignore_index=True)
    return Trial(log, weekly_bookings(1), weekly_bookings(0.9))


def compare(trial: Trial) -> pd.DataFrame:
    """Give, for each hotel that cuts, the change in bookings as foretold and as it came."""
    log, ids = trial.log, trial.before.index.tolist()
    last_day = log["searched_at"].max().date()
    model = SearchedCities(fit_choices(log, Settings()), last_day).model(log["city"][0])
    lately = log[log["searched_at"] >= pd.Timestamp(last_day) - pd.Timedelta(days=WEEK - 1)]
    volumes = FromSearches(model, lately, pd.factorize(lately["search_id"])[0], WEEK)
    said = predict_change(model, volumes, select_hotels(model, ids, []), ["price=-10%"]).rows
    said = said.set_index("hotel_id").loc[ids].filter(regex="^percent|^bookings")
    return said.assign(
        came_percent=100 * (trial.after / trial.before - 1),
        came_bookings=trial.after - trial.before,
    )


def summary(found: pd.DataFrame) -> str:
    percents, changes = (
        found[f"came_{name}"].between(*found.filter(like=f"{name}_change_").T.to_numpy()).sum()
        for name in ("percent", "bookings")
    )
    width = np.mean(found["percent_change_high"] - found["percent_change_low"])
    foretold, came = found[["percent_change", "came_percent"]].mean()
    return (
        f"foretold {foretold:+.0f}%, came {came:+.0f}%. Of {len(found)} hotels, the interval held "
        f"{percents} percentages and {changes} changes in bookings. It is {width:.0f} points wide."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first", type=int, default=400)
    given = parser.parse_args()
    sites = [Site(seed=seed) for seed in range(given.first, given.first + given.seeds)]
    for name, is_by_value in (("earnings", False), ("value", True)):
        found = pd.concat(compare(simulate(site, is_by_value)) for site in sites)
        print(found.round(1).to_string(), f"Ranking by {name}: {summary(found)}", sep="\n")
