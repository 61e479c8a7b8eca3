"""A simulated travel site's hotels: their true quality, their prices, and what changes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd

from stayrank.simulate.places import METRES_A_DEGREE, invent_cities, invent_hotels
from stayrank.simulate.world import World

TILE_WEIGHTS = {"stars": 0.55, "review_rating": 0.6, "beach": 0.6, "downtown": 0.3}
AMENITY_WEIGHT = 0.04  # amenities are listed on a hotel's page, and not on its tile
PRICE_WEIGHT = -2.5  # utility of a unit of log price, as a mean over travellers
CHANGE = 1.5  # utility that a renovation adds, and that a collapse takes away
PERSISTENCE = 0.8  # of a hotel's passing appeal, from one day to the next


@dataclass(frozen=True)
class Site:
    """A site's size, and how its hotels behave.

    Attributes:
        hotels: In each city.
        travellers: A day in the first city. The n-th city has 1/n as many.
        shown: Offers in a list.
        shuffled_share: Of the lists that the site orders, those shown in random order.
        sorting_share: Of searches, those that the traveller sorts by price.
        filtering_share: Of searches, those limited to four stars and up, or to a budget.
        offers_each: With 2, each hotel has a second offer with the other cancellation terms.
        demand_pricing: By how much a unit of passing demand raises a hotel's log price.
        change_day: On it, in each city, one hotel in twenty collapses, as many renovate, and
            one in fourteen opens. With None, nothing changes.
        price_changes: By hotel id, a day and the factor on its prices from that day on.
    """

    seed: int = 0
    cities: int = 1
    hotels: int = 108
    travellers: int = 400
    shown: int = 25
    start: date = date(2025, 1, 6)
    shuffled_share: float = 0.05
    sorting_share: float = 0.1
    filtering_share: float = 0.2
    business_share: float = 0.4
    offers_each: int = 1
    demand_pricing: float = 0.25
    change_day: int | None = None
    price_changes: Mapping[str, tuple[int, float]] = field(default_factory=dict)


def _invented_hotels(site: Site, rng: np.random.Generator) -> pd.DataFrame:
    """Invent hotels. Part of their quality is in no column, and raises their usual price."""
    hotels = invent_hotels(invent_cities(site.cities), site.hotels, rng)
    hotels["review_rating"] = hotels["rating"].round(1)
    photos, page, markup = rng.normal(0, [[0.35], [0.45], [0.14]], (3, len(hotels)))
    dearness = 0.22 * hotels["stars"] + 0.17 * hotels["beach"] + 0.14 * hotels["downtown"]
    return hotels.assign(
        usual_price=(50 * np.exp(dearness + 0.12 * (photos + page) + markup)).round(2),
        tile_quality=hotels[list(TILE_WEIGHTS)] @ pd.Series(TILE_WEIGHTS) + photos,
        page_quality=AMENITY_WEIGHT * hotels["amenities"] + page,
        opens_on=0,
    )


def _world_hotels(site: Site, world: World) -> pd.DataFrame:
    """Take a world's hotels, which keep their mean price and their mean utility at that price."""
    means = world.truth.groupby("hotel_id")[["price", "utility"]].mean()
    hotels = world.hotels.join(means, on="hotel_id")
    return world.hotels.assign(
        review_rating=hotels["rating"].round(1),
        usual_price=hotels["price"].round(2),
        tile_quality=hotels["utility"] - PRICE_WEIGHT * np.log(hotels["price"]),
        page_quality=0.0,
        opens_on=(hotels["opened_on"] - pd.Timestamp(site.start)).dt.days.fillna(0).astype(int),
    )


def _changes(site: Site, hotels: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """Choose leaders that collapse, hotels of the lower half that renovate, and new ones."""
    change = pd.Series("", hotels.index)
    if site.change_day is None:
        return change
    worth = hotels["tile_quality"] + hotels["page_quality"]
    worth += PRICE_WEIGHT * np.log(hotels["usual_price"])
    for _, city in worth.groupby(hotels["city"]):
        count = max(1, len(city) // 20)
        new = rng.choice(city.index, round(len(city) / 14), replace=False)
        best_first = city.drop(new).sort_values(ascending=False).index
        buried = best_first[len(best_first) // 2 : len(best_first) * 3 // 4]
        change[new] = "opens"
        change[best_first[:count]] = "collapses"
        change[rng.choice(buried, count, replace=False)] = "renovates"
    return change


def site_hotels(site: Site, world: World | None = None) -> pd.DataFrame:
    """Make a row for each hotel, city by city, with the truth that a site would not have.

    `tile_quality` shows in a list and `page_quality` only after a click. Both are utilities about
    their city's mean. `change` is `collapses`, `renovates`, `opens` or empty. `east` and `north`
    are kilometres from the city's mean hotel.
    """
    rng = np.random.default_rng([site.seed, 0])
    hotels = _world_hotels(site, world) if world else _invented_hotels(site, rng)

    def about_city(values: pd.Series) -> pd.Series:
        return values - values.groupby(hotels["city"]).transform("mean")

    kilometres = METRES_A_DEGREE / 1_000
    hotels = hotels.assign(
        tile_quality=about_city(hotels["tile_quality"]),
        page_quality=about_city(hotels["page_quality"]),
        city_price=np.exp(np.log(hotels["usual_price"]).groupby(hotels["city"]).transform("mean")),
        east=about_city(hotels["longitude"]) * kilometres * np.cos(np.radians(hotels["latitude"])),
        north=about_city(hotels["latitude"]) * kilometres,
        commission=rng.uniform(0.1, 0.25, len(hotels)).round(3),
        breakfast_share=rng.beta(1.5, 2, len(hotels)),
        cancellation_share=rng.beta(2, 2, len(hotels)),
    )
    hotels["change"] = _changes(site, hotels, rng)
    hotels.loc[hotels["change"] == "opens", "opens_on"] = site.change_day or 0
    return hotels


def lasting_change(site: Site, hotels: pd.DataFrame, day: int) -> np.ndarray:
    """Give the utility that each hotel has gained by a renovation, or lost by a collapse."""
    if site.change_day is None or day < site.change_day:
        return np.zeros(len(hotels))
    return hotels["change"].map({"renovates": CHANGE, "collapses": -CHANGE}).fillna(0).to_numpy()


def passing_demand(site: Site, count: int, day: int, check_in: np.ndarray) -> np.ndarray:
    """Give the passing utility of `count` hotels for stays that begin on days `check_in`.

    One part belongs to the stay, as when a fair is held next door. The other belongs to the day
    of the search, and fades. The shape is (stays, hotels).
    """

    def draws(kind: int, days: np.ndarray) -> np.ndarray:
        seeds = ([site.seed, kind, 1_000 + int(each)] for each in days)
        return np.array([np.random.default_rng(seed).normal(size=count) for seed in seeds])

    ages = np.arange(15)
    fading = PERSISTENCE**ages * np.sqrt(1 - PERSISTENCE**2) @ draws(1, day - ages)
    stays, stay = np.unique(check_in, return_inverse=True)
    return 0.12 * fading + 0.25 * draws(2, stays)[stay]


def price_factors(site: Site, hotels: pd.DataFrame, day: int) -> np.ndarray:
    """Give the factor that `Site.price_changes` puts on each hotel's prices on a day."""
    begun = {hotel: factor for hotel, (since, factor) in site.price_changes.items() if since <= day}
    return hotels["hotel_id"].map(begun).fillna(1).to_numpy(float)
