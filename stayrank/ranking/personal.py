"""A city's model, asked for one traveller, trip or set of prices."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.config.ranking import Rules
from stayrank.errors import ModelError, SettingsError
from stayrank.identity import UNKNOWN
from stayrank.model import CityModel, Tastes, Traveller, Trip, ranking_table, score, stored_offers
from stayrank.model.offers import Offers
from stayrank.model.travellers import ANYONE, SeenOffer, purpose_name
from stayrank.ranking.filters import Filters
from stayrank.ranking.live import LiveOffers, rank_offers

Prices: TypeAlias = Mapping[Any, float] | pd.Series
_NO_RULES = Rules()


class Market:
    """One city in one week, loaded once to answer many travellers."""

    def __init__(self, model: CityModel, settings: Settings | None = None) -> None:
        """`settings` give live offers their rules, and their reasons the attributes' labels."""
        self.model = model
        self._rules, self._labels = (
            (settings.ranking, settings.labels) if settings else (_NO_RULES, {})
        )

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The weekly table: the hotels for sale, at their week's prices, for anyone."""
        return ranking_table(self.model)

    def usual_prices(self, check_in: date) -> np.ndarray:
        """Give each hotel's price to expect for a check-in on a date without a known rate."""
        hotels = self.model.hotels
        dearer = sum(hotels.price_shifts[name] for name in self.model.calendar_effects(check_in))
        prices = np.where(hotels.price_source == "rate", hotels.usual_price, hotels.price)
        return prices * np.exp(dearer)

    def _at_prices(self, prices: Prices) -> Offers:
        ids = [hotel for hotel, _ in prices.items()]
        amounts = pd.Series([price for _, price in prices.items()], dtype=object)
        numbers = pd.to_numeric(amounts, errors="coerce").to_numpy(float)
        rows = self.model.ids.rows(ids)
        if (is_unknown := rows == UNKNOWN).any():
            remedy = "Give prices only for hotels of this market."
            raise SettingsError(
                "A hotel is unknown here.", remedy, cell=str(ids[is_unknown.argmax()])
            )
        if (is_bad := ~((numbers > 0) & (numbers < np.inf))).any():
            remedy = "Give each price as a number above zero."
            raise SettingsError(
                "A hotel's price is not one.", remedy, cell=str(ids[is_bad.argmax()])
            )
        if len(set(rows)) < len(rows):
            raise SettingsError("A hotel has two prices.", "Give each hotel once.")
        return stored_offers(self.model, rows, numbers)

    def require_distinct(self, traveller: Traveller) -> None:
        """Refuse a purpose or an income that the model cannot tell from the others."""
        tastes = self.model.tastes
        differences = tastes.of(replace(traveller, trip=Trip())).values - tastes.of(ANYONE).values
        if traveller.description and not differences[self.model.is_valued].any():
            problem = f"The model sees nothing different in {traveller.description}."
            raise ModelError(problem, "Ask for the general ranking.")

    def rank(
        self,
        purpose: str | None = None,
        income: float | None = None,
        filters: Filters | None = None,
        *,
        prices: Prices | None = None,
        trip: Trip | None = None,
    ) -> pd.DataFrame:
        """Give rows like those of `rankings`. A personal ranking also has each `general_rank`.

        Args:
            prices: By hotel id, the price a night. Exactly these hotels are ranked.
            trip: The stay and the party. It counts as far as the model and the bookings tell of it.

        Raises:
            ModelError: The model cannot tell that purpose or income from the others.
        """
        model, traveller = self.model, Traveller(purpose, income, trip or Trip())
        self.require_distinct(traveller)
        offers = stored_offers(model) if prices is None else self._at_prices(prices)
        if prices is None and traveller == ANYONE:
            ranking = self.ranking.copy()
        else:
            ranking = ranking_table(model, offers, traveller)
        if prices is not None:
            ranking["price_source"] = "rate"
        if not len(offers):
            return ranking
        places = pd.Index(offers.hotel_ids).get_indexer(ranking["hotel_id"])
        if traveller.description:
            general = score(model, offers, Traveller(trip=traveller.trip))
            ranking["general_rank"] = general.rank[places]
        if filters is None:
            return ranking
        return ranking[filters.passes(model.hotels, offers)[places]].reset_index(drop=True)

    def rank_offers(
        self,
        offers: LiveOffers,
        purpose: str | None = None,
        income: float | None = None,
        trip: Trip | None = None,
        *,
        history: Iterable[Mapping[str, Any]] = (),
        device: str | None = None,
        country: str | None = None,
    ) -> pd.DataFrame:
        """List exactly the offers given, best first, as the service does. A hotel may be unknown.

        Args:
            offers: Prices by hotel id, or a frame of `hotel_id`, `price` and any characteristics.
                It may also have `offer_id`, `commission`, `pinned_at` and `is_sponsored`.
            history: The visitor's earlier offers, each with `hotel_id`, `price` and `clicked`.
        """
        try:
            seen = [SeenOffer(one["hotel_id"], one["price"], one["clicked"]) for one in history]
        except (KeyError, TypeError):
            remedy = "Give each earlier offer as a dictionary of hotel_id, price and clicked."
            raise SettingsError("", remedy, "history") from None
        traveller = Traveller(purpose, income, trip or Trip(), device, country, seen)
        return rank_offers(self.model, offers, traveller, self._rules, self._labels)


def purpose_of_motive(motive: str, mapping: dict[str, str], tastes: Tastes) -> str:
    """Find the trip purpose that `ranking.purposes` gives a survey's motive."""
    mapped = {name.casefold(): purpose for name, purpose in mapping.items()}
    purpose = mapped.get(motive.casefold(), motive)
    if tastes.purposes and purpose_name(purpose) not in tastes.purposes:
        raise ModelError(
            f"The answers give the motive {motive!r}.",
            f"Under [ranking.purposes], set the motive to one of: {', '.join(tastes.purposes)}.",
        )
    return purpose
