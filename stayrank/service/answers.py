"""From a checked request to its answer."""

import hashlib
import uuid
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np

from stayrank.demand.model import DemandModel
from stayrank.errors import InputError
from stayrank.model.travellers import Trip, purpose_name
from stayrank.ranking.stays import MAX_DAYS_AHEAD, nearest_week
from stayrank.service.contract import Offer, Search, Traveller
from stayrank.service.encoding import Answer
from stayrank.service.publication import Publication

GRACE_DAYS = 31  # so that neither a new ranking nor a late one turns good dates into bad ones
# A night's refit may lose a purpose, and that must not turn a site's good requests into bad ones.
COMMON_PURPOSES = (
    *("business", "leisure", "family", "romance"),
    *("tourist", "kids", "seniors", "pets", "disability"),
)
_NONE: dict[str, Any] = {}


def choose_week(weeks: dict[str, Publication], check_in: date, today: date) -> Publication:
    """Take the published week nearest to a stay, if it can speak for that date."""
    found = weeks[nearest_week(weeks, check_in)]
    now = min(max(today, found.as_of), found.as_of + timedelta(GRACE_DAYS))
    first, last = found.as_of - timedelta(GRACE_DAYS), now + timedelta(MAX_DAYS_AHEAD)
    if not first <= check_in <= last:
        problem = f"This city is ranked as of {found.as_of}."
        raise InputError(problem, f"Give a date from {first} to {last}.", where="check_in")
    return found


def _usable(traveller: Traveller, model: DemandModel) -> tuple[str | None, float | None, list[str]]:
    """The purpose and income that the model can rank for, and notes on those that it cannot."""
    purpose, income, notes = traveller.purpose, traveller.income, []
    if purpose is not None and purpose_name(purpose) not in model.purposes:
        if purpose_name(purpose) not in COMMON_PURPOSES:
            choices = ", ".join(dict.fromkeys([*model.purposes, *COMMON_PURPOSES]))
            raise InputError("", f"Give one of: {choices}.", where="traveller.purpose")
        purpose = None
        notes.append("traveller.purpose was not used: the model cannot tell it from the others.")
    if income is not None and model.income is None:
        income = None
        notes.append("traveller.income was not used: the model has no incomes.")
    return purpose, income, notes


def _as_text(given: list[str | int]) -> Sequence[Any]:
    """The offers' ids, each of which may come only once."""
    ids = [*map(str, given)] if int in map(type, given) else given
    if len(set(ids)) < len(ids):
        first = {id: place for place, id in reversed([*enumerate(ids)])}
        place = next(place for place, id in enumerate(ids) if first[id] < place)
        remedy = "Offer each hotel once, at the price that the traveller will see."
        raise InputError("", remedy, where=f"offers[{place}].hotel_id")
    return ids


def _characteristics(
    offers: Sequence[Offer], found: Publication
) -> tuple[dict[str, list[Any]], list[str]]:
    """Those that were sent, by name, and a note on any that the model does not use."""
    if max(map(len, offers)) == 2:  # an id and a price
        return {}, []
    given = [offer.get("characteristics", _NONE) for offer in offers]
    names = set[str]().union(*given)
    used = names & found.characteristics
    unused = ", ".join(name[:40] for name in sorted(names - used)[:10])
    notes = [f"The model does not use these characteristics: {unused}."] if names - used else []
    return {name: [*map(dict.get, given, repeat(name))] for name in sorted(used)}, notes


def _draw(*texts: str) -> float:
    """A number from 0 to 1 that these texts always give, on any machine."""
    digest = hashlib.blake2b("\0".join(texts).encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


def answer(search: Search, found: Publication, today: date, exploration: float) -> Answer:
    """Rank a search's offers.

    Args:
        exploration: The share of request ids that get a random order.

    Raises:
        InputError: Its `where` names the request's field.
    """
    model, traveller = found.model, search.traveller or Traveller()
    purpose, income, notes = _usable(traveller, model)
    sent, unused = _characteristics(search.offers, found)
    if (lead_days := search.lead_days) is None:
        searched_on = today if found.as_of <= today <= search.check_in else found.as_of
        lead_days = max((search.check_in - searched_on).days, 0)
    party = traveller.adults, traveller.children, traveller.rooms
    trip = Trip(search.check_in, search.nights or 1, lead_days, *party)
    given = [*map(itemgetter("hotel_id"), search.offers)]
    ids, prices = _as_text(given), np.fromiter(map(itemgetter("price"), search.offers), float)
    scores = found.scorer.score(given, prices, sent, purpose, income, trip)

    request_id = None if search.request_id is None else str(search.request_id)
    is_random, keys = False, scores.rank
    if exploration:
        request_id = request_id or uuid.uuid4().hex
        if is_random := _draw(request_id) < exploration:
            keys = np.array([_draw(request_id, id) for id in ids])
    fields = {
        "model_id": model.model_id,
        "as_of": found.as_of,
        "week": found.week,
        "evidence": found.claims.evidence,
        "price_basis": found.claims.price_basis,
        "claim": f"{found.claims.order}. {found.claims.price}",
        "currency": found.currency,
        "request_id": request_id,
        "random_order": is_random,
        "notes": notes + unused,
    }
    return Answer(fields, ids, scores, keys.argsort())
