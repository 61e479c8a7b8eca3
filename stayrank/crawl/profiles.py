"""Site profiles: TOML files of CSS selectors that say where a layout keeps things."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from cssselect import HTMLTranslator, SelectorError
from lxml import etree
from lxml.html import HtmlElement
from pydantic import AfterValidator, BeforeValidator, ValidationError, model_validator

from stayrank.config import describe
from stayrank.config.section import Section
from stayrank.crawl.fields import MAX_REVIEWS_A_PAGE, Written, number_in
from stayrank.crawl.page import Page
from stayrank.errors import SettingsError

_BLOCKS = frozenset(["br", "p", "div", "li", "dt", "dd", "tr", "blockquote", "h2", "h3", "h4"])


@cache
def _compiled(selector: str) -> etree.XPath:
    try:
        return etree.XPath(HTMLTranslator().css_to_xpath(selector) if selector else ".")
    except (SelectorError, etree.XPathError) as error:
        raise ValueError(f"{selector!r} is no CSS selector: {error}") from None


def _checked(selector: str) -> str:
    _compiled(selector := " ".join(selector.split()))
    return selector


Selector = Annotated[str, AfterValidator(_checked)]


def _text_of(element: HtmlElement) -> str:
    """As a browser shows it: blocks and breaks start lines, and other white space collapses."""
    parts = []
    for event, part in etree.iterwalk(element, events=("start", "end")):
        parts.append("\0" if part.tag in _BLOCKS else "")
        parts.append((part.text if event == "start" else part is not element and part.tail) or "")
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

    def values(self, scope: HtmlElement) -> list[str]:
        found = _compiled(self.select)(scope)
        texts = [e.get(self.attribute, "") if self.attribute else _text_of(e) for e in found]
        if pattern := self.pattern:
            group = min(pattern.groups, 1)
            texts = [m[group] or "" for text in texts for m in pattern.finditer(text)]
        return list(dict.fromkeys(filter(None, map(str.strip, texts))))


Picks = Annotated[tuple[Pick, ...], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]


def _all(picks: Picks, scope: HtmlElement) -> list[str]:
    """The values of the first pick that has any."""
    return next(filter(None, (pick.values(scope) for pick in picks)), [])


def _first(picks: Picks, scope: HtmlElement) -> str:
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

    def matches(self, tree: HtmlElement) -> bool:
        return bool(_compiled(self.match)(tree))

    def read(self, tree: HtmlElement) -> tuple[Page, list[Written]]:
        """The hotel's facts and its reviews. The ignored elements are taken out of the tree."""
        for element in _compiled(self.ignore)(tree) if self.ignore else ():
            element.clear(keep_tail=True)
        hotel, review = self.hotel, self.review
        page = Page(
            self.name,
            description="\n".join(_all(hotel.description, tree)) or None,
            stars=number_in(_first(hotel.stars, tree), 1, 7),
            amenities=_all(hotel.amenities, tree),
            latitude=number_in(_first(hotel.latitude, tree), -90, 90),
            longitude=number_in(_first(hotel.longitude, tree), -180, 180),
            next_url=_first(self.next_page, tree) or None,
        )
        return page, [
            Written(
                "\n".join(_all(review.text, one)),
                _first(review.rating, one),
                str(review.best_rating),
                _first(review.date, one),
                _first(review.author, one),
                _first(review.location, one),
                "\n".join(_all(review.purpose, one)),
            )
            for one in _compiled(review.each)(tree)[:MAX_REVIEWS_A_PAGE]
        ]


def load_profiles(files: Iterable[Path]) -> list[Profile]:
    profiles = []
    for file in files:
        try:
            given = tomllib.loads(file.read_text("utf-8-sig"))
            profiles.append(Profile.model_validate({"name": file.stem} | given))
        except ValidationError as error:
            raise SettingsError(f"Fix the site profile {file}: {describe(error)}") from None
        except (OSError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise SettingsError(f"Save the site profile {file} as TOML in UTF-8: {error}") from None
    return profiles


@cache
def shipped_profiles() -> list[Profile]:
    return load_profiles(sorted(Path(__file__).with_name("assets").glob("*.toml")))
