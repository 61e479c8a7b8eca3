"""Ordering the hotels that are on offer now, at their live prices, from memory."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from itertools import repeat
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

from stayrank.demand.model import DemandModel
from stayrank.errors import InputError
from stayrank.model.terms import Term, matrix
from stayrank.model.travellers import Traveller, Trip, purpose_name
from stayrank.ranking.filters import arrays_by_name, calendar_effects, characteristics
from stayrank.ranking.reasons import Reasons, Stated
from stayrank.ranking.scores import known_matrix, standing_of, valued
from stayrank.schemas import all_tables
from stayrank.searches.model import ChoiceModel

LEAST_PRICE, LARGEST = 0.001, 1e12  # the second bounds prices and characteristics
_GIVE_A_PRICE = f"Give a price from {LEAST_PRICE:g} to {LARGEST:g}."
_TEXTS = ("city", "hotel_id", "characteristics", "affinities", "calendar")
RANKING_COLUMNS = (*_TEXTS, "utility", "price", "usual_price", "bookings", "evidence", "as_of")


_in_use: "WeakValueDictionary[object, Scorer]" = WeakValueDictionary()


@dataclass(frozen=True)
class Scores:
    """Offers' scores, in the order of the offers and named as in the `rankings` table.

    `advantage` and `value` are measured from the median offer. `value` is NaN where the model
    gives no money.
    """

    rank: np.ndarray
    utility: np.ndarray
    advantage: np.ndarray
    value: np.ndarray
    is_known: np.ndarray
    reasons: Stated


def _refuse(bad: np.ndarray, field: str, remedy: str) -> None:
    if np.count_nonzero(bad):
        raise InputError("", remedy, where=f"offers[{bad.argmax()}].{field}")


@cache
def _limits(name: str) -> tuple[float, float]:
    """The range that the tables declare for a characteristic."""
    declared = [c for table in all_tables() for c in table.columns if c.group and c.name == name]
    lows = (c.minimum for c in declared if c.minimum is not None)
    highs = (c.maximum for c in declared if c.maximum is not None)
    return max(lows, default=-LARGEST), min(highs, default=LARGEST)


@cache
def _is_zero_known(column: str) -> bool:
    return Term(column=column, group="", form="value").is_known(pd.DataFrame({column: [0.0]}))[0]


def _numbers(name: str, values: Sequence[Any], is_positive: bool) -> np.ndarray:
    """A numeric characteristic that was sent, checked. NaN where there is none."""
    if str in map(type, values):
        values = [np.inf if isinstance(value, str) else value for value in values]
    numbers = np.fromiter(values, float, len(values))
    if not _is_zero_known(name):
        numbers[numbers == 0] = np.nan
    low, high = _limits(name)
    low = max(low, LEAST_PRICE) if is_positive else low
    if np.count_nonzero(is_bad := (numbers < low) | (numbers > high)):
        _refuse(is_bad, f"characteristics.{name}", f"Give a number from {low:g} to {high:g}.")
    return numbers


def _evaluate(terms: Sequence[Term], values: Sequence[Any]) -> list[np.ndarray]:
    """One column's terms at the values that were sent. NaN where none was."""
    name, forms = terms[0].column, {term.form for term in terms}
    if "level" in forms:
        levels = {term.level.casefold(): term.level for term in terms}
        labels = (None if pd.isna(value) else str(value).strip() or None for value in values)
        column = np.array([label and levels.get(label.casefold(), label) for label in labels])
    else:
        column = _numbers(name, values, "log" in forms)

    def evaluate(term: Term) -> np.ndarray:
        if term.form == "value":  # a frame would cost more than all the rest of a request
            return term.of_numbers(column)
        found = 0.0 if term.form == "unknown" else term.values(pd.DataFrame({name: column}))
        return np.where(pd.isna(column), np.nan, found)

    return [*map(evaluate, terms)]


class Scorer:
    """One city's hotels under one model, ready to order any offers.

    A traveller's utility from an offer is ξ + x·β + α·priced(price), where x is the hotel's
    valued terms and ξ its own appeal, with that to the trip's purpose and date. α and β are
    that traveller's tastes. α is never positive, so a higher price never improves a rank.
    """

    def __init__(
        self,
        model: DemandModel,
        hotels: pd.DataFrame,
        quality: np.ndarray,
        unknown_appeal: float | None = 0.0,
    ) -> None:
        """Prepare a city from a frame of hotels, which may be empty.

        Args:
            hotels: `hotel_id`, the characteristics, and perhaps `usual_price`.
            quality: Each hotel's ξ + x·β: its utility but for price.
            unknown_appeal: The ξ of a hotel that is not among them. None takes their mean.
        """
        self.model, self._is_valued = model, valued(model)
        ids = hotels["hotel_id"].tolist()
        self.rows: dict[Any, int] = {id: row for row, id in enumerate(ids)}
        self._ids = np.array(ids, object)
        # A last row stands for every unknown hotel, so that row −1 finds it.
        hotels = hotels.reset_index(drop=True).reindex(range(len(hotels) + 1))
        self._x, self._known = matrix(model.terms, hotels), known_matrix(model.terms, hotels)
        appeal = quality - self._x[:-1] @ (model.weights * self._is_valued[1:])
        self._appeal = np.append(
            appeal, appeal.mean() if unknown_appeal is None else unknown_appeal
        )
        self._usual = np.array(hotels.get("usual_price", [np.nan] * len(hotels)), float)
        self._reasons = Reasons(model.terms, self._x, self._known)
        self._affinities: dict[str, np.ndarray] = {}
        self._calendar: dict[str, np.ndarray] = {}
        self._as_of, self.city = date.min, ""
        self._by_purpose: dict[str | None, np.ndarray] = {}

    @classmethod
    def of_ranking(cls, rows: pd.DataFrame, model: DemandModel) -> "Scorer":
        """Prepare a city from one week's rows of `rankings` and of `unranked_hotels`.

        An unknown hotel gets the city's mean ξ, or zero from searches, which shrink ξ toward zero.
        Weeks that differ only in their prices share one scorer.
        """
        order = np.array(rows["hotel_id"].tolist()).argsort()
        local = model.in_city(rows["city"].iloc[0], rows["usual_price"])
        paid = local.price_coefficient * local.priced(rows["price"].to_numpy())
        quality = (rows["utility"].to_numpy() - paid)[order]
        # Without bookings, a usual price is only that of the hotel's class.
        usual = np.where(rows["bookings"] > 0, rows["usual_price"], np.nan)[order]
        as_of, evidence = rows["as_of"].iloc[0].date(), rows["evidence"].iloc[0]
        texts = "\0".join(map(str, np.concatenate([rows[n].to_numpy()[order] for n in _TEXTS])))
        content = hashlib.sha256(texts.encode() + quality.round(10).tobytes() + usual.tobytes())
        if scorer := _in_use.get(key := (id(model), as_of, evidence, content.digest())):
            return scorer

        rows = rows.take(order)
        hotels = characteristics(rows).assign(hotel_id=rows["hotel_id"])
        hotels = hotels if "usual_price" in hotels else hotels.assign(usual_price=usual)
        scorer = cls(local, hotels, quality, 0.0 if evidence == "searches" else None)
        scorer._as_of, scorer.city = as_of, rows["city"].iloc[0]
        scorer._affinities, scorer._calendar = (
            {
                name: np.column_stack([some, np.zeros(width)])
                for name, some in arrays_by_name(rows[column], width).items()
            }
            for column, width in (("affinities", 2), ("calendar", 3))
        )
        _in_use[key] = scorer
        return scorer

    @cached_property
    def _rows_by_number(self) -> dict[int, int]:
        return {int(id): row for id, row in self.rows.items() if id.isdecimal() and len(id) < 40}

    def _rows_of(self, ids: Sequence[str | int]) -> np.ndarray:
        """Each hotel's row, or −1. The number 12 also stands for the id `00012`."""
        rows = np.fromiter(map(self.rows.get, ids, repeat(-1)), int, len(ids))
        for offer in (rows < 0).nonzero()[0].tolist():
            if not isinstance(id := ids[offer], str):
                rows[offer] = self.rows.get(str(id), self._rows_by_number.get(id, -1))
        return rows

    @cached_property
    def _terms_of(self) -> dict[str, dict[int, Term]]:
        """The valued terms of each column, by their places."""
        terms: dict[str, dict[int, Term]] = {}
        for k, term in enumerate(self.model.terms):
            if term.is_valued:
                terms.setdefault(term.column, {})[k] = term
        return terms

    def _describe(
        self, rows: np.ndarray, sent: Mapping[str, Sequence[Any]]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The offers' terms, which of them are known, and their usual prices."""
        x, usual = self._x.take(rows, axis=0), self._usual[rows]
        known = self._known.take(rows, axis=0)
        for name, values in sent.items():
            if name == "usual_price":
                stated = _numbers(name, values, True)
                usual = np.where(np.isnan(stated), usual, stated)
            if terms := self._terms_of.get(name):
                evaluated = _evaluate([*terms.values()], values)
                is_sent = ~np.isnan(evaluated[0])
                offers = slice(None) if np.count_nonzero(is_sent) == len(x) else is_sent
                for k, given in zip(terms, evaluated, strict=True):
                    x[offers, k], known[offers, k] = given[offers], True
        return x, known, usual

    def _premiums(
        self,
        model: ChoiceModel,
        x: np.ndarray,
        is_stored: np.ndarray,
        prices: np.ndarray,
        sent: Mapping[str, Sequence[Any]],
        tastes: np.ndarray,
    ) -> np.ndarray:
        """A choice model's last term, which follows from a usual price that is sent."""
        if np.count_nonzero(is_stored) == len(x) and "usual_price" not in sent:
            return x[:, -1]
        usual = _numbers("usual_price", sent.get("usual_price", [None] * len(x)), True)
        stored, level = np.where(is_stored, x[:, -1], np.nan), model.price_levels[self.city]
        return model.premiums(x[:, :-1], prices, usual, stored, level, tastes)

    def _tastes(self, purpose: str | None, income: float | None, trip: Trip | None) -> np.ndarray:
        """A traveller's price coefficient and valued weights, as the model's `tastes` are."""
        model, name = self.model, purpose and purpose_name(purpose)
        if income is not None:
            theirs = model.of(Traveller(purpose, income, trip or Trip()))
            return np.r_[theirs.price_coefficient, theirs.weights] * self._is_valued
        if (tastes := self._by_purpose.get(name)) is None:
            theirs = model.of(Traveller(purpose))
            tastes = np.r_[theirs.price_coefficient, theirs.weights] * self._is_valued
            self._by_purpose[name] = tastes
        return model.on_trips(tastes, trip or Trip()) if isinstance(model, ChoiceModel) else tastes

    def score(
        self,
        ids: Sequence[str | int],
        prices: Sequence[float] | np.ndarray,
        sent: Mapping[str, Sequence[Any]] | None = None,
        purpose: str | None = None,
        income: float | None = None,
        trip: Trip | None = None,
    ) -> Scores:
        """Score one or more offers for a traveller. No hotel is dropped.

        Args:
            sent: By name, each offer's characteristic; None or NaN where none is sent. It replaces
                the stored one. Names that the model does not value are passed over.

        Raises:
            InputError: A price or a characteristic is bad. Its `where` names the offer's field.
            ModelError: The model knows nothing of that purpose or income.
        """
        model, rows, prices = self.model, self._rows_of(ids), np.array(prices, float)
        _refuse(~((prices >= LEAST_PRICE) & (prices <= LARGEST)), "price", _GIVE_A_PRICE)
        x, known, usual = self._describe(rows, sent := sent or {})
        tastes = self._tastes(purpose, income, trip)
        if isinstance(model, ChoiceModel):
            x[:, -1] = self._premiums(model, x, known[:, -1], prices, sent, tastes)

        appeals = {"Chosen more often than similar hotels": self._appeal[rows] - self._appeal[-1]}
        if (name := purpose_name(purpose or "")) in self._affinities:
            appeals[f"Popular for {name} trips"] = self._affinities[name][0, rows]
        if self._calendar and trip and trip.check_in:
            extra = calendar_effects(self._calendar, self._as_of, trip.check_in)[0]
            appeals["Popular on dates like these"] = np.broadcast_to(extra, len(self._x))[rows]
        utility = sum(appeals.values(), x @ tastes[1:] + self._appeal[-1])
        utility += tastes[0] * model.priced(prices)

        is_known = rows >= 0
        named = self._ids[rows] if np.count_nonzero(is_known) == len(rows) else ids
        found = standing_of(utility, prices, named, tastes, model)
        reasons = self._reasons.of(x, known, tastes[1:], prices, usual, appeals)
        value = found.advantage * found.rate
        return Scores(found.rank, found.utility, found.advantage, value, is_known, reasons)

    def rank(
        self,
        offers: pd.DataFrame | pd.Series | Mapping[Any, float],
        purpose: str | None = None,
        income: float | None = None,
        trip: Trip | None = None,
    ) -> pd.DataFrame:
        """List exactly the hotels offered, best first, with the columns of `Scores`.

        Args:
            offers: Prices by hotel id, or a frame of `hotel_id`, `price` and any characteristics.
        """
        if not isinstance(offers, pd.DataFrame):
            offers = pd.DataFrame([*offers.items()], columns=["hotel_id", "price"])
        if offers.empty or not {"hotel_id", "price"} <= {*offers}:
            raise InputError("", "Give at least one offer, with a hotel_id and a price.")
        _refuse(offers["hotel_id"].isna().to_numpy(), "hotel_id", "Give the hotel's id.")
        ids = [id if isinstance(id, str) else int(id) for id in offers["hotel_id"].tolist()]
        prices = pd.to_numeric(offers["price"], errors="coerce").to_numpy(float)
        facts = offers.drop(columns=["hotel_id", "price"])
        sent = {name: column.to_numpy(object, na_value=np.nan) for name, column in facts.items()}
        found = self.score(ids, prices, sent, purpose, income, trip)
        scores = vars(found) | {"reasons": found.reasons.as_lists()}
        ranking = pd.DataFrame({"rank": 0, "hotel_id": [*map(str, ids)], "price": prices} | scores)
        return ranking.sort_values("rank", ignore_index=True)
