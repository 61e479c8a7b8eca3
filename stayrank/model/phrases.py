"""The words and codes for an offer's merits. A column has them only by its kind or its label."""

import re
from typing import NamedTuple

from stayrank.model.terms import is_rating, words_of


class Phrase(NamedTuple):
    """A reason's stable code and its English words.

    Attributes:
        direction: 1 if it is earned above an average, −1 below one, and 0 by having the thing.
        is_of_offer: Whether it may change from day to day, so that only a request can bear it out.
    """

    code: str
    words: str
    direction: int = 0
    is_of_offer: bool = False


RATING = Phrase("guest_rating", "Rated above average by guests", 1)
_BY_NAME = {
    "stars": Phrase("stars", "More stars than average", 1),
    "amenities": Phrase("amenities", "More amenities than average", 1),
    "log restaurants and shops": Phrase(
        "restaurants_and_shops", "More restaurants and shops nearby than average", 1
    ),
    "crime rate": Phrase("low_crime", "Less crime nearby than average", -1),
    "beach": Phrase("beach", "Near a beach"),
    "downtown": Phrase("downtown", "In or near downtown"),
    "lake or river": Phrase("lake_or_river", "Near a lake or river"),
    "public transport": Phrase("public_transport", "Near public transport"),
    "highway": Phrase("highway", "Near a highway"),
    "(swimming )?pool": Phrase("pool", "Has a pool"),
    "(free )?wi ?fi": Phrase("wifi", "Has Wi-Fi"),
    "(free )?parking": Phrase("parking", "Has parking"),
    "free cancell?ation": Phrase("free_cancellation", "Free to cancel", is_of_offer=True),
    "(free )?breakfast( included)?": Phrase("breakfast", "Breakfast included", is_of_offer=True),
    "promotion|promoted": Phrase("promotion", "Special offer", is_of_offer=True),
}
PRAISE = {
    "cleanliness": "Guests find it clean",
    "location": "Guests praise the location",
    "service": "Guests praise the service",
    "rooms": "Guests praise the rooms",
    "value": "Guests find it good value",
    "food": "Guests praise the food",
    "noise": "Guests find it quiet",
    "comfort": "Guests find it comfortable",
}


def known_phrase(column: str) -> Phrase | None:
    """Give the phrase of a column whose name shows its kind."""
    name = re.sub("^(is|has) | (bool|flag)$", "", words_of(column))
    for pattern, phrase in _BY_NAME.items():
        if re.fullmatch(pattern, name):
            return phrase
    is_overall = re.fullmatch("((mean|review|guest|user)s? )?(rating|score)", name)
    return RATING if is_overall and is_rating(column) else None


def labelled_phrase(label: str, direction: int) -> Phrase:
    """Give the phrase of a column that the user has named."""
    if direction > 0:
        return Phrase("feature_above_average", f"{label} above average", 1)
    if direction < 0:
        return Phrase("feature_below_average", f"{label} below average", -1)
    return Phrase("feature", label)
