"""Whose reviews and facts a page's markup gives."""

import json
from pathlib import Path

import pytest

from stayrank.crawl import parse_page

CASES = Path(__file__).with_name("cases")


def case(name):
    return parse_page((CASES / f"{name}.html").read_bytes())


def parse(*nodes, head="", **given):
    script = f'<script type="application/ld+json">{json.dumps(nodes)}</script>'
    return parse_page((head + script).encode(), **given)


def texts(page):
    return [review.text for review in page.reviews]


def review(text, **more):
    return {"@type": "Review", "reviewBody": text, **more}


def place(name, kind="Hotel", **more):
    return {"@type": kind, "name": name, **more}


def listed(*items):
    return {"@type": "ItemList", "itemListElement": [{"item": item} for item in items]}


BIRCH = place("Birch", starRating=2, review=[review("No."), review("Never.")])


def test_a_nearby_hotel_lends_nothing():
    page = case("nearby-hotel")
    assert (page.stars, page.latitude, page.reviews) == (5, 1, [])


@pytest.mark.parametrize("name", ["restaurant", "item-reviewed"])
def test_reviews_of_another_business_are_left_out(name):
    assert texts(case(name)) == ["A quiet room."]


def test_scales_and_absent_amenities():
    page = case("scales")
    assert ([r.rating for r in page.reviews], page.amenities) == ([5, 1], ["Pool"])


def test_one_bad_byte_spoils_only_itself():
    assert texts(case("one-bad-byte")) == ["It’s a lovely café"]


@pytest.mark.parametrize(
    ("nodes", "head"),
    [
        ([listed(BIRCH), place("Alder", starRating=4)], ""),
        ([listed(BIRCH), place("Alder", "LocalBusiness", starRating=4)], ""),
        ([place("Alder", starRating=4, isSimilarTo=BIRCH)], ""),
        ([BIRCH, {"@type": "WebPage", "mainEntity": place("Alder", starRating=4)}], ""),
        ([BIRCH, place("The Alder Hotel", starRating=4)], "<title>Hotel Alder, Paris</title>"),
        (
            [BIRCH, place("A", starRating=4, url="http://x/a/")],
            "<link rel=canonical href=https://x/a>",
        ),
        ([listed(BIRCH, place("Alder", starRating=4))], "<h1>Alder</h1>"),
        ([place("Alder", starRating=4), BIRCH | {"@type": "Restaurant", "name": "Alder"}], ""),
        ([place("Alder", starRating=4, department=BIRCH | {"@type": "DaySpa"})], ""),
        ([place("Birch", starRating=4), listed(BIRCH)], ""),
        ([place("Alder", starRating=4), review("No.", itemReviewed=place("Birch"))], ""),
        ([place("Alder", starRating=4, review=review("No.", itemReviewed="Birch"))], ""),
    ],
)
def test_the_pages_own_hotel_is_found(nodes, head):
    page = parse(*nodes, head=head)
    assert (page.stars, page.reviews) == (4, [])


@pytest.mark.parametrize("node", [listed(BIRCH), BIRCH | {"@type": "Restaurant"}])
def test_a_page_that_marks_up_only_others_gives_nothing(node):
    page = parse(node)
    assert (page.stars, page.reviews) == (None, [])


ALDER = place("Alder", **{"@id": "https://x/a#hotel"})


@pytest.mark.parametrize(
    "nodes",
    [
        [review("Yes.")],
        [ALDER, review("Yes.")],
        [ALDER, listed(review("Yes.", itemReviewed=place("Alder")))],
        [listed(review("Yes.", itemReviewed=place("Alder")))],
        [ALDER, review("Yes.", itemReviewed="https://x/a#hotel")],
        [ALDER, {"@id": ALDER["@id"], "review": review("Yes.")}],
        [ALDER, place("Alder Hotel, Paris", "Product", review=review("Yes."))],
        [ALDER | {"containsPlace": place("Twin", "HotelRoom", review=review("Yes."))}],
        [ALDER | {"review": {"@id": "#r"}}, review("Yes.", **{"@id": "#r"})],
        [ALDER | {"review": review("Yes.", itemReviewed=place("Alder"))}],
        [ALDER | {"review": review("Yes.")}, listed({"@id": ALDER["@id"]}, BIRCH)],
    ],
)
def test_the_hotels_reviews_are_found_wherever_they_stand(nodes):
    assert texts(parse(*nodes)) == ["Yes."]


def test_microdata_of_a_nearby_hotel():
    def hotel(name, inner=""):
        said = f"<div itemprop=review itemscope><p itemprop=reviewBody>Of {name}.</p></div>"
        named = f"<b itemprop=name>{name}</b>"
        return f"<div itemscope itemtype=https://schema.org/Hotel>{named}{said}{inner}</div>"

    assert texts(parse_page(hotel("Alder", hotel("Birch")).encode())) == ["Of Alder."]


@pytest.mark.parametrize(
    ("rating", "expected"),
    [
        ({"ratingValue": 8, "bestRating": 10}, 4),
        ({"ratingValue": 10, "bestRating": 10, "worstRating": 1}, 5),
        ({"ratingValue": 0, "bestRating": 10, "worstRating": 0}, 1),
        ({"ratingValue": 0, "bestRating": 2, "worstRating": -2}, 3),
        ({"ratingValue": 3, "worstRating": 1}, 3),
        ({"ratingValue": "60%"}, 3),
        ({"ratingValue": 0}, None),
        ({"ratingValue": 0, "worstRating": 1}, None),
    ],
)
def test_a_rating_is_read_on_its_own_scale(rating, expected):
    other = review("Other.", reviewRating={"ratingValue": 90, "bestRating": 100})
    assert parse(review("Fine.", reviewRating=rating), other).reviews[0].rating == expected
