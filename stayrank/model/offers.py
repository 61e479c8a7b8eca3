"""Offers as a city's model sees them: matched to its hotels, with their terms evaluated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from stayrank.errors import InputError
from stayrank.identity import UNKNOWN, id_key, id_text
from stayrank.model.city import CityModel
from stayrank.model.terms import Term, is_score
from stayrank.schemas import all_tables

LEAST_PRICE, LARGEST = 0.001, 1e12  # the second bounds prices and characteristics
Values = Sequence[Any] | np.ndarray


@dataclass(frozen=True)
class Offers:
    """One list of offers. Each array has a row for each offer.

    Attributes:
        rows: Its hotel's among the model's, or `UNKNOWN`.
        hotel_ids: As they were given.
        offer_ids: Tell one hotel's offers apart. None where there is none.
        x: The model's terms, shape (offers, terms).
        known: Whether each value in `x` is the hotel's or the offer's own, and not a stand-in.
        sent: Whether each value in `x` came with the offer.
        stated_usual: The usual price that came with it, or NaN.
    """

    rows: np.ndarray
    hotel_ids: np.ndarray
    offer_ids: np.ndarray
    prices: np.ndarray
    x: np.ndarray
    known: np.ndarray
    sent: np.ndarray
    stated_usual: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: np.ndarray | slice) -> "Offers":
        """Give the offers at those places."""
        return Offers(*(values[places] for values in vars(self).values()))

    def followed_by(self, others: "Offers") -> "Offers":
        """Join two lists."""
        pairs = zip(vars(self).values(), vars(others).values(), strict=True)
        return Offers(*map(np.concatenate, pairs))


def stored_offers(
    model: CityModel, rows: np.ndarray | None = None, prices: np.ndarray | None = None
) -> Offers:
    """Offer the model's own hotels: by default those for sale, at their week's prices."""
    rows = model.for_sale if rows is None else rows
    prices = model.hotels.price[rows] if prices is None else prices
    return _as_stored(model, rows, model.hotels.hotel_id[rows], prices)


def _as_stored(model: CityModel, rows: np.ndarray, ids: np.ndarray, prices: np.ndarray) -> Offers:
    x, known = (values.take(rows, axis=0) for values in model.described)
    no_ids, no_prices = np.empty(len(rows), object), np.full(len(rows), np.nan)
    return Offers(rows, ids, no_ids, prices, x, known, np.zeros(x.shape, bool), no_prices)


def _refuse(is_bad: np.ndarray, field: str, remedy: str) -> None:
    if np.count_nonzero(is_bad):
        raise InputError("", remedy, where=f"offers[{is_bad.argmax()}].{field}")


@cache
def _limits(name: str) -> tuple[float, float]:
    """Give the range that the tables declare for a characteristic."""
    declared = [c for table in all_tables() for c in table.columns if c.group and c.name == name]
    lows = (c.minimum for c in declared if c.minimum is not None)
    highs = (c.maximum for c in declared if c.maximum is not None)
    return max(lows, default=-LARGEST), min(highs, default=LARGEST)


def _numbers(name: str, values: Values, *, is_positive: bool, is_strict: bool) -> np.ndarray:
    """Read a numeric characteristic, with NaN where there is none."""
    is_numeric = isinstance(values, np.ndarray) and values.dtype != object
    if not is_numeric and str in map(type, values):
        values = [np.inf if isinstance(value, str) else value for value in values]
    numbers = np.array(values, float)
    if is_score(name) or name == "usual_price":
        numbers[numbers == 0] = np.nan
    low, high = _limits(name) if is_strict else (-LARGEST, LARGEST)
    low = max(low, LEAST_PRICE) if is_positive else low
    is_bad = (numbers < low) | (numbers > high)
    if is_strict:
        _refuse(is_bad, f"characteristics.{name}", f"Give a number from {low:g} to {high:g}.")
    numbers[is_bad] = np.nan
    return numbers


def _labels(terms: Sequence[Term], values: Values) -> np.ndarray:
    """Read a characteristic that has levels, in any letter case, with None where there is none."""
    levels = {term.level.casefold(): term.level for term in terms}
    codes, distinct = pd.factorize(np.asarray(values, object))
    labels = [str(value).strip() for value in distinct]
    labels = [levels.get(label.casefold(), label) for label in labels]
    return np.array([*(label or None for label in labels), None], object)[codes]


def _state(model: CityModel, offers: Offers, name: str, values: Values, is_strict: bool) -> None:
    """Write a characteristic that came with the offers over the stored one."""
    places = model.terms_by_column[name]
    terms = [model.tastes.terms[place] for place in places]
    forms = {term.form for term in terms}
    if "level" in forms:
        given = _labels(terms, values)
    else:
        given = _numbers(name, values, is_positive="log" in forms, is_strict=is_strict)
    is_sent = pd.notna(given)
    for place, term in zip(places, terms, strict=True):
        np.copyto(offers.x[:, place], term.evaluate(given, is_sent), where=is_sent)
        offers.sent[:, place] = is_sent


def _refuse_repeats(offers: Offers) -> None:
    hotels: list[Any] = offers.rows.tolist()
    for place in np.flatnonzero(offers.rows == UNKNOWN).tolist():
        hotels[place] = id_key(offers.hotel_ids[place])
    if len(set(hotels)) == len(hotels):
        return
    seen = set()
    for place, key in enumerate(zip(hotels, offers.offer_ids, strict=True)):
        if key in seen:
            remedy = "Offer each hotel once, or give each of its offers its own offer_id."
            raise InputError("", remedy, where=f"offers[{place}].hotel_id")
        seen.add(key)


def match_offers(
    model: CityModel,
    hotel_ids: Values,
    prices: Values,
    facts: Mapping[str, Values] | None = None,
    offer_ids: Values | None = None,
    *,
    is_strict: bool = True,
) -> Offers:
    """Match offers to the model's hotels. No offer is dropped.

    Args:
        facts: By name, each offer's characteristic or `usual_price`; None or NaN where it has
            none. It replaces the stored one. Names that the model does not value are passed over.
        is_strict: False for the rows of many searches that a reader has checked. A hotel may then
            come again, and a characteristic that cannot be used counts as unknown.

    Raises:
        InputError: A price or a characteristic is bad, or an offer comes twice. Its `where` names
            the offer's field.
    """
    amounts = np.array(prices, float)
    if is_strict:
        is_bad = ~((amounts >= LEAST_PRICE) & (amounts <= LARGEST))
        _refuse(is_bad, "price", f"Give a price from {LEAST_PRICE:g} to {LARGEST:g}.")
    ids = np.array(hotel_ids, object)
    offers = _as_stored(model, model.ids.rows(ids.tolist()), ids, amounts)
    for name, values in (facts or {}).items():
        if name == "usual_price":
            offers.stated_usual[:] = _numbers(name, values, is_positive=True, is_strict=is_strict)
        if name in model.terms_by_column:
            _state(model, offers, name, values, is_strict)
    offers.known[offers.sent] = True
    if offer_ids is not None:
        given = np.array(offer_ids, object)
        has_one = pd.notna(given)
        offers.offer_ids[has_one] = [*map(id_text, given[has_one])]
    if is_strict:
        _refuse_repeats(offers)
    return offers
