"""Small simulated logs and their fits, shared among the tests of the model of searches."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.model import ranking_table
from stayrank.searches.city_models import SearchedCities
from stayrank.searches.fit import fit_choices
from stayrank.simulate.loop import Loop, old_ranker
from stayrank.simulate.site import Site

CITY, DAYS = "Port Alder", 8
SITE = Site(hotels=60, travellers=400, shown=15, shuffled_share=0.15)
TRIP = ["purpose", "device", "country", "nights", "lead_days", "adults", "children", "rooms"]


@cache
def whole_log():
    return Loop(SITE).run(range(DAYS), old_ranker).searches


def plain_log():
    """The log without the trips, whose many tastes make a fit slow."""
    return whole_log().drop(columns=TRIP)


def changed_log(days, **changes):
    loop = Loop(replace(SITE, **changes))
    return loop, loop.run(range(days), old_ranker).searches.drop(columns=TRIP)


def fit(log, **settings):
    return fit_choices(log, Settings(**settings))


@cache
def whole_fit():
    return fit(whole_log())


@cache
def plain_fit():
    return fit(plain_log())


def cities(choices):
    return SearchedCities(choices, choices.days["date"].max().date())


def ranks(choices):
    return ranking_table(cities(choices).model(CITY)).set_index("hotel_id")["rank"]


def logit_log(searches=1_500, hotels=20, demand=0.0, seed=0, insight=0.0):
    """Lists of every hotel in random order, each with one click drawn from a known logit.

    Price weighs −2.5, a star 0.5 and log position −0.6. `demand` is the standard deviation of a
    passing appeal, which raises the price too. With `insight`, the site orders the lists, and
    knows a passing appeal of that standard deviation.
    """
    rng = np.random.default_rng(seed)
    stars, appeal = np.resize([2.0, 3.0, 4.0, 5.0], hotels), rng.normal(0, 0.3, hotels)
    usual = 50 * np.exp(0.2 * stars + rng.normal(0, 0.15, hotels))
    hotel = rng.random((searches, hotels)).argsort(axis=1)
    cost, shock, noise = rng.normal(size=(3, searches, hotels))
    price = usual[hotel] * np.exp(0.12 * cost + 0.08 * noise + 0.25 * demand * shock)
    position = np.tile(np.arange(1, hotels + 1), (searches, 1))
    utility = (0.5 * stars + appeal)[hotel] - 2.5 * np.log(price) - 0.6 * np.log(position)
    utility += demand * shock + rng.gumbel(size=hotel.shape)
    utility -= insight * np.sort(rng.normal(size=hotel.shape))
    search = np.repeat(np.arange(searches), hotels)
    return pd.DataFrame(
        {
            "search_id": search.astype(str),
            "searched_at": pd.Timestamp(SITE.start) + pd.to_timedelta(search * 7 / searches, "D"),
            "city": CITY,
            "hotel_id": hotel.ravel().astype(str),
            "position": position.ravel(),
            "price": price.ravel(),
            "usual_price": usual[hotel].ravel(),
            "stars": stars[hotel].ravel(),
            "cost": cost.ravel(),
            "clicked": (utility == utility.max(axis=1, keepdims=True)).ravel(),
            "booked": False,
            "random_order": not insight,
        }
    )
