"""Reading what a site says of its offers, for its rules."""

from collections.abc import Hashable, Mapping

import numpy as np

from stayrank.config.ranking import Rules
from stayrank.identity import UNKNOWN, id_key, name_key
from stayrank.model.city import CityModel
from stayrank.model.offers import Offers, Values
from stayrank.model.rules import Placing

TERMS_OF_SALE = ("commission", "pinned_at", "is_sponsored")


def _is_stated(value: object) -> bool:
    return value is not None and value == value  # NaN is not equal to itself


def _groups(model: CityModel, offers: Offers, name: str, sent: Values | None) -> list[Hashable]:
    """Give each offer's chain, area or the like: as sent, or else its hotel's, or else None."""
    stored = [*model.hotels.known(name).tolist(), None]
    groups = [stored[row] for row in offers.rows.tolist()]
    if sent is not None:
        stated = {*filter(_is_stated, {*sent})}
        groups = [own if own in stated else group for own, group in zip(sent, groups, strict=True)]
    keys = {group: name_key(group) for group in {*groups} if _is_stated(group)}
    return [*map(keys.get, groups)]


def read_placing(
    model: CityModel,
    offers: Offers,
    facts: Mapping[str, Values],
    rules: Rules,
) -> Placing:
    """Gather what the rules need to know of each offer.

    Args:
        facts: Characteristics and any `TERMS_OF_SALE`, with None or NaN where an offer has none.
    """
    hotels: list[Hashable] = offers.rows.tolist()
    for offer in np.flatnonzero(offers.rows == UNKNOWN).tolist():
        hotels[offer] = id_key(offers.hotel_ids[offer])
    groups = {
        name: _groups(model, offers, name, facts.get(name))
        for name in rules.max_in_top_ten
        if name != "hotel"
    }
    commission, places, is_sponsored = (np.array(facts.get(n, ()), float) for n in TERMS_OF_SALE)
    return Placing(
        hotels,
        commission if len(commission) else None,
        {offer: int(places[offer]) for offer in np.flatnonzero(~np.isnan(places)).tolist()},
        frozenset(np.flatnonzero(is_sponsored > 0).tolist()),
        {name: own for name, own in groups.items() if own.count(None) < len(own)},
    )
