"""Up to three facts in an offer's favour, which the request or enough evidence bears out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from stayrank.model.city import CityModel, purpose_effect
from stayrank.model.money import decimals_of
from stayrank.model.offers import Offers, Values
from stayrank.model.phrases import PRAISE, Phrase, known_phrase, labelled_phrase
from stayrank.model.travellers import purpose_name
from stayrank.schemas.reviews import VERDICTS, verdict

MOST = 3
LEAST_UTILITY = 0.02  # a smaller merit is not worth a traveller's attention
PRAISE_UTILITY = 0.1  # what guests praise is said before a feature that adds less than this
LEAST_PERCENT = 5
LEAST_OFFERS = 3  # for one of them to be typical
LEAST_PRICE_DAYS = 5  # for a price to be usual
LEAST_HOTELS = 5  # for an average
LEAST_CHOSEN = 10
SURE = 2.0  # standard errors
PRESENT = 0.9  # a feature may be a flag or a classifier's probability
_MARGIN = 1.01  # so that no rounding of an average makes "above" untrue
_ROUNDING = 1e-9  # or 80 would be 19% below 100
Detail = dict[str, Any]


@dataclass(frozen=True)
class Reasons:
    """For each offer, its reasons in English and each one's code and figures.

    Offers share the details that are equal, so copy one before you change it.
    """

    words: list[list[str]]
    details: list[list[Detail]]


class _Feature(NamedTuple):
    """A column, or one of its levels, that has a phrase. `terms` are its places in the model."""

    column: str
    terms: list[int]
    phrase: Phrase
    detail: Detail
    is_level: bool = False


def _is_flag(model: CityModel, column: str, places: list[int], *, may_be_chance: bool) -> bool:
    """Tell whether a numeric column says yes or no, and is not a distance or a fee."""
    term, stored = model.tastes.terms[places[0]], model.hotels.known(column)
    stored = stored[~np.isnan(stored)]
    lowest, highest = term.low, term.high
    if np.isinf(highest) and len(stored):  # a fit to bookings records no range
        lowest, highest = stored.min(), stored.max()
    if lowest < 0 or highest > 1:
        return False
    if may_be_chance:
        return True
    is_whole = term.kind != "hotel" or np.isin(stored, (0, 1)).all()
    return bool(is_whole and highest == 1 and len(places) == 1)


def _labelled(model: CityModel, column: str, label: str) -> Iterator[_Feature]:
    """Make the features of a column that the user has named."""
    terms, places = model.tastes.terms, model.terms_by_column[column]
    for place in places:
        if terms[place].form == "level":
            level = terms[place].level
            detail = {"code": "feature_level", "label": label, "level": level}
            phrase = Phrase("feature_level", f"{label}: {level}")
            yield _Feature(column, [place], phrase, detail, is_level=True)
    if not (places := [place for place in places if terms[place].is_numeric]):
        return
    weights = np.add(places, 1)  # price comes first
    error = np.sqrt(np.array(model.tastes.covariance)[np.ix_(weights, weights)].sum())
    is_minded = np.take(model.tastes.weights, places).sum() < -SURE * error
    direction = -1 if is_minded else 1
    is_flag = _is_flag(model, column, places, may_be_chance=False)
    phrase = labelled_phrase(label, 0 if is_flag else direction)
    yield _Feature(column, places, phrase, {"code": phrase.code, "label": label})


def _features(model: CityModel, labels: Mapping[str, str]) -> list[_Feature]:
    """List what the model values and has words for. Of two with the same words, the first stays."""
    found: list[_Feature] = []
    for column, places in model.terms_by_column.items():
        numeric = [place for place in places if model.tastes.terms[place].is_numeric]
        known = known_phrase(column)
        if labels.get(column):
            is_of_offer = bool(known and known.is_of_offer)
            for feature in _labelled(model, column, labels[column]):
                found.append(
                    feature._replace(phrase=feature.phrase._replace(is_of_offer=is_of_offer))
                )
        elif (
            known
            and numeric
            and (known.direction or _is_flag(model, column, numeric, may_be_chance=True))
        ):
            found.append(_Feature(column, numeric, known, {"code": known.code}))
    return [*{feature.phrase.words: feature for feature in reversed(found)}.values()]


def _often_chosen(model: CityModel) -> np.ndarray:
    """Give each hotel's appeal where both the model and a plain count put it above the others."""
    hotels, appeal = model.hotels, model.appeal[:-1] - model.appeal[-1]
    if model.tastes.is_of_searches:
        chosen = hotels.clicks
        expected = hotels.shown * np.nansum(chosen) / max(np.nansum(hotels.shown), 1)
    else:
        chosen = hotels.bookings
        expected = np.nansum(chosen) / max(len(hotels), 1)
    is_sure = (chosen >= LEAST_CHOSEN) & (chosen > expected) & (appeal > SURE * hotels.error_below)
    return np.where(is_sure, appeal, 0.0)


class _Phrasebook:
    """All that can be said of one city's offers. Arrays by hotel end with the unknown hotel."""

    def __init__(self, model: CityModel, labels: Mapping[str, str]) -> None:
        hotels, terms = model.hotels, model.tastes.terms
        self.labels, self.features = labels, _features(model, labels)
        self.directions = np.array([feature.phrase.direction for feature in self.features], float)
        self.mean_terms = model.described[0].mean(axis=0)
        self.membership = np.zeros((len(terms), len(self.features)))
        self.stored = np.full((len(hotels) + 1, len(self.features)), np.nan)
        for k, feature in enumerate(self.features):
            self.membership[feature.terms, k] = 1
            term = terms[feature.terms[0]]
            if term.kind == "hotel" and not feature.phrase.is_of_offer:
                given = hotels.known(feature.column)
                self.stored[:-1, k] = given == term.level if feature.is_level else given
        self.averages, self.counts = _averages(self.stored[model.current])

        is_usual = hotels.price_days >= LEAST_PRICE_DAYS
        self.usual_prices = np.append(np.where(is_usual, hotels.median_price, np.nan), np.nan)
        self.often_chosen = np.append(_often_chosen(model), 0.0)
        judged = zip(*(hotels.known(name) for name in VERDICTS), strict=True)
        verdicts = [dict(zip(VERDICTS, hotel, strict=True)) for hotel in judged]
        praised = {
            aspect: np.array([*(verdict(hotel, aspect) > 0 for hotel in verdicts), False])
            for aspect in PRAISE
        }
        self.praised = {aspect: flags for aspect, flags in praised.items() if flags.any()}


_phrasebooks: WeakKeyDictionary[CityModel, _Phrasebook] = WeakKeyDictionary()


def _averages(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each column's mean, or NaN, and how many of its values are known."""
    is_known = ~np.isnan(values)
    counts = is_known.sum(axis=0)
    return values.sum(axis=0, where=is_known) / np.where(counts, counts, np.nan), counts


def _feature_values(book: _Phrasebook, offers: Offers, facts: Mapping[str, Values]) -> np.ndarray:
    """Give each offer's value of each feature: as sent, or else the hotel's own, or else NaN."""
    values = book.stored[offers.rows]
    for k, feature in enumerate(book.features):
        if feature.column in facts:
            term = feature.terms[0]
            sent = offers.x[:, term] if feature.is_level else np.array(facts[feature.column], float)
            np.copyto(values[:, k], sent, where=offers.sent[:, term])
    return values


def _true_features(book: _Phrasebook, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tell where each phrase holds, and give the average that a value had to pass.

    A value must pass both the average of this list and that of the city's hotels.
    """
    of_list, counts = _averages(values)
    signs = book.directions
    averages = np.fmax(of_list * signs, book.averages * signs) * signs
    averages[np.maximum(counts, book.counts) < LEAST_HOTELS] = np.nan
    passes = (values - averages) * signs > np.abs(averages) * (_MARGIN - 1)
    return np.where(signs == 0, values >= PRESENT, passes), averages


def _of_hotels(
    model: CityModel, book: _Phrasebook, purpose: str | None
) -> Iterator[tuple[str, Detail, np.ndarray]]:
    """Give the reasons that rest on a hotel's record, with the merit of each for each hotel."""
    yield "Chosen more often than similar hotels", {"code": "often_chosen"}, book.often_chosen
    name = purpose_name(purpose or "")
    if (affinity := model.hotels.effects.get(purpose_effect(name))) is not None:
        is_sure = affinity > SURE * model.hotels.effect_errors[purpose_effect(name)]
        detail = {"code": "popular_for_purpose", "purpose": name}
        yield f"Popular for {name} trips", detail, np.append(affinity * is_sure, 0.0)
    for aspect, is_praised in book.praised.items():
        detail = {"code": "guests_praise", "aspect": aspect}
        yield PRAISE[aspect], detail, is_praised * PRAISE_UTILITY


def _percent_below(prices: np.ndarray, marks: np.ndarray | float) -> list[int]:
    """Give whole percents, rounded down, and 0 where there is no mark."""
    return np.fmax(100 + _ROUNDING - 100 * prices / marks, 0).astype(int).tolist()


def _price_reasons(model: CityModel, book: _Phrasebook, offers: Offers) -> Reasons:
    """Say how far each price lies below the hotel's usual one or the list's, whichever is more.

    A stated usual price counts only up to the median of the prices that the hotel was seen at.
    """
    decimals, seen = decimals_of(model.currency), book.usual_prices[offers.rows]
    usual = np.where(offers.stated_usual < seen, offers.stated_usual, seen)
    typical = median(offers.prices.tolist()) if len(offers) >= LEAST_OFFERS else np.nan
    usual_prices, typical_price = usual.round(decimals).tolist(), round(typical, decimals)
    percents = _percent_below(offers.prices, usual), _percent_below(offers.prices, typical)
    reasons = Reasons([[] for _ in usual_prices], [[] for _ in usual_prices])
    for offer, (below, cheaper) in enumerate(zip(*percents, strict=True)):
        if below >= LEAST_PERCENT and below >= cheaper:
            words = f"{below}% below its usual price"
            detail = {
                "code": "below_usual_price",
                "percent": below,
                "usual_price": usual_prices[offer],
            }
        elif cheaper >= LEAST_PERCENT:
            words = f"{cheaper}% cheaper than the typical offer"
            detail = {
                "code": "cheaper_than_typical",
                "percent": cheaper,
                "typical_price": typical_price,
            }
        else:
            continue
        reasons.words[offer].append(words)
        reasons.details[offer].append(detail)
    return reasons


def give_reasons(
    model: CityModel,
    offers: Offers,
    weights: np.ndarray,
    facts: Mapping[str, Values],
    purpose: str | None,
    labels: Mapping[str, str],
) -> Reasons:
    """Give each offer a good price first, and then the facts that add most to its utility.

    Args:
        weights: The traveller's, from their `Scores`.
        facts: Those that `match_offers` was given.
        labels: The user's words for columns.
    """
    book = _phrasebooks.get(model)
    if book is None or book.labels != labels:
        book = _phrasebooks[model] = _Phrasebook(model, labels)
    values = _feature_values(book, offers, facts)
    is_true, averages = _true_features(book, values)
    of_features = (offers.x - book.mean_terms) @ (book.membership * weights[1:, None]) * is_true
    records = [*_of_hotels(model, book, purpose)]
    merits = np.column_stack([of_features, *(merit[offers.rows] for *_, merit in records)])
    said = [(feature.phrase.words, feature.detail) for feature in book.features]
    said += [(words, detail) for words, detail, _ in records]
    marks = averages.round(3).tolist()
    is_compared = [*map(bool, book.directions.tolist()), *[False] * len(records)]

    reasons = _price_reasons(model, book, offers)
    best = np.argsort(-merits, axis=1, kind="stable")[:, :MOST]
    best = np.where(merits[np.arange(len(offers))[:, None], best] > LEAST_UTILITY, best, -1)
    each = reasons.words, reasons.details, best.tolist(), values.round(3).tolist()
    for words, details, chosen, own in zip(*each, strict=True):
        for k in chosen:
            if k < 0 or len(words) == MOST:
                break
            phrase, detail = said[k]
            words.append(phrase)
            details.append(
                {**detail, "value": own[k], "average": marks[k]} if is_compared[k] else detail
            )
    return reasons
