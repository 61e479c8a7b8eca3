"""Ranking a city for one stay: at its nights' rates, among the hotels that have a room."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from stayrank.errors import SettingsError
from stayrank.model.travellers import Trip
from stayrank.ranking.personal import Market

MAX_DAYS_AHEAD, MAX_NIGHTS = 366, 366


def trip_of(check_in: date, nights: int, as_of: date, today: date) -> Trip:
    """Give the stay as a `Trip`, searched for today or, once its check-in has passed, on `as_of`.

    Raises:
        SettingsError: It is too long, or a ranking as of that date cannot speak for it.
    """
    if not 1 <= nights <= MAX_NIGHTS:
        raise SettingsError(f"A stay of {nights} nights.", f"Give 1 to {MAX_NIGHTS} nights.")
    first, last = as_of - timedelta(as_of.weekday()), as_of + timedelta(MAX_DAYS_AHEAD)
    if not first <= check_in <= last:
        raise SettingsError(
            f"The ranking is as of {as_of}, and cannot speak for {check_in}.",
            f"Give a check-in from {first} to {last}.",
        )
    searched_on = today if as_of <= today <= check_in else as_of
    return Trip(check_in, nights, max((check_in - searched_on).days, 0))


def stay_offers(market: Market, trip: Trip, rates: pd.DataFrame) -> pd.DataFrame:
    """Give by id the `price` and `price_source` of each hotel that can be booked for the stay.

    The price is the mean rate of the nights that have one, or else the hotel's usual price.

    Args:
        rates: The city's `stay_rates`.
    """
    assert trip.check_in and trip.nights
    start = (rates["check_in"] - pd.Timestamp(trip.check_in)).dt.days
    nights = (start + rates["nights"]).clip(upper=trip.nights) - start.clip(lower=0)
    rates = rates.assign(nights=nights, cost=nights * rates["price"])[nights > 0]
    totals = rates.groupby("hotel_id")[["cost", "nights"]].sum()
    hotels = market.model.hotels
    rate = (totals["cost"] / totals["nights"]).reindex(hotels.hotel_id).to_numpy(float)
    unquoted = np.where(hotels.price_source == "rate", "recent", hotels.price_source)
    offers = {
        "price": np.where(np.isnan(rate), market.usual_prices(trip.check_in), rate),
        "price_source": np.where(np.isnan(rate), unquoted, "rate"),
    }
    current = pd.DataFrame(offers, hotels.hotel_id).take(market.model.current)
    return current[~current.index.isin(rates["hotel_id"][rates["price"].isna()])]
