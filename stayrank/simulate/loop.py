"""A closed loop: a simulated site serves a ranker, logs what travellers do, and refits each night.

    loop = Loop(Site(seed=1))
    past = loop.run(range(10), old_ranker)
    then = loop.run(range(10, 18), my_trainer, past.searches)

A day's travellers, offers and luck follow from the seed and the day alone, so every ranker meets
the same ones.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.simulate import site as supply
from stayrank.simulate.site import PRICE_WEIGHT, Site
from stayrank.simulate.travellers import OFFER_WEIGHTS, PATIENCE, Travellers, draw_travellers, scan
from stayrank.simulate.world import World

HOTEL_ATTRIBUTES = ("amenities", "beach", "downtown")
ATTRIBUTES = (*HOTEL_ATTRIBUTES, *OFFER_WEIGHTS)
MAX_SEARCHES, COMES_BACK = 3, 0.55  # a traveller who has not booked may search again
TILE_SHARE = 0.5  # of a renovation or a collapse, what shows on the tile
USUAL_DISTANCE = 3.0  # kilometres
_OF_HOTEL = ["city", "hotel_id", "stars", "review_rating", "usual_price", "commission"]

# From the offers for some searches, and those visitors' earlier rows of the log, to scores.
Ranker = Callable[[pd.DataFrame, pd.DataFrame], np.ndarray]
# From the log so far, which may be empty, to the next day's ranker.
Trainer = Callable[[pd.DataFrame], Ranker]


@dataclass(frozen=True)
class Served:
    """What some days brought.

    Attributes:
        searches: The site's log, in the columns of the `searches` table.
        visitors: A row each, with `day`, `city`, `bookings`, `revenue`, `commission`, and the
            `surplus` in money over going elsewhere.
    """

    searches: pd.DataFrame
    visitors: pd.DataFrame

    @classmethod
    def joined(cls, parts: list["Served"]) -> "Served":
        return cls(
            pd.concat([part.searches for part in parts], ignore_index=True),
            pd.concat([part.visitors for part in parts], ignore_index=True),
        )

    def totals(self) -> pd.Series:
        return self.visitors[["bookings", "revenue", "commission", "surplus"]].sum()


@dataclass(frozen=True)
class _Round:
    """Every traveller's n-th search, whether or not they make it. Arrays are (travellers, offers).

    Attributes:
        hotel: Each offer's row among the city's hotels, shape (offers).
        facts: The columns that differ among a search's offers.
        is_listed: Whether the offer is for sale and passes the traveller's filter.
        lots: What orders a shuffled list.
    """

    searches: pd.DataFrame
    hotel: np.ndarray
    facts: dict[str, np.ndarray]
    is_listed: np.ndarray
    lots: np.ndarray


def _offer_utility(facts: pd.DataFrame | dict[str, np.ndarray]) -> np.ndarray:
    utility = sum(weight * np.asarray(facts[name]) for name, weight in OFFER_WEIGHTS.items())
    return np.asarray(utility) - OFFER_WEIGHTS["distance_km"] * USUAL_DISTANCE


class Loop:
    """A site with its `hotels`, which are invented or are those of a world."""

    def __init__(self, site: Site, world: World | None = None) -> None:
        self.site = site
        self.hotels = supply.site_hotels(site, world)

    def quality(self, day: int) -> pd.Series:
        """Give each hotel's true lasting utility on a day, without price, by its id."""
        quality = self.hotels["tile_quality"] + self.hotels["page_quality"]
        quality += supply.lasting_change(self.site, self.hotels, day)
        return quality.set_axis(self.hotels["hotel_id"])

    def true_ranker(self, offers: pd.DataFrame, earlier: pd.DataFrame) -> np.ndarray:
        """Score one day's offers by their hotels' true quality, with mean tastes."""
        day = (offers["searched_at"].min() - pd.Timestamp(self.site.start)).days
        quality = offers["hotel_id"].map(self.quality(day)).to_numpy()
        return quality + _offer_utility(offers) + PRICE_WEIGHT * np.log(offers["price"].to_numpy())

    def run(self, days: Iterable[int], train: Trainer, log: pd.DataFrame | None = None) -> Served:
        """Serve each day with a ranker trained on `log` and on the days before it."""
        logs, served = [] if log is None else [log], []
        for day in days:
            ranker = train(pd.concat(logs, ignore_index=True) if logs else pd.DataFrame())
            served.append(self.serve(day, ranker))
            logs.append(served[-1].searches)
        return Served.joined(served)

    def serve(self, day: int, ranker: Ranker) -> Served:
        """Serve one day, counted from the site's start, in every city."""
        cities = enumerate(self.hotels.groupby("city", sort=False))
        return Served.joined([self._serve_city(day, n, rows, ranker) for n, (_, rows) in cities])

    def _serve_city(self, day: int, city: int, hotels: pd.DataFrame, ranker: Ranker) -> Served:
        site, rng = self.site, np.random.default_rng([self.site.seed, 3, day, city])
        count = max(1, round(site.travellers / (city + 1)))
        travellers = draw_travellers(site, hotels, count, rng)
        midnight = pd.Timestamp(site.start).as_unit("us") + pd.Timedelta(days=day)
        stated = travellers.stated.assign(
            visitor_id=[f"{day}-{city}-{n}" for n in range(count)],
            searched_at=midnight + np.sort(rng.integers(82_800, size=count)).astype("m8[s]"),
            check_in=midnight + travellers.stated["lead_days"].to_numpy().astype("m8[D]"),
            currency="USD",
        )
        check_in = day + stated["lead_days"].to_numpy()
        demand = supply.passing_demand(site, len(self.hotels), day, check_in)[:, hotels.index]
        change = supply.lasting_change(site, hotels, day)
        on_tile = hotels["tile_quality"].to_numpy() + TILE_SHARE * change + demand
        on_tile += travellers.tile_taste
        on_page = hotels["page_quality"].to_numpy() + (1 - TILE_SHARE) * change
        on_page = on_page + travellers.page_taste

        is_searching, has_opened = np.ones(count, bool), np.zeros(on_tile.shape, bool)
        log, surplus = pd.DataFrame(), np.zeros(count)
        for number in range(MAX_SEARCHES):
            found = self._draw_round(day, number, hotels, travellers, stated, demand, rng)
            is_listed = found.is_listed & is_searching[:, None]
            if not is_listed.any():
                break
            offers = self._offers(found, hotels, is_listed)
            earlier = log[log["visitor_id"].isin(offers["visitor_id"])] if number else offers[:0]
            order = self._order(found, is_listed, ranker(offers, earlier))

            dearness = np.log(found.facts["price"] / hotels["city_price"].iloc[0])
            tile = on_tile[:, found.hotel] + _offer_utility(found.facts)
            tile = np.where(is_listed, tile + travellers.price_weight * dearness, -np.inf)
            whole = tile + on_page[:, found.hotel]
            tile = np.where(has_opened[:, found.hotel], whole, tile)
            tile += rng.normal(0, 0.4, tile.shape)  # a glance is not exact
            tile, whole = (np.take_along_axis(each, order, 1) for each in (tile, whole))
            outside = travellers.elsewhere + rng.normal(0, 0.5, (count, 1))
            patience = rng.exponential(PATIENCE, (count, 1))
            clicked, booked = scan(tile, whole, travellers.bar, outside, patience)

            who, place = np.nonzero(np.take_along_axis(is_listed, order, 1))
            row = is_listed.cumsum().reshape(is_listed.shape)[who, order[who, place]] - 1
            shown = offers.take(row).assign(
                position=place + 1, clicked=clicked[who, place], booked=booked[who, place]
            )
            log = pd.concat([log, shown], ignore_index=True) if number else shown
            has_opened[clicked.nonzero()[0], found.hotel[order[clicked]]] = True
            surplus += np.where(booked, whole - travellers.elsewhere, 0).sum(axis=1)
            is_searching &= ~booked.any(axis=1) & (rng.random(count) < COMES_BACK)

        room_nights = stated["nights"] * stated["rooms"]
        in_money = hotels["city_price"].iloc[0] * room_nights / -travellers.price_weight[:, 0]
        visitors = stated[["visitor_id"]].assign(
            day=day, city=hotels["city"].iloc[0], surplus=surplus * in_money
        )
        log = log.sort_values("searched_at", kind="stable", ignore_index=True)
        return Served(log, _with_sales(visitors, log))

    def _draw_round(
        self,
        day: int,
        number: int,
        hotels: pd.DataFrame,
        travellers: Travellers,
        stated: pd.DataFrame,
        demand: np.ndarray,
        rng: np.random.Generator,
    ) -> _Round:
        """Draw the offers, filters and sorting of each traveller's search of that `number`."""
        site, count = self.site, len(stated)
        hotel = np.repeat(np.arange(len(hotels)), site.offers_each)
        shape, is_second = (count, len(hotel)), np.arange(len(hotel)) % site.offers_each == 1
        breakfast = rng.random(shape) < hotels["breakfast_share"].to_numpy()[hotel]
        is_flexible = rng.random(demand.shape) < hotels["cancellation_share"].to_numpy()
        cancellation = is_flexible[:, hotel] ^ is_second
        usual = hotels["usual_price"].to_numpy() * supply.price_factors(site, hotels, day)
        move = site.demand_pricing * demand[:, hotel] + rng.normal(0, 0.07, shape)
        price = usual[hotel] * np.exp(move + 0.1 * breakfast + 0.08 * cancellation)

        is_for_sale = rng.random(demand.shape) > 0.2 + 0.3 * demand  # wanted hotels sell out
        is_for_sale &= hotels["opens_on"].to_numpy() <= day
        thrift = travellers.price_weight / PRICE_WEIGHT
        filters, sorts, shuffles = rng.random((3, count, 1))
        passes = np.where(
            thrift > 1,
            price < 1.1 * hotels["city_price"].iloc[0],
            hotels["stars"].to_numpy()[hotel] >= 4,
        )
        is_sorted = (sorts < site.sorting_share * thrift)[:, 0]
        searches = stated.assign(
            search_id=stated["visitor_id"] + f"-{number}",
            searched_at=stated["searched_at"] + pd.Timedelta(minutes=20 * number),
            sorted_by=pd.Series("price", stated.index).where(is_sorted),
            random_order=~is_sorted & (shuffles[:, 0] < site.shuffled_share),
        )
        facts = {
            "price": price.round(2),
            "breakfast": breakfast.astype(float),
            "free_cancellation": cancellation.astype(float),
            "distance_km": travellers.distance[:, hotel],
        }
        is_listed = is_for_sale[:, hotel] & (passes | (filters >= site.filtering_share))
        return _Round(searches, hotel, facts, is_listed, rng.random(shape))

    def _offers(self, found: _Round, hotels: pd.DataFrame, is_listed: np.ndarray) -> pd.DataFrame:
        """Make a row for each offer that a ranker is asked about."""
        who, offer = np.nonzero(is_listed)
        described = hotels[[*_OF_HOTEL, *HOTEL_ATTRIBUTES]].take(found.hotel)
        if self.site.offers_each > 1:
            described["offer_id"] = described["hotel_id"] + np.resize(["-a", "-b"], len(described))
        parts = [found.searches.take(who), described.take(offer)]
        offers = pd.concat([part.reset_index(drop=True) for part in parts], axis="columns")
        return offers.assign(**{name: values[is_listed] for name, values in found.facts.items()})

    def _order(self, found: _Round, is_listed: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Give the offer in each place of each list: as ranked, sorted by price, or shuffled."""
        keys = np.zeros(is_listed.shape)
        keys[is_listed] = -np.asarray(scores, float)
        keys = np.where(found.searches[["random_order"]], found.lots, keys)
        keys = np.where(found.searches[["sorted_by"]].notna(), found.facts["price"], keys)
        return np.lexsort((found.lots, keys, ~is_listed))[:, : self.site.shown]


def _with_sales(visitors: pd.DataFrame, log: pd.DataFrame) -> pd.DataFrame:
    sold = log[log["booked"]].set_index("visitor_id")
    revenue = sold["price"] * sold["nights"] * sold["rooms"]
    sales = {"bookings": 1, "revenue": revenue, "commission": revenue * sold["commission"]}
    return visitors.join(pd.DataFrame(sales), on="visitor_id").fillna(dict.fromkeys(sales, 0))


def old_ranker(log: pd.DataFrame) -> Ranker:
    """Train the ranker that a site had before: bookings a showing, times the commission earned."""
    counts = pd.DataFrame({"sum": [], "size": []})
    if len(log):
        counts = log.groupby("hotel_id")["booked"].agg(["sum", "size"])
    usual, doubt = (counts["sum"].sum() + 1) / (counts["size"].sum() + 100), 300
    conversion = (counts["sum"] + doubt * usual) / (counts["size"] + doubt)

    def rank(offers: pd.DataFrame, earlier: pd.DataFrame) -> np.ndarray:
        rate = offers["hotel_id"].map(conversion).astype(float).fillna(usual)
        return np.log(rate * offers["commission"] * offers["price"]).to_numpy()

    return rank
