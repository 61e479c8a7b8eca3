"""The one function from offers to their utility, order, fair price and value."""

from dataclasses import dataclass, replace

import numpy as np

from stayrank.identity import UNKNOWN, id_text
from stayrank.model.city import CityModel, purpose_effect
from stayrank.model.history import recall
from stayrank.model.intervals import Intervals, find_intervals, with_doubt_of_form
from stayrank.model.offers import Offers, stored_offers
from stayrank.model.parts import Parts, split
from stayrank.model.premiums import Guess, with_premiums
from stayrank.model.rivals import median_of_others
from stayrank.model.travellers import ANYONE, Traveller, purpose_name


@dataclass(frozen=True)
class Scores:
    """Offers' scores, in the order of the offers and named as in the `rankings` table.

    Attributes:
        advantage: Utility above the typical rival's, which is the median of the other offers.
        fair_price: The price at which it would be chosen as often as that rival. Like `value`,
            which is the fair price less the price, it is NaN where the model gives no money.
        is_known: Whether the model knows its hotel.
        weights: The traveller's, of price and then of each term. A control's is zero.
    """

    rank: np.ndarray
    utility: np.ndarray
    advantage: np.ndarray
    fair_price: np.ndarray
    value: np.ndarray
    is_known: np.ndarray
    weights: np.ndarray
    parts: Parts | None = None
    intervals: Intervals | None = None


def _effects(model: CityModel, traveller: Traveller) -> list[str]:
    """Name the hotels' effects that hold for a traveller: their purpose's and their dates'."""
    names = model.calendar_effects(traveller.trip.check_in)
    affinity = purpose_effect(purpose_name(traveller.purpose or ""))
    return [affinity, *names] if affinity in model.hotels.effects else names


def _of_rows(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give each offer its hotel's value, or zero if the hotel is unknown."""
    return values[rows] * (rows != UNKNOWN)


def _ranks(model: CityModel, offers: Offers, utility: np.ndarray) -> np.ndarray:
    """Order by utility. Of two equals the cheaper goes first, and then the lower id."""
    keys = np.rint(utility * -1e9)  # so that rounding error cannot order equals
    order = keys.argsort()
    ordered = keys[order]
    if np.count_nonzero(ordered[1:] == ordered[:-1]):
        ids = [
            id_text(given) if row == UNKNOWN else model.ids.known[row]
            for given, row in zip(offers.hotel_ids, offers.rows, strict=True)
        ]
        prices = np.log(offers.prices / offers.prices.max()).round(9)
        order = np.lexsort((offers.offer_ids.astype(str), np.array(ids), prices, keys))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(1, len(order) + 1)
    return ranks


def _fair_prices(
    model: CityModel, priced: np.ndarray, advantage: np.ndarray, slope: float, guess: Guess | None
) -> np.ndarray:
    """Find the prices at which these advantages would be gone."""
    if not (model.tastes.price.is_identified and slope < 0):
        return np.full(advantage.shape, np.nan)
    if guess is not None:
        return model.scale.price_at(guess.fair_log_prices(priced, advantage, slope))
    return model.scale.price_at(priced - advantage / slope)


def score(
    model: CityModel,
    offers: Offers,
    traveller: Traveller = ANYONE,
    *,
    parts: bool = False,
    intervals: bool = False,
) -> Scores:
    """Score one list of offers for a traveller. A higher price never improves a rank or a value.

    A lone offer has no rival in its list, and is valued against the city's other hotels.

    Args:
        offers: At least one, from `match_offers` or `stored_offers`.
        parts: Whether to work them out; so too `intervals`.

    Raises:
        ModelError: The model knows nothing of the traveller's purpose or income.
    """
    if len(offers) > 1 or not len(others := model.for_sale[model.for_sale != offers.rows[0]]):
        return _score_list(model, offers, traveller, parts, intervals)
    beside = offers.followed_by(stored_offers(model, others))
    among = _score_list(model, beside, traveller, parts, intervals)
    alone = _score_list(model, offers, traveller, parts, intervals)
    return _valued_as_first_of(alone, among)


def _valued_as_first_of(alone: Scores, among: Scores) -> Scores:
    """Give a lone offer the value that it has at the head of a longer list."""
    parts, intervals = among.parts, among.intervals
    if parts:
        splits = ({n: v[:1] for n, v in some.items()} for some in (parts.advantage, parts.value))
        parts = Parts(parts.rival_price[:1], parts.credits[:1], parts.rate[:1], *splits)
    if intervals:
        ends = (some[:, :1] for some in (intervals.advantage, intervals.value, intervals.error))
        intervals = Intervals(np.ones((2, 1), int), *ends)
    values = {name: getattr(among, name)[:1] for name in ("advantage", "fair_price", "value")}
    return replace(alone, **values, parts=parts, intervals=intervals)


def _score_list(
    model: CityModel,
    offers: Offers,
    traveller: Traveller,
    parts: bool,
    intervals: bool,
) -> Scores:
    hotels, rows, recalled = model.hotels, offers.rows, recall(model, offers, traveller.history)
    theirs = model.tastes.of(traveller, recalled.traits if recalled else None)
    weights = theirs.values * model.is_valued
    offers, guess = with_premiums(model, offers, weights, recalled)
    effects = _effects(model, traveller)
    appeal = model.appeal[rows] + sum(_of_rows(hotels.effects[name], rows) for name in effects)
    priced = model.scale.priced(offers.prices)
    utility = appeal + offers.x @ weights[1:] + weights[0] * priced
    if recalled:
        utility += recalled.utility + (guess.gap_utility(priced) if guess else 0)

    rank, advantage = _ranks(model, offers, utility), utility - median_of_others(utility)
    fair_price = _fair_prices(model, priced, advantage, weights[0], guess)
    fair_price = np.where((advantage == 0) & ~np.isnan(fair_price), offers.prices, fair_price)
    found_intervals = None
    if intervals:
        errors = np.hypot(model.errors[:, rows], recalled.errors if recalled else 0)
        for name in effects:
            errors = np.hypot(errors, _of_rows(hotels.effect_errors[name], rows))
        ranks, ends, wider = find_intervals(model, offers, theirs, utility, advantage, errors)
        ranks = np.array([np.minimum(ranks[0], rank), np.maximum(ranks[1], rank)])
        values = _fair_prices(model, priced, wider, weights[0], guess) - offers.prices
        value, values = fair_price - offers.prices, with_doubt_of_form(model, values, wider, theirs)
        values = np.array([np.minimum(values[0], value), np.maximum(values[1], value)])
        found_intervals = Intervals(ranks, ends, values, errors)
    return Scores(
        rank,
        utility,
        advantage,
        fair_price,
        fair_price - offers.prices,
        rows != UNKNOWN,
        weights,
        split(model, offers, weights, advantage, fair_price) if parts else None,
        found_intervals,
    )
