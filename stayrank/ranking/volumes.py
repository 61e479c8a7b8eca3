"""How many bookings each hotel of a city takes in a week, before and after some of them change."""

from typing import Protocol

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.model import CityModel, score, stored_offers
from stayrank.model.frames import score_frame
from stayrank.ranking.changes import hotels_for_sale

RECENT_WEEKS = 4
MAX_SEARCHES = 3_000
MODEL_WORTH = 10  # bookings, against a hotel's own in those searches
LEAST_AGREEMENT = 0.7  # of a site's order with ours, as a correlation, for it to be taken as ours


class Volumes(Protocol):
    """Arrays have an entry for each hotel that is for sale.

    Attributes:
        room_nights_each: Of a booking. NaN where the evidence has no bookings.
        elasticities: Of each hotel's bookings in its own price.
        assumptions: What the prediction takes for granted, as sentences.
    """

    room_nights_each: float
    elasticities: np.ndarray
    assumptions: list[str]

    def expected(
        self, hotels: pd.DataFrame, gain: np.ndarray, error: np.ndarray, leaving_errors: float = 0
    ) -> np.ndarray:
        """Predict a week's bookings.

        Args:
            hotels: `hotels_for_sale`, perhaps changed.
            gain: The utility that the change adds for the mean traveller.
            error: Further utility, by which that estimate might be off.
            leaving_errors: The standard errors to add to how a better list keeps travellers.
        """
        ...


class FromBookings:
    """The demand model's shares at the released utilities, in a market of the recent size."""

    def __init__(self, model: CityModel, fitted: DemandModel, markets: pd.DataFrame) -> None:
        """`markets` are the city's rows of that table, up to the model's as-of date."""
        from stayrank.demand.analysis.substitution import FittedMarket  # it loads a compiler

        offers, fitted = stored_offers(model), fitted.in_city(model.city, model.hotels.usual_price)
        is_size = np.array([term.group == "size" for term in fitted.terms], bool)
        of_size = model.described[0][:-1] @ (fitted.weights * is_size)
        quality = score(model, offers).utility + (of_size - of_size.mean())[offers.rows]
        quality -= fitted.price_coefficient * fitted.priced(offers.prices)
        self._market = market = FittedMarket(fitted, hotels_for_sale(model), quality)

        whole = markets[markets["is_complete"]] if markets["is_complete"].any() else markets
        recent = whole.groupby("week")[["bookings", "room_nights"]].sum().tail(RECENT_WEEKS).mean()
        self._size = recent["bookings"] / market.shares.sum()
        self.room_nights_each = recent["room_nights"] / recent["bookings"]
        self.elasticities = np.diag(market.responses) / np.maximum(market.shares, 1e-300)
        self.assumptions = ["Each hotel is taken to be shown as often as before, and to have room."]

    def expected(
        self, hotels: pd.DataFrame, gain: np.ndarray, error: np.ndarray, leaving_errors: float = 0
    ) -> np.ndarray:
        return self._size * self._market.shares_if(hotels, error)


def _agreement(search: np.ndarray, places: np.ndarray, utility: np.ndarray) -> float:
    """Give the rank correlation, within searches, of the order shown with that of utility."""
    ranks = pd.DataFrame({"shown": places, "ours": -utility}).groupby(search).rank()
    ranks -= ranks.groupby(search).transform("mean")
    spread = np.sqrt((ranks**2).sum().prod())
    return float((ranks["shown"] * ranks["ours"]).sum() / spread) if spread else 0.0


class FromSearches:
    """The city's latest searches, replayed with the changed offers.

    A list that was sorted by price is sorted again. So is one that the site ordered, if the site's
    order is stayrank's; otherwise hotels keep their places.
    """

    def __init__(
        self, model: CityModel, rows: pd.DataFrame, searches: np.ndarray, days: int
    ) -> None:
        """`rows` are all the city's searches of that many days, numbered in order of time."""
        self._model, self._prices = model, model.hotels.price[model.for_sale]
        booked = rows[rows["booked"].fillna(False)]
        outcome = "booked" if len(booked) else "clicked"
        self._weekly = 7 * rows[outcome].sum() / days
        self.room_nights_each = (
            (booked["nights"].fillna(1) * booked["rooms"].fillna(1)).astype(float).mean()
        )

        is_latest = searches > searches.max() - MAX_SEARCHES
        order = np.lexsort((rows["position"][is_latest], searches[is_latest]))
        rows, self._search = rows[is_latest].take(order), searches[is_latest][order]
        self._search = self._search - self._search.min()
        # A lasting change would have moved visitors' earlier clicks too, so those are left out.
        rows = rows.drop(columns="visitor_id")
        self._utility = score_frame(rows, self._search, lambda *_: model)["utility"].to_numpy()
        self._shown_prices = rows["price"].to_numpy()
        # A hotel that is unknown or not for sale is numbered last, and never changes.
        place = np.full(len(model.hotels) + 1, len(self._prices))
        place[model.for_sale] = np.arange(len(self._prices))
        self._hotel = place[model.ids.rows(rows["hotel_id"].tolist())]
        assert model.tastes.attention
        self._attention = model.tastes.attention(rows["position"].to_numpy())

        self._is_by_price = (
            rows["sorted_by"].str.contains("price", case=False).fillna(False).to_numpy(bool)
        )
        is_ranked = (rows["sorted_by"].isna() & ~rows["random_order"].fillna(False)).to_numpy(bool)
        own = self._search[is_ranked], rows["position"].to_numpy()[is_ranked]
        is_ours = _agreement(*own, self._utility[is_ranked]) >= LEAST_AGREEMENT
        self._is_by_utility = is_ranked & is_ours

        none, same = np.zeros(len(self._prices)), np.ones(len(self._prices))
        self._surprise = none
        pulls, totals = self._pulls(same, none, none)
        is_chosen = rows[outcome].to_numpy(float, na_value=0)
        share = self._by_hotel(pulls / totals[self._search]) / len(totals)
        taken, foreseen = self._by_hotel(is_chosen), share * is_chosen.sum()
        self._surprise = np.log((taken + MODEL_WORTH) / (foreseen + MODEL_WORTH))
        self._pull = self._pulls(same, none, none)[1]
        self.elasticities = model.tastes.price_coefficient * (1 - share)
        self.assumptions = [
            "The site's order is close to stayrank's, so hotels are taken to move in its lists."
            if is_ours
            else "The site's order is not stayrank's, so hotels are taken to keep their places."
        ]
        if not len(booked):
            self.assumptions.append("The log has no bookings, so the changes are in clicks.")
        if model.tastes.leaving is None:
            self.assumptions.append("The log does not show who leaves, so the city's total stays.")

    def _by_hotel(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._hotel, values, len(self._prices) + 1)[:-1]

    def _pulls(
        self, factor: np.ndarray, gain: np.ndarray, error: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give exp(utility + attention) of each row, and its sum in each search."""
        utility = self._utility + np.append(gain, 0)[self._hotel]
        prices = self._shown_prices * np.append(factor, 1)[self._hotel]
        keys = np.select([self._is_by_price, self._is_by_utility], [prices, -utility], 0)
        attention = np.empty(len(utility))
        attention[np.lexsort((keys, self._search))] = self._attention
        utility += np.append(error + self._surprise, 0)[self._hotel]
        pulls = np.exp(utility + attention - self._utility.mean())
        return pulls, np.bincount(self._search, pulls)

    def expected(
        self, hotels: pd.DataFrame, gain: np.ndarray, error: np.ndarray, leaving_errors: float = 0
    ) -> np.ndarray:
        pulls, totals = self._pulls(hotels["price"].to_numpy() / self._prices, gain, error)
        kept = np.ones(len(totals))
        if leaving := self._model.tastes.leaving:
            city, slope = self._model.city, leaving.slope + leaving_errors * leaving.error
            kept = leaving.chance(city, np.log(totals / self._pull), slope) / leaving.chance(
                city, 0
            )
        chances = pulls * (kept / totals)[self._search] / len(totals)
        return self._weekly * self._by_hotel(chances)
