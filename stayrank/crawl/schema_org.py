"""The hotel that a page is about, and its reviews, among the businesses that the page marks up."""

import re
from collections.abc import Collection
from dataclasses import replace

from stayrank.crawl.fields import ReviewFields, number_in, states_scale
from stayrank.crawl.markup import Markup, Node, is_a
from stayrank.crawl.page import MARKUP_LAYOUT, Page

_LODGING = re.compile(
    r"Hotel|Motel|Hostel|(?:Ski)?Resort|BedAndBreakfast|Campground|VacationRental|LodgingBusiness"
)
_ROOM = re.compile(r"(?:Hotel)?Room|Suite|Apartment|House|Accommodation")
_GENERIC = re.compile(r"LocalBusiness|Product|Place")  # types that sites also give a hotel
_VAGUE = re.compile(r"Thing|Organization|Service")
_RESTAURANT = re.compile(r"Restaurant|BarOrPub")  # an inn may call itself one
_PAGE = re.compile(r"\w*Page|WebSite|ItemList|ListItem")
_REVIEW = re.compile(r"(?:User|Critic)?Review")
_LISTING = ("item", "itemListElement", "isSimilarTo", "isRelatedTo")
_DETAILS = ("description", "amenityFeature", "starRating", "geo", "address")
_ABSENT = re.compile(r"(?i)(?:.*[/:])?false|0(?:\.0*)?|n|no|none|(?:not |un)available")


def _words(name: str) -> str:
    words = re.findall(r"\w+", name.casefold())
    return " ".join(word for word in words if word not in ("the", "hotel"))


def _address(url: str) -> str:
    return re.sub(r"^\w+://(?:www\.)?|/?(?:#.*)?$", "", url[:2_000])


class MarkedHotel:
    """What a page's markup says of its own hotel.

    Args:
        title: The page's title and main heading.
        urls: The page's own addresses, as far as they are known.
    """

    def __init__(self, markup: Markup, title: str, urls: Collection[str]) -> None:
        self._markup, self._text = markup, markup.text
        self._title, self._urls = f" {_words(title[:1_000])} ", {*map(_address, urls)} - {""}
        kinds = (_LODGING, _GENERIC, _ROOM, _RESTAURANT)
        places = [node for node in markup.nodes if any(is_a(node, kind) for kind in kinds)]
        self._others = {id(node) for node in places if self._is_mentioned_only(node)}
        eligible = [n for n in places if id(n) not in self._others or any(self._is_pages_own(n))]
        self._hotel = max(eligible, key=self._prominence, default={})
        self._hotels_name, self._hotels_links = self._name(self._hotel), self._links(self._hotel)
        self._parts = [self._hotel, *(n for n in places if n is not self._hotel and self._is_it(n))]

    def _name(self, node: Node) -> str:
        """Without what follows it, as in `Alder Hotel, Paris`."""
        return _words(re.split(r"[,|(]", self._text(node, "name"))[0])

    def _links(self, node: Node) -> set[str]:
        return {self._text(node, path) for path in ("@id", "url")} - {""}

    def _is_mentioned_only(self, node: Node) -> bool:
        """Whether it is a restaurant, or appears only in a list or as a detail of some hotel."""
        holders = [pair for pair in self._markup.holders(node) if pair[1] != "itemReviewed"]
        is_aside = [name in _LISTING or is_a(holder, _LODGING) for holder, name in holders]
        is_restaurant = is_a(node, _RESTAURANT) and not is_a(node, _LODGING)
        return is_restaurant or (bool(is_aside) and all(is_aside))

    def _is_pages_own(self, node: Node) -> tuple[bool, bool]:
        """Whether it has the page's address, and whether the title names it."""
        paths = ("@id", "url", "mainEntityOfPage", "mainEntityOfPage.@id")
        addresses, name = {_address(self._text(node, path)) for path in paths}, self._name(node)
        return bool(addresses & self._urls), bool(name) and f" {name} " in self._title

    def _prominence(self, node: Node) -> tuple[int, ...]:
        """Of equals, the first on the page is taken."""
        has_address, is_in_title = self._is_pages_own(node)
        held_as = [name for _, name in self._markup.holders(node)]
        is_main = "mainEntityOfPage" in node or "mainEntity" in held_as or "about" in held_as
        reviews = len(self._markup.values(node, "review")) + held_as.count("itemReviewed")
        return (
            id(node) not in self._others,
            is_a(node, _LODGING),
            has_address,
            is_in_title and len(self._name(node)),
            is_main,
            sum(name in node for name in _DETAILS) + (reviews > 1),
        )

    def _is_it(self, node: Node) -> bool:
        """Whether a node is the hotel, perhaps marked up a second time."""
        if node is self._hotel:
            return True
        may_be = not node.get("@type") or any(is_a(node, k) for k in (_LODGING, _GENERIC, _VAGUE))
        if not may_be or id(node) in self._others:
            return False
        if (name := self._name(node)) and self._hotels_name:
            return name == self._hotels_name
        links = self._links(node)
        is_here = links & self._hotels_links or self._is_pages_own(node)[0]
        return bool(is_here or not links or not self._hotels_links)

    def _is_its_room(self, node: Node) -> bool:
        owners = [holder for holder, name in self._markup.holders(node) if name == "containsPlace"]
        owners += [n for n in self._markup.values(node, "containedInPlace") if isinstance(n, dict)]
        return is_a(node, _ROOM) and any(map(self._is_it, owners))

    def _is_its_review(self, node: Node) -> bool:
        """`itemReviewed` decides; else what holds the review; else it is the page's."""
        holders = self._markup.holders(node)
        owners = [holder for holder, name in holders if name in ("review", "reviews")]
        if not owners and not is_a(node, _REVIEW):
            return False
        named = [
            one if isinstance(one, dict) else {"url" if re.search("^#|://", one) else "name": one}
            for one in self._markup.values(node, "itemReviewed")
            if one and isinstance(one, dict | str)
        ]
        subjects = named or owners or [holder for holder, _ in holders]
        return any(self._is_it(n) or self._is_its_room(n) or is_a(n, _PAGE) for n in subjects)

    def reviews(self) -> list[ReviewFields]:
        """Give the hotel's reviews. A scale that is not stated ends at 5, if the ratings fit it."""
        text = self._text
        found = [
            ReviewFields(
                text=text(review, "reviewBody", "description", "text"),
                rating=text(review, "reviewRating.ratingValue", "reviewRating", "ratingValue"),
                best_rating=text(review, "reviewRating.bestRating", "bestRating"),
                worst_rating=text(review, "reviewRating.worstRating", "worstRating"),
                date=text(review, "datePublished", "dateCreated"),
                author=text(review, "author.name", "author"),
                location=text(
                    review,
                    "author.homeLocation.name",
                    "author.homeLocation",
                    "author.address.addressLocality",
                    "author.address.addressCountry",
                    "author.address",
                ),
                purpose="\n".join(
                    text({"tag": tag}, "tag")
                    for path in ("audience.audienceType", "keywords")
                    for tag in self._markup.values(review, path)
                ),
            )
            for review in filter(self._is_its_review, self._markup.nodes)
        ]
        unscaled = [
            one.rating for one in found if not (one.best_rating or states_scale(one.rating))
        ]
        highest = max((number_in(rating) or 0 for rating in unscaled), default=0)
        best = "5" if highest <= 5 else "10" if highest <= 10 else "100"
        return [replace(one, best_rating=one.best_rating or best) for one in found]

    def facts(self) -> Page:
        """Give the hotel's description, class, amenities and position."""

        def fact(*paths: str) -> str:
            return next(filter(None, (self._text(part, *paths) for part in self._parts)), "")

        places = [*self._parts, *filter(self._is_its_room, self._markup.nodes)]
        amenities = [
            self._text({"feature": feature}, "feature.name", "feature")
            for place in places
            for feature in self._markup.values(place, "amenityFeature")
            if not _ABSENT.fullmatch(self._text(feature, "value"))
        ]
        return Page(
            MARKUP_LAYOUT,
            description=fact("description") or None,
            stars=number_in(fact("starRating.ratingValue", "starRating"), 1, 7),
            amenities=amenities,
            latitude=number_in(fact("geo.latitude", "latitude"), -90, 90),
            longitude=number_in(fact("geo.longitude", "longitude"), -180, 180),
        )
