"""A published ranking, ranked again for one traveller, trip or set of prices."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.errors import ModelError, SettingsError
from stayrank.model.claims import with_evidence
from stayrank.model.terms import matrix
from stayrank.model.travellers import Trip, purpose_name
from stayrank.ranking.filters import Filters, arrays_by_name, calendar_effects, characteristics
from stayrank.ranking.live import Scorer
from stayrank.ranking.scores import Offers, compare_offers, departure_of, known_matrix, score_offers
from stayrank.schemas.rankings import FORMER

Prices: TypeAlias = Mapping[Any, float] | pd.Series


def hotel_id_among(hotel: str | int, ids: Collection[str]) -> str:
    """A hotel's id or name as text. The number 12 also stands for the id `00012`."""
    if isinstance(hotel, str) or str(hotel) in ids:
        return str(hotel)
    return next((id for id in ids if id.isdecimal() and int(id) == hotel), str(hotel))


def describe_traveller(purpose: str | None, income: float | None) -> str:
    """The traveller in words. Empty if nothing is stated."""
    traits = [] if purpose is None else [f"purpose {purpose}"]
    return " and ".join(traits + ([] if income is None else [f"income {income:,.0f}"]))


class Market:
    """One market's whole ranking and its model, loaded once to answer many travellers.

    Attributes:
        hotels: The `ranking`, and after it the hotels that were not for sale that week.
        facts: Their characteristics.
    """

    def __init__(
        self, ranking: pd.DataFrame, model: DemandModel, unranked: pd.DataFrame | None = None
    ) -> None:
        self.ranking = self.hotels = hotels = with_evidence(ranking.reset_index(drop=True), model)
        if unranked is not None and len(unranked):
            self.hotels = hotels = pd.concat([hotels, unranked], ignore_index=True)
        self.model = model.in_city(hotels["city"].iloc[0], hotels["usual_price"])
        self.facts, self.as_of = characteristics(hotels), hotels["as_of"].iloc[0].date()
        x, known = matrix(model.terms, self.facts), known_matrix(model.terms, self.facts)
        self._offers, self._ids = Offers.of(hotels, x, known), pd.Index(hotels["hotel_id"])
        self._affinities = arrays_by_name(hotels["affinities"], 2)
        self._calendar = arrays_by_name(hotels["calendar"], 3)
        self._columns = {name: hotels[name].array for name in hotels}

    @property
    def current_ids(self) -> pd.Series:
        """The `hotels` that have neither closed nor left the site."""
        return self.hotels["hotel_id"][self.hotels["price_source"] != FORMER]

    def offers_for(self, purpose: str | None = None, trip: Trip | None = None) -> Offers:
        """The `hotels` at their published prices, with their appeal to that purpose and date."""
        utility, error = self._offers.utility, self._offers.quality_error
        if (affinity := self._affinities.get(purpose_name(purpose or ""))) is not None:
            utility, error = utility + affinity[0], np.hypot(error, affinity[1])
        if self._calendar and trip and trip.check_in:
            extra, variance, _ = calendar_effects(self._calendar, self.as_of, trip.check_in)
            utility, error = utility + extra, np.sqrt(error**2 + variance)
        return replace(self._offers, utility=utility, quality_error=error)

    def usual_prices(self, check_in: date) -> pd.Series:
        """By hotel id, the price to expect for a check-in on that date where no rate is known."""
        is_rate, offers = self.hotels["price_source"] == "rate", self._offers
        dearer = calendar_effects(self._calendar, self.as_of, check_in)[2]
        prices = np.where(is_rate, offers.usual_price, offers.price) * np.exp(dearer)
        return pd.Series(prices, self._ids)

    def _rows_and_prices(self, prices: Prices) -> tuple[np.ndarray, np.ndarray]:
        given = dict(prices.items())
        ids = [hotel_id_among(hotel, self._ids) for hotel in given]
        rows = self._ids.get_indexer(pd.Index(ids, "str"))
        amounts = pd.to_numeric(pd.Series([*given.values()]), errors="coerce").to_numpy(float)
        for place in np.flatnonzero(rows < 0)[:1]:
            remedy = "Give prices only for hotels of this market."
            raise SettingsError("A hotel is unknown here.", remedy, cell=ids[place])
        for place in np.flatnonzero(~((amounts > 0) & (amounts < np.inf)))[:1]:
            remedy = "Give each price as a number above zero."
            raise SettingsError("A hotel's price is not one.", remedy, cell=ids[place])
        if len({*ids}) < len(prices):
            raise SettingsError("A hotel has two prices.", "Give each hotel once.")
        return rows, amounts

    def rank(
        self,
        purpose: str | None = None,
        income: float | None = None,
        filters: Filters | None = None,
        *,
        prices: Prices | None = None,
        trip: Trip | None = None,
    ) -> pd.DataFrame:
        """Rows like those of `rankings`. A personal ranking also has each hotel's `general_rank`.

        Args:
            prices: By hotel id, the price a night. Exactly these hotels are ranked.
            trip: The stay and the party. It counts as far as the model and the bookings tell of it.

        Raises:
            ModelError: The model cannot tell that purpose or income from the others.
        """
        traveller, rows = describe_traveller(purpose, income), np.arange(len(self.ranking))
        departure = departure_of(self.model, purpose, income, trip)
        changed: dict[str, np.ndarray] = {}
        if traveller and departure is None:
            problem = f"The model sees nothing different in {traveller}."
            raise ModelError(problem, "Ask for the general ranking.")
        offers, general = self.offers_for(purpose, trip), self.offers_for(None, trip)
        if prices is None:
            offers, general = offers.take(rows), general.take(rows)
        else:
            rows, amounts = self._rows_and_prices(prices)
            offers, general = (
                o.take(rows).at_prices(amounts, self.model) for o in (offers, general)
            )
            changed = {"price": amounts, "price_source": np.full(len(rows), "rate")}
        if len(rows) and (traveller or trip or prices is not None):
            changed |= score_offers(offers, self.model, departure)
        if len(rows) and traveller:
            changed["general_rank"] = compare_offers(general, self.model).rank

        everyone = np.full(len(self.hotels), np.nan)
        everyone[rows] = offers.price
        tested = {"price": everyone, "stars": self._columns["stars"]}
        passed = (filters or Filters()).passes(pd.DataFrame(tested), self.facts)[rows]
        order = np.argsort(changed.get("rank", rows))
        order = order[passed[order]]
        columns = {
            name: changed[name][order] if name in changed else self._columns[name][rows[order]]
            for name in self._columns | changed
        }
        return pd.DataFrame(columns, copy=False)

    @cached_property
    def scorer(self) -> Scorer:
        """What the service ranks this market with."""
        return Scorer.of_ranking(self.hotels, self.model)

    def rank_offers(
        self,
        offers: pd.DataFrame | Prices,
        purpose: str | None = None,
        income: float | None = None,
        trip: Trip | None = None,
    ) -> pd.DataFrame:
        """Order live offers, also of unknown hotels, with reasons; see `Scorer.rank`."""
        return self.scorer.rank(offers, purpose, income, trip)


def purpose_of_motive(motive: str, mapping: dict[str, str], model: DemandModel) -> str:
    """The trip purpose that `ranking.purposes` gives a survey's motive."""
    mapped = {name.casefold(): purpose for name, purpose in mapping.items()}
    purpose = mapped.get(motive.casefold(), motive)
    if model.purposes and purpose_name(purpose) not in model.purposes:
        raise ModelError(
            f"The answers give the motive {motive!r}.",
            f"Under [ranking.purposes], set the motive to one of: {', '.join(model.purposes)}.",
        )
    return purpose
