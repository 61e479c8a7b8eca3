"""A simulated site's exports, with the swings that a check must not take for faults.

Searches are drawn from those of the closed loop's travellers. Cities differ greatly in size, and
each has its own week, season and festivals. Small ones fall silent for weeks, hotels come and go,
and the whole site has holidays.
"""

from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd

from stayrank.checks.profiles import profile
from stayrank.checks.sources import SOURCES, with_homes
from stayrank.simulate.loop import Loop
from stayrank.simulate.reviews import simulate_reviews
from stayrank.simulate.site import Site
from stayrank.simulate.world import Scenario, simulate

START = date(2025, 1, 6)
ATTRIBUTES = ["beach", "area", "breakfast", "free_cancellation"]
Tables = dict[str, pd.DataFrame]
DAY = np.timedelta64(1, "D")
_OF_LOG = [
    *("search_id", "city", "hotel_id", "position", "price", "clicked", "booked", "lead_days"),
    *("nights", "stars", "review_rating", "usual_price", "random_order", *ATTRIBUTES),
    *("visitor_id", "purpose"),
]


def day(number: int) -> date:
    return START + timedelta(days=number)


@cache
def _pool(seed: int, cities: int, travellers: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    loop = Loop(Site(seed, cities, hotels=30, travellers=travellers, shown=10))
    area = np.where(loop.hotels["east"] > 0, "east", "west")
    hotels = loop.hotels.assign(area=np.where(loop.hotels["downtown"], "centre", area))
    log = loop.serve(0, loop.true_ranker).searches.merge(hotels[["hotel_id", "area"]])
    return log[_OF_LOG].sort_values(["search_id", "position"], ignore_index=True), hotels


def _swings(sizes: np.ndarray, days: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Give each city's expected searches and its factor on prices, shape (cities, days)."""
    time, cities = np.arange(days), len(sizes)
    weekly, yearly, phase = rng.uniform([-0.4, 0, 0], [0.4, 0.8, 2 * np.pi], (cities, 3)).T[
        ..., None
    ]
    season = yearly * np.sin(2 * np.pi * time / 365 + phase)
    week = weekly * np.where(time % 7 >= 5, -1, 0.4)
    of_site = rng.normal(0, 0.1, days) - 0.7 * (rng.random(days) < 0.015)
    traffic = sizes[:, None] * np.exp(season + week + of_site + rng.normal(0, 0.15, season.shape))
    prices = np.exp(0.3 * season + rng.normal(0, 0.03, season.shape))
    for city, first in zip(*np.nonzero(rng.random(season.shape) < 2 / 365), strict=True):
        festival, size = slice(first, first + rng.integers(2, 7)), rng.random()
        traffic[city, festival] *= 2 + 2 * size
        prices[city, festival] *= 1.3 + 0.7 * size
    for city, first in zip(*np.nonzero(rng.random(season.shape) < 2 / 365), strict=True):
        if sizes[city] < 3:
            traffic[city, first : first + rng.integers(7, 40)] = 0
    return traffic, prices


def exports(
    seed: int, cities: int, days: int, largest: float, draw: int = 0
) -> dict[str, pd.DataFrame]:
    """Make the tables. Another `draw` gives other travellers to the same site on the same days."""
    pool, hotels = _pool(seed, cities, int(15 * largest))
    site, rng = np.random.default_rng([seed, 1]), np.random.default_rng([seed, 2, draw])
    traffic, level = _swings(largest / np.arange(1, cities + 1) ** 1.5, days, site)
    wander = np.exp(site.normal(0, 0.03, (len(hotels), days // 7 + 1)).cumsum(axis=1) / 2)
    replaced_on = site.exponential(365 / 0.15, len(hotels))
    home, names = hotels["city"].factorize()
    all_ids = pd.concat([hotels["hotel_id"], "9" + hotels["hotel_id"]]).array

    def ids_and_factors(hotel: np.ndarray, when: np.ndarray) -> tuple:
        ids = all_ids.take(hotel + len(hotels) * (when > replaced_on[hotel]))
        return ids, level[home[hotel], when] * wander[hotel, when // 7]

    starts = np.flatnonzero(pool["position"] == 1)
    lengths, of_city = np.diff([*starts, len(pool)]), names.get_indexer(pool["city"][starts])
    counts = rng.poisson(traffic)
    drawn = [rng.choice(np.flatnonzero(of_city == c), counts[c].sum()) for c in range(cities)]
    chosen, on = np.concatenate(drawn), np.tile(np.arange(days), cities).repeat(counts.ravel())
    search = np.arange(len(chosen)).repeat(lengths[chosen])
    place = np.arange(len(search)) - search.searchsorted(search)
    rows = pool.take(starts[chosen][search] + place).reset_index(drop=True)
    ids, factor = ids_and_factors(
        pd.Index(hotels["hotel_id"]).get_indexer(rows["hotel_id"]), on[search]
    )
    midnight = np.datetime64(START, "us") + on * DAY
    searches = rows.assign(
        search_id=pd.array(np.arange(len(chosen)).astype(str), "str").take(search),
        searched_at=(midnight + rng.integers(86_400, size=len(on)).astype("m8[s]"))[search],
        visitor_id=rows["visitor_id"] + pd.Series(on[search]).astype("str").radd(" on "),
        hotel_id=ids,
        price=(rows["price"] * factor).round(2),
    ).sort_values(["searched_at", "search_id", "position"], ignore_index=True)

    sold = searches[searches["booked"]].reset_index(drop=True)
    booked_on = sold["searched_at"].dt.normalize()
    check_in = booked_on + sold["lead_days"].to_numpy() // 4 * DAY
    bookings = sold[["city", "hotel_id", "price", "stars"]].assign(
        booked_on=booked_on,
        check_in=check_in,
        check_out=check_in + sold["nights"].to_numpy() * DAY,
        rooms=1,
    )

    hotel, when, ahead = np.indices((len(hotels), days, 3)).reshape(3, -1)
    ids, factor = ids_and_factors(hotel, when)
    quoted_on = np.datetime64(START, "us") + when * DAY
    price = (
        hotels["usual_price"].to_numpy()[hotel] * factor * np.exp(rng.normal(0, 0.05, len(when)))
    )
    rates = pd.DataFrame(
        {
            "hotel_id": ids,
            "date": quoted_on + (1 + 7 * ahead) * DAY,
            "quoted_on": quoted_on,
            "price": np.where(rng.random(len(when)) < 0.05, np.nan, price.round(2)),
        }
    ).sort_values(["quoted_on", "date"], kind="stable", ignore_index=True)

    facts = ["city", "hotel_id", "name", "stars", "rooms", "amenities", "latitude", "longitude"]
    listed = hotels[[*facts, "beach", "area"]].assign(price=hotels["usual_price"])
    successors = listed[replaced_on < days].assign(hotel_id=lambda own: "9" + own["hotel_id"])
    listed = pd.concat([listed, successors], ignore_index=True)
    return {"searches": searches, "bookings": bookings, "hotels": listed, "rates": rates}


def in_currencies(tables: Tables, seed: int) -> Tables:
    """Put each search and booking in one of four currencies, whose rates come on working days."""
    rng, codes = np.random.default_rng([seed, 4]), np.array(["EUR", "USD", "JPY", "TRY"])
    dates = pd.date_range(START, tables["searches"]["searched_at"].max())
    steps = rng.normal([0, 0, 0, -0.003], [0, 0.006, 0.006, 0.006], (len(dates), 4))
    worths = np.exp(steps.cumsum(axis=0)) * [1, 0.9, 0.006, 0.03]
    rates = pd.DataFrame(worths, dates, codes)[dates.day_of_week < 5].drop(columns="EUR")
    rates = rates.reset_index(names="date").melt("date", None, "from_currency", "rate")

    def converted(rows: pd.DataFrame, times: str, event: np.ndarray) -> pd.DataFrame:
        drawn = rng.integers(4, size=len(rows))[event]
        worth = worths[(rows[times] - dates[0]).dt.days, drawn]
        prices = rows.filter(["price", "usual_price"]).div(worth, axis="index")
        return rows.assign(currency=codes[drawn], **prices)

    log, sold = tables["searches"], tables["bookings"]
    return {name: rows.assign(currency="EUR") for name, rows in tables.items()} | {
        "searches": converted(log, "searched_at", log["search_id"].factorize()[0]),
        "bookings": converted(sold, "booked_on", np.arange(len(sold))),
        "exchange_rates": rates.assign(to_currency="EUR"),
    }


def market(seed: int, weeks: int) -> Tables:
    """Make a site whose bookings answer to costs, and of whose hotels much else is known.

    A third of its bookings are paid in yen.
    """
    world = simulate(Scenario(seed, cities=4, hotels=30, weeks=weeks, weeks_ahead=0, start=START))
    rng, hotels = np.random.default_rng([seed, 3]), world.hotels
    dates = pd.date_range(day(-90), day(7 * weeks - 1))
    rate = pd.Series(0.006 * np.exp(rng.normal(0, 0.006, len(dates)).cumsum()), dates)
    is_yen = rng.random(len(world.bookings)) < 1 / 3
    bookings = world.bookings.assign(currency=np.where(is_yen, "JPY", "EUR"))
    bookings["price"] /= np.where(is_yen, bookings["booked_on"].map(rate), 1)
    offers = world.truth.rename(columns={"monday": "date"})
    sizes = offers[["city", "week"]].drop_duplicates()
    crime = rng.lognormal(3, 0.4, len(hotels)).round(1)
    return {
        "bookings": bookings,
        "hotels": hotels[["city", "hotel_id", "stars", "rooms", "amenities"]],
        "costs": offers[["hotel_id", "date"]].assign(cost=100 + 5 * offers["cost"]),
        "market_sizes": sizes.assign(size=rng.normal(1_600, 50, len(sizes)).round()),
        "exchange_rates": pd.DataFrame(
            {"date": dates, "from_currency": "JPY", "to_currency": "EUR", "rate": rate.array}
        ),
        "reviews": simulate_reviews(world, 8_000).drop(columns="reviewer"),
        "location": hotels[["hotel_id", "beach", "downtown"]].assign(crime_rate=crime),
    }


def typed(name: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Give rows all the columns of their table, as the lake has them."""
    table = SOURCES[name].table
    if "searched_at" in rows:
        rows = rows.assign(searched_at=pd.to_datetime(rows["searched_at"], utc=True))
    lacking = {
        c.name: pd.Series(index=rows.index, dtype=c.dtype)
        for c in table.columns
        if c.name not in rows and c.nullable
    }
    return table.cast(rows.assign(**lacking))


def profiles_of(tables: Tables) -> tuple[Tables, pd.Series]:
    """Profile each table, and give each hotel's city too."""
    homes, found = pd.Series(dtype="str"), {}
    for name, rows in tables.items():
        homes = with_homes(homes, rows := typed(name, rows))
        found[name] = profile(SOURCES[name], rows, homes)
    return found, homes
