"""One city's model for one week: the tastes, and what is known of each hotel."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stayrank.identity import Spellings, hotel_ids
from stayrank.model.claims import Claims
from stayrank.model.prices import PriceScale
from stayrank.model.tastes import Tastes
from stayrank.model.terms import is_score
from stayrank.schemas.city_models import CITY_MODELS, FOR_SALE, FORMER
from stayrank.weeks import week_of

SEASON_DAYS = 28
WEEKEND = (4, 5)  # Friday and Saturday nights
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Hotels:
    """A city's hotels, as arrays with one entry each. The table `city_models` describes them.

    Numbers are floats with NaN where unknown, and text is objects with None.
    """

    hotel_id: np.ndarray
    status: np.ndarray
    price: np.ndarray
    price_source: np.ndarray
    usual_price: np.ndarray
    median_price: np.ndarray
    price_days: np.ndarray
    appeal: np.ndarray
    error_below: np.ndarray
    error_above: np.ndarray
    name: np.ndarray
    latitude: np.ndarray
    longitude: np.ndarray
    shown: np.ndarray
    clicks: np.ndarray
    bookings: np.ndarray
    recent_bookings: np.ndarray
    earlier_bookings: np.ndarray
    characteristics: Arrays = field(default_factory=dict)
    effects: Arrays = field(default_factory=dict)
    effect_errors: Arrays = field(default_factory=dict)
    price_shifts: Arrays = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Mapping[str, Any] | pd.DataFrame, **named: Arrays) -> "Hotels":
        """Take the arrays from columns or constants. One that is left out is unknown.

        Args:
            named: Any of `characteristics`, `effects`, `effect_errors` and `price_shifts`.
        """
        count = len(columns["hotel_id"])
        arrays: dict[str, Any] = {**named}
        for name, is_text in HOTEL_COLUMNS.items():
            kind, unknown = (object, None) if is_text else (float, np.nan)
            given = columns.get(name, unknown)
            if isinstance(given, pd.Series):
                given = given.to_numpy(kind, na_value=unknown)
            arrays[name] = np.full(count, given, kind)
        return cls(**arrays)

    def __len__(self) -> int:
        return len(self.hotel_id)

    def known(self, name: str) -> np.ndarray:
        """Give a characteristic, with nulls where it is unknown."""
        given = self.characteristics.get(name, np.full(len(self), np.nan))
        if is_score(name) and given.dtype == float:
            return np.where(given == 0, np.nan, given)
        return given


# Each of the plain arrays of `Hotels`, and whether it holds text.
HOTEL_COLUMNS = {
    column.name: column.dtype == "str"
    for column in CITY_MODELS.columns
    if column.name in {one.name for one in fields(Hotels) if one.type is np.ndarray}
}


def purpose_effect(purpose: str) -> str:
    """Name the effect that holds hotels' affinity for a trip purpose."""
    return f"purpose {purpose}"


@dataclass(frozen=True, eq=False)
class CityModel:
    """All that is needed to score any offers in one city.

    A traveller's utility from an offer is appeal + terms·weights + α·priced(price), plus the
    hotel's `effects` for their purpose and check-in. Arrays that are made from the hotels have a
    last row for every unknown hotel, so that `identity.UNKNOWN` finds it.

    Attributes:
        week: The one for which the hotels' `status`, `price` and errors hold.
        as_of: The model knows nothing from this date on.
        evidence: `searches`, `occupancy` or `sales`.
        typical_price: Its median price when the tastes were fitted.
        price_level: Its usual log price, less what the terms explain; see `premiums`.
        searches: Those with a click that the fit saw there.
    """

    tastes: Tastes
    city: str
    week: str
    as_of: date
    evidence: str
    hotels: Hotels
    currency: str | None = None
    typical_price: float = np.nan
    price_level: float = np.nan
    searches: int = 0

    @classmethod
    def of_new_city(cls, tastes: Tastes, city: str, as_of: date) -> "CityModel":
        """Make the model of a city that no search has shown. Only a model of searches has one."""
        return cls(tastes, city, week_of(as_of), as_of, "searches", Hotels.of({"hotel_id": []}))

    @property
    def model_id(self) -> str:
        return self.tastes.model_id

    @property
    def is_new(self) -> bool:
        """Whether it knows no hotel, so that offers are judged by their characteristics alone."""
        return not len(self.hotels)

    @cached_property
    def claims(self) -> Claims:
        """What its orders may be called."""
        attention, price = self.tastes.attention, self.tastes.price
        position_basis = attention.basis if attention else None
        return Claims(self.evidence, price.basis, position_basis, price.caveat)

    @cached_property
    def scale(self) -> PriceScale:
        return PriceScale(self.tastes.price_form, self.typical_price)

    @cached_property
    def ids(self) -> Spellings:
        """Finds a hotel's row by any spelling of its id."""
        return hotel_ids(self.hotels.hotel_id.tolist())

    @cached_property
    def for_sale(self) -> np.ndarray:
        """The rows of the hotels that can be booked in its week."""
        return np.flatnonzero(self.hotels.status == FOR_SALE)

    @cached_property
    def current(self) -> np.ndarray:
        """The rows of the hotels that have neither closed nor left the site."""
        return np.flatnonzero(self.hotels.status != FORMER)

    @cached_property
    def is_valued(self) -> np.ndarray:
        """Whether price, and then each term, counts toward value."""
        return np.array([True, *(term.is_valued for term in self.tastes.terms)])

    @cached_property
    def terms_by_column(self) -> dict[str, list[int]]:
        """The places of the terms of each column that a request may state."""
        places: dict[str, list[int]] = {}
        for place, term in enumerate(self.tastes.terms):
            if term.is_valued and term.group != "appeal":
                places.setdefault(term.column, []).append(place)
        return places

    @cached_property
    def described(self) -> tuple[np.ndarray, np.ndarray]:
        """Each hotel's terms, and whether each is known. Both have shape (hotels + 1, terms).

        A term of an offer is stored under its own name, as its mean over the hotel's offers.
        """
        hotels, terms = self.hotels, self.tastes.terms
        x = np.empty((len(hotels) + 1, len(terms)))
        known = np.zeros(x.shape, bool)
        for k, term in enumerate(terms):
            given = np.append(hotels.known(term.column), np.nan)
            known[:, k] = pd.notna(given)
            x[:, k] = term.evaluate(given, known[:, k])
            if term.kind == "offer" and term.name in hotels.characteristics:
                means = np.append(hotels.characteristics[term.name], np.nan)
                known[:, k] = ~np.isnan(means)
                x[:, k] = np.where(known[:, k], means, x[:, k])
        return x, known

    @cached_property
    def appeal(self) -> np.ndarray:
        """Each hotel's appeal, and last an unknown one's.

        That is zero from searches, which shrink appeal toward zero, and otherwise the city's mean.
        """
        appeal = self.hotels.appeal
        if self.tastes.is_of_searches or not len(self.current):
            return np.append(appeal, 0.0)
        return np.append(appeal, appeal[self.current].mean())

    @cached_property
    def errors(self) -> np.ndarray:
        """Standard errors of `appeal`, downward and upward. Shape (2, hotels + 1)."""
        own = np.array([self.hotels.error_below, self.hotels.error_above])
        unknown = self.tastes.appeal_spread or np.sqrt(self.hotels.appeal.var() + np.mean(own**2))
        return np.column_stack([own, [unknown, unknown]])

    @cached_property
    def usual_prices(self) -> np.ndarray:
        """Each hotel's usual price; NaN where it is only that of its class, and last."""
        hotels = self.hotels
        is_own = (hotels.bookings > 0) | (hotels.shown > 0)
        return np.append(np.where(is_own, hotels.usual_price, np.nan), np.nan)

    def calendar_effects(self, check_in: date | None) -> list[str]:
        """Name the hotels' `effects` that hold for a check-in: its weekday's and its season's."""
        if check_in is None or not self.hotels.effects:
            return []
        days = (check_in - self.as_of).days // SEASON_DAYS * SEASON_DAYS
        day = "weekend" if check_in.weekday() in WEEKEND else "weekday"
        season = str(self.as_of + timedelta(days))
        return [name for name in (day, season) if name in self.hotels.effects]
