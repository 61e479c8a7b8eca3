"""A simulated travel site: searches, the order that it shows, and what travellers then do.

A traveller in search s gives hotel j the utility

    u_sj = quality_j + taste_sj + shock_sj + weight_s * log(price_sj / the city's median price)

and most pick it with chance a_j w_j / (1 + sum_k a_k w_k), where w = exp(u - the city's level) and
a = position ** -decay. The 1 is leaving with no click. The pick is clicked and may be booked, and a
second hotel may be clicked too. Two other kinds of traveller break this logit.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from stayrank.simulate.loop import HOTEL_ATTRIBUTES, Loop, old_ranker
from stayrank.simulate.places import invent_cities, invent_hotels
from stayrank.simulate.site import Site
from stayrank.simulate.travellers import OFFER_WEIGHTS
from stayrank.simulate.world import BUSINESS_GAP, BUSINESS_PRICE_GAP, PURPOSES, World

ATTRIBUTES = ("amenities", "beach", "downtown")
WEIGHTS = {"stars": 0.55, "review_rating": 0.6, "amenities": 0.04, "beach": 0.9, "downtown": 0.7}
BOOKS_THE_PICK = 0.35
CLICKS_AGAIN = 0.25
READS_ON = 0.85  # a scanner's chance of looking at the next hotel
FAMILY_SHARE = 0.3  # of leisure searches
FAMILY_BEACH = 0.5  # what a beach adds for a party with children
BATCH_ROWS = 1_000_000
DEMO_SEARCHES = 80  # for each hotel


@dataclass(frozen=True)
class Traffic:
    """A log's size, its site and its travellers.

    Attributes:
        hotels: In each city. The n-th city is searched 1/n as often as the first.
        shown: Hotels in each search, drawn at random from those that are open.
        random_share: Of searches, those shown in random order.
        challenger_share: Of the other searches, those that a better ranker orders. Above zero,
            `variant` is `control` or `challenger` for them.
        ranker_skill: The old ranker's weight on true utility. Commission has the rest.
        price_weight: Utility of a unit of log price, as a mean over searches.
        demand_shock: Standard deviation of a passing appeal, which raises the price too.
        click_share: Roughly, of searches in random order, those with a click.
        scanning_share: Travellers who read from the top, and stop at a good hotel or when tired.
        budget_share: Travellers who never consider a hotel above their budget.
    """

    seed: int = 0
    searches: int = 20_000
    cities: int = 3
    hotels: int = 60
    shown: int = 25
    start: date = date(2025, 1, 6)
    days: int = 91
    random_share: float = 0.05
    challenger_share: float = 0.0
    ranker_skill: float = 0.25
    price_weight: float = -2.5
    decay: float = 0.6
    demand_shock: float = 0.0
    click_share: float = 0.35
    business_share: float = 0.4
    scanning_share: float = 0.0
    budget_share: float = 0.0

    def attention(self, positions: np.ndarray) -> np.ndarray:
        """True log attention, which is zero at position 1."""
        return -self.decay * np.log(positions)


@dataclass(frozen=True)
class Travellers:
    """What a log does not record. Arrays are (searches, shown), or (searches, 1) for `scans`.

    Attributes:
        pull: exp(utility) over that of leaving. Zero for a hotel above the traveller's budget.
        spend: What a booking would bring: price times nights times rooms.
    """

    traffic: Traffic
    pull: np.ndarray
    spend: np.ndarray
    scans: np.ndarray

    def reordered(self, scores: np.ndarray) -> "Travellers":
        """The same travellers, each shown their hotels by falling score."""
        order = np.argsort(-np.reshape(scores, self.pull.shape), axis=1, kind="stable")
        pull, spend = (np.take_along_axis(part, order, 1) for part in (self.pull, self.spend))
        return replace(self, pull=pull, spend=spend)

    def pick_chances(self) -> np.ndarray:
        """Each place's chance of being picked. A row sums to less than one."""
        attention = np.exp(self.traffic.attention(np.arange(1, self.pull.shape[1] + 1)))
        seen = self.pull * attention
        likes = self.pull / (1 + self.pull)
        goes_on = (1 - likes) * READS_ON
        scanning = likes * np.cumprod(goes_on, axis=1) / goes_on
        return np.where(self.scans, scanning, seen / (1 + seen.sum(axis=1, keepdims=True)))

    def expected(self) -> dict[str, float]:
        """True mean `clicks`, `bookings` and `revenue` per search."""
        picks = self.pick_chances()
        among_picks = picks / picks.sum(axis=1, keepdims=True).clip(1e-300)
        totals = {
            "clicks": picks * (1 + CLICKS_AGAIN * (1 - among_picks)),
            "bookings": picks * BOOKS_THE_PICK,
            "revenue": picks * BOOKS_THE_PICK * self.spend,
        }
        return {name: float(total.sum(axis=1).mean()) for name, total in totals.items()}


@dataclass(frozen=True)
class SearchLog:
    """Searches as the site would have them on file, and the truth that it would not.

    Attributes:
        searches: A row for each hotel shown, by search and position. `cost` moves prices only.
        hotels: See `price_hotels`.
    """

    traffic: Traffic
    searches: pd.DataFrame
    hotels: pd.DataFrame
    travellers: Travellers

    def expected(self, scores: np.ndarray | pd.Series) -> dict[str, float]:
        """True `clicks`, `bookings` and `revenue` per search, were rows shown by falling score."""
        return self.travellers.reordered(np.asarray(scores, "float64")).expected()

    def truth(self, prices: pd.Series | None = None) -> pd.DataFrame:
        """Each hotel's true `utility`, `advantage` and `value`, indexed by its id.

        utility = quality + price_weight * log(price), and advantage is that less the median of
        the city's other hotels. value = price * (exp(advantage / -price_weight) - 1).

        Args:
            prices: By hotel id, for the hotels to compare. By default all, at their usual prices.
        """
        hotels, weight = self.hotels.set_index("hotel_id"), self.traffic.price_weight
        price = hotels["usual_price"] if prices is None else prices
        truth = hotels.loc[price.index, ["city"]].assign(price=price)
        truth["utility"] = hotels["quality"] + weight * np.log(price)
        rival = truth.groupby("city")["utility"].transform(
            lambda own: [own.drop(hotel).median() for hotel in own.index]
        )
        truth["advantage"] = truth["utility"] - rival
        return truth.assign(value=price * np.expm1(truth["advantage"] / -weight))


def price_hotels(traffic: Traffic, world: World | None = None) -> pd.DataFrame:
    """Hotels with a `usual_price`, a `commission` and a true `quality`, which leaves price out.

    Part of quality is an appeal that no column shows and that raises the usual price. A world's
    hotels keep their mean price and, at that price, their mean utility.
    """
    rng = np.random.default_rng([traffic.seed, 0])
    if world is None:
        hotels = invent_hotels(invent_cities(traffic.cities), traffic.hotels, rng)
        hotels = hotels.assign(review_rating=hotels["rating"].round(1), opened_on=pd.NaT)
        appeal = rng.normal(0, 0.4, len(hotels))
        quality = hotels[list(WEIGHTS)] @ pd.Series(WEIGHTS) + appeal
        dearness = 0.22 * hotels["stars"] + 0.17 * hotels["beach"] + 0.14 * hotels["downtown"]
        usual = 50 * np.exp(dearness + 0.2 * appeal + rng.normal(0, 0.12, len(hotels)))
    else:
        means = world.truth.groupby("hotel_id")[["price", "utility"]].mean()
        hotels = world.hotels.assign(review_rating=world.hotels["rating"].round(1))
        usual = hotels["hotel_id"].map(means["price"])
        quality = hotels["hotel_id"].map(means["utility"]) - traffic.price_weight * np.log(usual)
    commission = rng.uniform(0.1, 0.25, len(hotels))
    return hotels.assign(usual_price=usual.round(2), quality=quality, commission=commission)


def _draw_searches(traffic: Traffic, numbers: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each search, with the columns that all of its hotels share."""
    count = len(numbers)
    seconds = (numbers + rng.random(count)) / traffic.searches * traffic.days * 86_400
    searched_at = pd.Timestamp(traffic.start) + pd.to_timedelta(seconds.astype(int), unit="s")
    business = rng.random(count) < traffic.business_share
    family = ~business & (rng.random(count) < FAMILY_SHARE)
    lead_days = rng.geometric(np.where(business, 0.2, 0.07)) - 1
    random_order = rng.random(count) < traffic.random_share
    arms = pd.Series(
        np.where(rng.random(count) < traffic.challenger_share, "challenger", "control")
    )
    return pd.DataFrame(
        {
            "search_id": pd.Series(numbers + 1).astype("str"),
            "searched_at": searched_at.as_unit("us"),
            "check_in": (searched_at.normalize() + pd.to_timedelta(lead_days, "D")).as_unit("us"),
            "nights": rng.geometric(np.where(business, 0.6, 0.4)),
            "lead_days": lead_days,
            "adults": np.where(rng.random(count) < np.where(business, 0.8, 0.15), 1, 2),
            "children": family * rng.integers(1, 4, count),
            "rooms": 1 + (rng.random(count) < 0.08),
            "purpose": np.where(business, *PURPOSES),
            "random_order": random_order,
            "variant": arms.mask(random_order | (traffic.challenger_share == 0)),
            "currency": "USD",
        }
    )


def _draw_hotels(
    traffic: Traffic, hotels: pd.DataFrame, searched_at: pd.Series, rng: np.random.Generator
) -> np.ndarray:
    """Rows of `hotels`, (searches, shown). Its cities come in turn and are of one size."""
    cities = hotels["city"].nunique()
    opening = hotels["opened_on"].to_numpy("datetime64[us]").reshape(cities, -1)
    always_open = int(np.isnat(opening).sum(axis=1).min())
    shown, demand = min(traffic.shown, always_open), 1 / np.arange(1, cities + 1)
    city = rng.choice(cities, len(searched_at), p=demand / demand.sum())
    lots = rng.random((len(city), opening.shape[1]), "float32")
    lots += opening[city] > searched_at.to_numpy()[:, None]
    return city[:, None] * opening.shape[1] + lots.argpartition(shown - 1, axis=1)[:, :shown]


def _draw_travellers(
    traffic: Traffic,
    hotels: pd.DataFrame,
    searches: pd.DataFrame,
    rows: np.ndarray,
    price: np.ndarray,
    shock: np.ndarray,
    rng: np.random.Generator,
) -> Travellers:
    def above_city(values: pd.Series) -> np.ndarray:
        return (values - values.groupby(hotels["city"]).transform("mean")).to_numpy()[rows]

    median = hotels.groupby("city")["usual_price"].transform("median")
    pull = np.exp(hotels["quality"] + traffic.price_weight * np.log(hotels["usual_price"] / median))
    attention = np.exp(traffic.attention(np.arange(1, rows.shape[1] + 1))).sum()
    odds = traffic.click_share / (1 - traffic.click_share)
    level = np.log(pull.groupby(hotels["city"]).transform("mean") * attention / odds)

    business = (searches[["purpose"]] == "business").to_numpy() - traffic.business_share
    family = (searches[["children"]] > 0).to_numpy() - (1 - traffic.business_share) * FAMILY_SHARE
    dearness = price / median.to_numpy()[rows]
    utility = (
        (hotels["quality"] - level).to_numpy()[rows]
        + business * above_city(hotels[list(BUSINESS_GAP)] @ pd.Series(BUSINESS_GAP))
        + family * FAMILY_BEACH * above_city(hotels["beach"])
        + traffic.price_weight * (1 + business * BUSINESS_PRICE_GAP) * np.log(dearness)
        + shock
    )
    kind, budget = rng.random((len(rows), 1)), rng.lognormal(0.1, 0.25, (len(rows), 1))
    too_dear = (1 - kind < traffic.budget_share) & (dearness > budget)
    spend = price * (searches["nights"] * searches["rooms"]).to_numpy()[:, None]
    return Travellers(traffic, np.exp(utility) * ~too_dear, spend, kind < traffic.scanning_share)


def _site_scores(
    traffic: Traffic,
    hotels: pd.DataFrame,
    searches: pd.DataFrame,
    rows: np.ndarray,
    price: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """What the site sorts each search by: the old ranker, its challenger, or chance."""

    def standard(values: np.ndarray) -> np.ndarray:
        return (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)

    utility = hotels["quality"].to_numpy()[rows] + traffic.price_weight * np.log(price)
    commission, noise = hotels["commission"].to_numpy()[rows], rng.normal(0, 0.25, rows.shape)
    skill = np.where(searches[["variant"]] == "challenger", 1, traffic.ranker_skill)
    ranked = skill * standard(utility) + (1 - skill) * standard(commission)
    return noise + ranked * ~searches[["random_order"]].to_numpy()


def _draw_outcomes(picks: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Which places were clicked, and which booked."""
    upper = picks.cumsum(axis=1)
    first, second, books, clicks_again = rng.random((4, len(picks), 1))
    picked, other = (
        (upper - picks <= lot) & (lot < upper) for lot in (first, second * upper[:, -1:])
    )
    other &= picked.any(axis=1, keepdims=True) & (clicks_again < CLICKS_AGAIN)
    return picked | other, picked & (books < BOOKS_THE_PICK)


def _simulate_batch(traffic: Traffic, hotels: pd.DataFrame, numbers: np.ndarray) -> SearchLog:
    rng = np.random.default_rng([traffic.seed, 1 + numbers[0]])
    searches = _draw_searches(traffic, numbers, rng)
    rows = _draw_hotels(traffic, hotels, searches["searched_at"], rng)
    cost, shock, noise = rng.normal(size=(3, *rows.shape))
    shock, season = traffic.demand_shock * shock, rng.normal(0, 0.05, (len(rows), 1))
    move = 0.1 * cost + 0.1 * noise + 0.25 * shock + season
    price = (hotels["usual_price"].to_numpy()[rows] * np.exp(move)).round(2)

    order = np.argsort(-_site_scores(traffic, hotels, searches, rows, price, rng), axis=1)
    rows, price, cost, shock = (np.take_along_axis(x, order, 1) for x in (rows, price, cost, shock))
    travellers = _draw_travellers(traffic, hotels, searches, rows, price, shock, rng)
    clicked, booked = _draw_outcomes(travellers.pick_chances(), rng)

    search, place = np.divmod(np.arange(rows.size), rows.shape[1])
    described = hotels[["city", "hotel_id", "stars", "review_rating", "usual_price", *ATTRIBUTES]]
    parts = [searches.take(search), described.take(rows.ravel())]
    log = pd.concat([part.reset_index(drop=True) for part in parts], axis="columns").assign(
        position=place + 1,
        price=price.ravel(),
        clicked=clicked.ravel(),
        booked=booked.ravel(),
        cost=cost.round(4).ravel(),
    )
    return SearchLog(traffic, log, hotels, travellers)


def simulate_searches(traffic: Traffic, world: World | None = None) -> SearchLog:
    """The whole log at once, on invented hotels or on those of `world`."""
    return _simulate_batch(traffic, price_hotels(traffic, world), np.arange(traffic.searches))


def search_batches(traffic: Traffic, world: World | None = None) -> Iterator[SearchLog]:
    """A log too large to hold, in order of time and about a million rows at once."""
    hotels, step = price_hotels(traffic, world), max(1, BATCH_ROWS // traffic.shown)
    for first in range(0, traffic.searches, step):
        yield _simulate_batch(
            traffic, hotels, np.arange(first, min(first + step, traffic.searches))
        )


DEMO_DAYS = 21
DEMO_TRAVELLERS = 3  # a day, for each hotel of the first city


def search_log(site: Site, days: int) -> pd.DataFrame:
    """Log a site's first days."""
    return Loop(site).run(range(days), old_ranker).searches


def world_searches(world: World, days: int, travellers: int, cities: int = 1) -> pd.DataFrame:
    """Log the last days before a world's as-of date, in its first cities."""
    scenario = world.scenario
    site = Site(
        seed=scenario.seed,
        travellers=travellers,
        shown=15,
        start=scenario.start,
        shuffled_share=0.25,
        business_share=scenario.business_share,
    )
    loop, end = Loop(site, world), 7 * scenario.weeks
    loop.hotels = loop.hotels[loop.hotels["city"].isin(world.cities["city"][:cities])]
    return loop.run(range(max(0, end - days), end), old_ranker).searches


@contextmanager
def provide(world: World, folder: Path) -> Iterator[tuple[str, str]]:
    """Save the demo's log, which leaves the hotels' own attributes to the other sources.

    The last of several cities has no searches, so that it is ranked from its bookings.
    """
    scenario = world.scenario
    travellers, cities = DEMO_TRAVELLERS * scenario.hotels, max(1, scenario.cities - 1)
    log = world_searches(world, DEMO_DAYS, travellers, cities)
    unused = [*HOTEL_ATTRIBUTES, "currency", "lead_days", "review_rating"]
    log.drop(columns=unused).to_parquet(folder / "searches.parquet", index=False)
    settings = f'[sources.searches]\npath = "searches.parquet"\nattributes = {[*OFFER_WEIGHTS]}\n'
    yield settings, settings
