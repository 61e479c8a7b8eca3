"""How many bookings each hotel of a city takes in a week, before and after some of them change."""

from typing import Protocol

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.model import CityModel, score, stored_offers
from stayrank.model.frames import score_frame
from stayrank.ranking.changes import hotels_for_sale
from stayrank.ranking.placement import new_order, place_slopes
from stayrank.schemas.searches import SEARCHES

RECENT_WEEKS = 4
MAX_SEARCHES = 3_000
MODEL_WORTH = 10  # bookings, against a hotel's own in those searches
MOVE_DOUBT = 0.3  # of a move in the lists, since a lasting price is judged from passing ones
LEAST_SLOPE = 0.2  # of log position on log price, for a site to be said to move hotels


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

    def expected(self, hotels: pd.DataFrame, gain: np.ndarray, error: np.ndarray) -> np.ndarray:
        """Predict a week's bookings.

        Args:
            hotels: `hotels_for_sale`, perhaps changed.
            gain: The utility that the change adds for the mean traveller, with its `error`.

        Returns:
            A row for the best estimate, and one for each source of doubt off by a standard error.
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

    def expected(self, hotels: pd.DataFrame, gain: np.ndarray, error: np.ndarray) -> np.ndarray:
        return self._size * np.array(
            [self._market.shares_if(hotels, e) for e in (0 * error, error)]
        )


def _how_it_moves(slope: float) -> str:
    if abs(slope) < LEAST_SLOPE:
        return "Prices have hardly moved hotels in the site's lists, so they keep their places."
    side = "higher" if slope > 0 else "lower"
    return f"The site has listed hotels {side} when they were cheaper, and is taken to go on so."


class FromSearches:
    """The city's latest searches, replayed with the changed offers.

    A hotel moves in each list as the site has moved it with its price; see `place_slopes`. Where
    the site favours cheaper offers, a better feature moves it as a cut of the same worth would.
    """

    def __init__(
        self, model: CityModel, rows: pd.DataFrame, searches: np.ndarray, days: int
    ) -> None:
        """`rows` are all the city's searches of that many days, numbered in order of time."""
        self._model, self._prices = model, model.hotels.price[model.for_sale]
        rows = rows.reindex(columns=rows.columns.union(SEARCHES.names, sort=False))
        booked = rows[rows["booked"].to_numpy(bool, na_value=False)]
        outcome = "booked" if len(booked) else "clicked"
        self._weekly = 7 * rows[outcome].sum() / days
        self.room_nights_each = (
            booked[["nights", "rooms"]].astype(float).fillna(1).prod(axis=1).mean()
        )

        is_latest = searches > searches.max() - MAX_SEARCHES
        order = np.lexsort((rows["position"][is_latest], searches[is_latest]))
        rows, self._search = rows[is_latest].take(order), searches[is_latest][order]
        self._search = self._search - self._search.min()
        # A lasting change would have moved visitors' earlier clicks too, so those are left out.
        rows = rows.drop(columns="visitor_id")
        utility = score_frame(rows, self._search, lambda *_: model)["utility"].to_numpy()
        # A hotel that is unknown or not for sale is numbered last, and never changes.
        place = np.full(len(model.hotels) + 1, len(self._prices))
        place[model.for_sale] = np.arange(len(self._prices))
        self._hotel = place[model.ids.rows(rows["hotel_id"].tolist())]
        assert model.tastes.attention
        self._positions = rows["position"].to_numpy(float)
        self._attention = model.tastes.attention(self._positions)
        self._slopes = place_slopes(rows, self._search, model.tastes.terms)
        self._is_sorted = rows["sorted_by"].notna().to_numpy()

        pulls = np.exp(utility + self._attention - utility.mean())
        shares = pulls / np.bincount(self._search, pulls)[self._search]
        share = self._by_hotel(shares) / shares.sum()
        is_chosen = rows[outcome].to_numpy(float, na_value=0)
        taken, foreseen = self._by_hotel(is_chosen), share * is_chosen.sum()
        surprise = np.log((taken + MODEL_WORTH) / (foreseen + MODEL_WORTH))
        self._utility = utility - utility.mean() + self._by_row(surprise)
        self._pull = np.bincount(self._search, np.exp(self._utility + self._attention))
        self.elasticities = model.tastes.price_coefficient * (1 - share)
        self.assumptions = [
            _how_it_moves(self._slopes @ (shares * ~self._is_sorted) / shares.sum())
        ]
        self.assumptions.append(
            f"A week's figures rest on {len(np.unique(searches)):,} searches in {days:,} "
            f"{'day' if days == 1 else 'days'}."
        )
        if not len(booked):
            self.assumptions.append("The log has no bookings, so the changes are in clicks.")
        if model.tastes.leaving is None:
            self.assumptions.append("The log does not show who leaves, so the city's total stays.")

    def _by_hotel(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._hotel, values, len(self._prices) + 1)[:-1]

    def _by_row(self, of_hotels: np.ndarray) -> np.ndarray:
        return np.append(of_hotels, 0)[self._hotel]

    def _booked(
        self, gain: np.ndarray, shifts: np.ndarray, leaving_errors: float = 0
    ) -> np.ndarray:
        """Give a week's bookings when hotels gain utility and rows' log positions shift."""
        attention = np.empty(len(shifts))
        attention[new_order(self._search, self._positions, shifts)] = self._attention
        pulls = np.exp(self._utility + self._by_row(gain) + attention)
        totals = np.bincount(self._search, pulls)
        kept = np.ones(len(totals))
        if leaving := self._model.tastes.leaving:
            city, slope = self._model.city, leaving.slope + leaving_errors * leaving.error
            kept = leaving.chance(city, np.log(totals / self._pull), slope)
            kept /= leaving.chance(city, 0)
        return self._weekly * self._by_hotel(pulls * (kept / totals)[self._search]) / len(totals)

    def expected(self, hotels: pd.DataFrame, gain: np.ndarray, error: np.ndarray) -> np.ndarray:
        dearer = np.log(hotels["price"].to_numpy() / self._prices)
        features_as_price = gain / self._model.tastes.price_coefficient - dearer
        shifts = self._slopes * self._by_row(dearer)
        shifts += self._slopes.clip(0) * ~self._is_sorted * self._by_row(features_as_price)
        return np.array(
            [
                self._booked(gain, shifts),
                self._booked(gain + error, shifts),
                self._booked(gain, shifts * (1 + MOVE_DOUBT)),
                self._booked(gain, shifts, leaving_errors=1),
            ]
        )
