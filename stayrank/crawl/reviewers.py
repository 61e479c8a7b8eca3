"""What is kept of a reviewer: the purpose of the trip, and whether they say who they are."""

import re

# The paper's eight travel categories. Of several that a label names, the first is taken.
_PURPOSES = {
    "disability": r"disab\w*|wheelchair|accessib\w*",
    "pets": r"pets?|dogs?",
    "seniors": r"seniors?|elderly|retire\w*",
    "kids": r"kids?|child\w*|bab(?:y|ies)|toddlers?",
    "business": r"business|work|colleagues?|conference",
    "family": r"famil(?:y|ies)",
    "romance": r"roman\w+|couples?|honeymoon|partner|spouse",
    "tourist": r"touris\w+|leisure|solo|alone|friends?|group|holiday|vacation|sightseeing",
}
_BETWEEN_TAGS = re.compile(r"[\n;|•·]|[,/](?![^()]*\))| [-–] (?=\w+ (?:trip|travel))")
_ROOM_TYPE = re.compile(
    r"\b(?:(?:bed)?room|suite|apartment|studio|bungalow|villa|dormitory|bed|double|twin|triple"
    r"|quadruple|king|queen)s?\b"
)
_TRIP = re.compile(r"\w+ (?:trip|travell?er)\b")
NOBODY = (  # a pattern that both Python and Arrow read, for lower-case text
    r"[\s.,(?*_—–-]*(?:(?:an? )?"
    r"(?:(?:anonymous|verified|tripadvisor|hotels\.com|booking\.com|google|yelp) ?)*"
    r"(?:guest|member|traveller|traveler|user|customer|reviewer)?|anonym[eo]?|anónimo|anon"
    r"|unknown|n/?a|none|null)[\s.,)]*"
)


def travel_category(label: str) -> str | None:
    """Give the category of a label such as `Traveled as a couple`, or of a list of tags.

    A tag that names a room, such as `Family Suite`, says nothing of the trip.
    """
    tags = _BETWEEN_TAGS.split(label[:1_000].lower().replace("_", " "))
    label = ", ".join(" ".join(_TRIP.findall(t)) if _ROOM_TYPE.search(t) else t for t in tags)
    named = (name for name, words in _PURPOSES.items() if re.search(rf"\b(?:{words})\b", label))
    return next(named, None)


def discloses(name_or_place: str) -> bool:
    """False for what sites show in place of a name, such as `A TripAdvisor Member`."""
    return not re.fullmatch(NOBODY, name_or_place[:100].lower())
