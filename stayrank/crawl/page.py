"""What a page says of a hotel, whatever its layout."""

import datetime
from dataclasses import dataclass, field
from typing import Any

from stayrank.hashing import number_for

OPENING_LETTERS = 30
MARKUP_LAYOUT = "schema.org"
FIRST_DAY = datetime.date(1990, 1, 1)  # an earlier date is a placeholder


def letters_of(text: str) -> str:
    """Keep only letters and digits, in lower case."""
    return "".join(filter(str.isalnum, text.casefold()))


def out_of_five(rating: Any, best: float, worst: float | None) -> Any:
    """Rescale a rating, or a series of them, to 1 + 4 (rating − worst) / (best − worst).

    Where the bottom of the scale is not stated, it is 5 rating / best.
    """
    return 5 * rating / best if worst is None else 1 + 4 * (rating - worst) / (best - worst)


@dataclass(frozen=True)
class Review:
    """One review. The reviewer's name is not kept.

    Attributes:
        rating: Out of 5.
        date: The last day on which it can have been written; `earliest` is the first. They differ
            for a month, or for `2 weeks ago`.
        purpose: One of the travel categories.
        disclosed: Whether the reviewer shows a name or a location.
        likeness: A hash of the reviewer, the rating and the opening words. It stays the same
            when the review moves to another page, is cut short, or has its date reworded.
    """

    text: str
    rating: float | None
    date: datetime.date | None
    earliest: datetime.date | None
    purpose: str | None
    disclosed: bool
    likeness: int

    @property
    def key(self) -> int:
        """Tells reviews apart well enough to know where to stop paging."""
        exact_date = self.date if self.date == self.earliest else None
        return number_for(self.likeness, self.text, exact_date)


@dataclass(frozen=True)
class Page:
    """A parsed page. `layout` names the site profile that read it, or is `schema.org`."""

    layout: str
    reviews: list[Review] = field(default_factory=list)
    description: str | None = None
    stars: float | None = None
    amenities: list[str] = field(default_factory=list)
    latitude: float | None = None
    longitude: float | None = None
    next_url: str | None = None
