"""Site profiles: TOML files of CSS selectors that say where a layout keeps things."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import soupsieve
from bs4 import NavigableString, Tag
from pydantic import AfterValidator, BeforeValidator, ValidationError, model_validator

from stayrank.config import describe
from stayrank.config.section import Section
from stayrank.crawl.fields import MAX_REVIEWS_A_PAGE, ReviewFields, number_in
from stayrank.crawl.page import Page
from stayrank.errors import SettingsError

_BLOCKS = frozenset(["br", "p", "div", "li", "dt", "dd", "tr", "blockquote", "h2", "h3", "h4"])


def _checked(selector: str) -> str:
    try:
        soupsieve.compile(selector or "*")
    except (soupsieve.SelectorSyntaxError, NotImplementedError):
        raise ValueError(f"{selector!r} is no CSS selector") from None
    return selector.strip()


def _select(selector: str, scope: Tag) -> list[Tag]:
    """The scope itself may match, and an empty selector matches only that."""
    own = [scope] if not selector or soupsieve.match(selector, scope) else []
    return own + (soupsieve.select(selector, scope) if selector else [])


Selector = Annotated[str, AfterValidator(_checked)]


def _text_of(element: Tag) -> str:
    """As a browser shows it: blocks and breaks start lines, and other white space collapses."""
    parts = []
    for part in element.descendants:
        if {getattr(one, "name", "") for one in (part, part.previous_sibling)} & _BLOCKS:
            parts.append("\0")
        if type(part) is NavigableString:  # not a comment, a script or a style
            parts.append(str(part))
    lines = (" ".join(line.split()) for line in "".join(parts).split("\0"))
    return "\n".join(filter(None, lines))


class Pick(Section):
    """One place to look. As text, it is a selector, with ` @name` after it for an attribute.

    Attributes:
        pattern: Each of its matches is a value; with a group, the group is.
    """

    select: Selector = ""
    attribute: str = ""
    pattern: re.Pattern[str] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        match = re.fullmatch(r"(.*?)(?:^|\s)@([\w:-]+)", given.strip())
        return {"select": match[1], "attribute": match[2]} if match else {"select": given}

    def values(self, scope: Tag) -> list[str]:
        found = _select(self.select, scope)
        texts = [str(e.get(self.attribute, "")) if self.attribute else _text_of(e) for e in found]
        if pattern := self.pattern:
            group = min(pattern.groups, 1)
            texts = [m[group] or "" for text in texts for m in pattern.finditer(text)]
        return list(dict.fromkeys(filter(None, map(str.strip, texts))))


Picks = Annotated[tuple[Pick, ...], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]


def _all(picks: Iterable[Pick], scope: Tag) -> list[str]:
    """The values of the first pick that has any."""
    return next(filter(None, (pick.values(scope) for pick in picks)), [])


def first_value(picks: Iterable[Pick], scope: Tag) -> str:
    """Give the first value that any of the picks finds, or nothing."""
    return next(iter(_all(picks, scope)), "")


class HotelPicks(Section):
    description: Picks = ()
    stars: Picks = ()
    amenities: Picks = ()
    latitude: Picks = ()
    longitude: Picks = ()


class ReviewPicks(Section):
    each: Selector
    text: Picks
    rating: Picks = ()
    best_rating: float = 5
    worst_rating: float | None = None
    date: Picks = ()
    date_order: Literal["day-first", "month-first"] | None = None
    author: Picks = ()
    location: Picks = ()
    purpose: Picks = ()


class Profile(Section):
    """A layout. It reads pages that have an element like `match`, less those like `ignore`."""

    name: str
    match: Selector
    ignore: Selector = ""
    next_page: Picks = ()
    hotel: HotelPicks = HotelPicks()
    review: ReviewPicks

    def matches(self, tree: Tag) -> bool:
        return bool(_select(self.match, tree))

    def read(self, tree: Tag) -> tuple[Page, list[ReviewFields]]:
        """Read the hotel's facts and its reviews, which are taken out of the tree."""
        for element in tree.select(self.ignore) if self.ignore else ():
            element.replace_with(Tag(name=element.name))
        hotel, review = self.hotel, self.review
        page = Page(
            self.name,
            description="\n".join(_all(hotel.description, tree)) or None,
            stars=number_in(first_value(hotel.stars, tree), 1, 7),
            amenities=_all(hotel.amenities, tree),
            latitude=number_in(first_value(hotel.latitude, tree), -90, 90),
            longitude=number_in(first_value(hotel.longitude, tree), -180, 180),
            next_url=first_value(self.next_page, tree) or None,
        )
        return page, [
            ReviewFields(
                "\n".join(_all(review.text, one)),
                first_value(review.rating, one),
                str(review.best_rating),
                str(review.worst_rating),
                first_value(review.date, one),
                first_value(review.author, one),
                first_value(review.location, one),
                "\n".join(_all(review.purpose, one)),
            )
            for one in map(Tag.extract, _select(review.each, tree)[:MAX_REVIEWS_A_PAGE])
        ]


def load_profiles(files: Iterable[Path]) -> list[Profile]:
    """Read site profiles. One without a `name` is named after its file."""
    profiles = []
    for file in files:
        try:
            given = tomllib.loads(file.read_text("utf-8-sig"))
            profiles.append(Profile.model_validate({"name": file.stem} | given))
        except ValidationError as error:
            raise SettingsError(
                "A site profile is wrong.", "Fix it.", file, describe(error)
            ) from None
        except (OSError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise SettingsError(
                "A site profile cannot be read.", "Save it as TOML in UTF-8.", file, str(error)
            ) from None
    return profiles


@cache
def shipped_profiles() -> list[Profile]:
    return load_profiles(sorted(Path(__file__).with_name("assets").glob("*.toml")))
