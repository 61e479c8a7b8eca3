"""Hotels and reviews in schema.org markup: JSON-LD and microdata."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from bs4 import Tag

from stayrank.crawl.fields import ReviewFields, implied_best, number_in
from stayrank.crawl.page import Page
from stayrank.text.markup import strip_markup

Node = dict[str, Any]

_LODGING = re.compile(
    r"Hotel|Motel|Hostel|Resort|BedAndBreakfast|Campground|VacationRental|LodgingBusiness"
)
_REVIEW = re.compile(r"(?:User|Critic)?Review")
_BUSINESS = re.compile(r"LocalBusiness|Restaurant|Apartment|House|Accommodation|Product|Place")


def _json_ld(tree: Tag) -> Iterator[Any]:
    for script in (s.string or "" for s in tree("script", type=re.compile(r"ld\+json"))):
        # Pages wrap it in CDATA or comments, and leave raw line breaks in its strings.
        if start := re.search(r"\{|(?<!CDATA)\[\s*\{", script):
            with suppress(ValueError, RecursionError):
                yield json.JSONDecoder(strict=False).raw_decode(script, start.start())[0]


def _microdata(html: str) -> list[Node]:
    if not re.search(r"(?i)<\w[^<>]*\sitemscope", html):
        return []
    from extruct.w3cmicrodata import MicrodataExtractor  # slow to import

    with suppress(ValueError, RecursionError):  # a broken link, or items that refer to each other
        return MicrodataExtractor().extract(html.encode(errors="replace"))
    return []


def _nodes(items: list[Any]) -> Iterator[Node]:
    """Every object in document order, with microdata reshaped in place to be like JSON-LD."""
    waiting = items[::-1]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict):
            if isinstance(item.get("properties"), dict):
                item.update(item.pop("properties"), **{"@type": item.get("type")})
            yield item
            item = list(item.values())
        if isinstance(item, list):
            waiting += item[::-1]


def _many(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _is(node: Node, kinds: re.Pattern[str]) -> bool:
    return any(kinds.fullmatch(re.split("[/:]", str(t))[-1]) for t in _many(node.get("@type")))


class Markup:
    """One page's schema.org objects."""

    def __init__(self, tree: Tag, html: str) -> None:
        nodes = list(_nodes([*_json_ld(tree), *_microdata(html)]))
        self._by_id = {str(node["@id"]): node for node in nodes if "@id" in node and len(node) > 1}
        places = [node for node in nodes if _is(node, _LODGING)]
        places += [node for node in nodes if _is(node, _BUSINESS)]
        self._hotel = max(places, key=lambda node: len(self._reviews_of(node)), default={})
        # A page may also mark up nearby hotels, with reviews of their own.
        name = self._text(self._hotel, "name")
        others = [node for node in places if self._text(node, "name") not in ("", name)]
        skipped = {id(review) for node in others for review in self._reviews_of(node)}
        marked = [*self._reviews_of(self._hotel), *(n for n in nodes if _is(n, _REVIEW))]
        self._reviews = list({id(n): n for n in marked if id(n) not in skipped}.values())

    def _values(self, node: Any, *path: str) -> list[Any]:
        values = [node]
        for name in path:
            values = [v for one in values if isinstance(one, dict) for v in _many(one.get(name))]
            values = [
                self._by_id.get(str(v.get("@id")), v) if isinstance(v, dict) and len(v) == 1 else v
                for v in values
            ]
        return values

    def _reviews_of(self, node: Node) -> list[Node]:
        listed = self._values(node, "review") + self._values(node, "reviews")
        return [review for review in listed if isinstance(review, dict)]

    def _text(self, node: Any, *paths: str) -> str:
        """The first plain value at any of these dotted paths."""
        for path in paths:
            for value in self._values(node, *path.split(".")):
                value = value.get("@value") if isinstance(value, dict) else value
                if isinstance(value, str | int | float) and str(value).strip():
                    return strip_markup(str(value).encode(errors="replace").decode()).strip()
        return ""

    def reviews(self) -> list[ReviewFields]:
        paths = ("reviewRating.ratingValue", "reviewRating", "ratingValue")
        ratings = [self._text(review, *paths) for review in self._reviews]
        overall = self._text(self._hotel, "aggregateRating.ratingValue")
        best = self._text(self._hotel, "aggregateRating.bestRating")
        best = best or str(implied_best([overall, *ratings]))
        return [
            ReviewFields(
                self._text(review, "reviewBody", "description", "text"),
                rating,
                self._text(review, "reviewRating.bestRating", "bestRating") or best,
                self._text(review, "datePublished", "dateCreated"),
                self._text(review, "author.name", "author"),
                self._text(
                    review,
                    "author.homeLocation.name",
                    "author.homeLocation",
                    "author.address.addressLocality",
                    "author.address.addressCountry",
                    "author.address",
                ),
                self._text(review, "audience.audienceType", "keywords"),
            )
            for review, rating in zip(self._reviews, ratings, strict=True)
        ]

    def hotel(self) -> Page:
        hotel = self._hotel
        features = self._values(hotel, "amenityFeature")
        features += self._values(hotel, "containsPlace", "amenityFeature")
        amenities = [
            self._text({"feature": feature}, "feature.name", "feature")
            for feature in features
            if not self._text(feature, "value").lower().endswith("false")
        ]
        return Page(
            "schema.org",
            description=self._text(hotel, "description") or None,
            stars=number_in(self._text(hotel, "starRating.ratingValue", "starRating"), 1, 7),
            amenities=amenities,
            latitude=number_in(self._text(hotel, "geo.latitude", "latitude"), -90, 90),
            longitude=number_in(self._text(hotel, "geo.longitude", "longitude"), -180, 180),
        )
