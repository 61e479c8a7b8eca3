import json
import subprocess
import sys
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, real

from stayrank.crawl import parse_page
from stayrank.crawl.dating import date_spans
from stayrank.crawl.profiles import load_profiles
from stayrank.crawl.reviewers import discloses, travel_category
from stayrank.errors import SettingsError

SEEN = date(2024, 3, 20)


def parse(page, **given):
    return parse_page(page.encode(), seen_on=SEEN, **given)


def told(page):
    return [(r.text, r.rating, str(r.date), r.purpose, r.disclosed) for r in page.reviews]


def script(markup):
    return f'<script type="application/ld+json">//<![CDATA[\n{json.dumps(markup)}\n//]]></script>'


@pytest.mark.parametrize(
    ("name", "count"),
    [("tripadvisor-2015", 10), ("booking-2015", 7), ("hotelscom-2018", 5), ("yelp-2015", 40)],
)
def test_real_pages(name, count):
    page = parse_page(real(f"pages/{name}.html").read_bytes())
    assert len(page.reviews) == count
    assert all(r.text and 1 <= r.rating <= 5 and r.date.year <= 2018 for r in page.reviews)
    assert page.description and page.amenities


def test_json_ld():
    review = {
        "reviewBody": "Tea &amp; cake.<br>Lovely.",
        "reviewRating": {"ratingValue": "9,0", "bestRating": 10},
        "datePublished": "2024-01-05T23:30:00-08:00",
        "author": {"@id": "#guest"},
    }
    hotel = {
        "@type": ["Hotel"],
        "name": "Quay Inn",
        "description": "On the quay.",
        "starRating": {"ratingValue": 4},
        "geo": {"latitude": "-33.9", "longitude": 18.4},
        "amenityFeature": [
            {"name": "Pool", "value": True},
            {"name": "Spa", "value": False},
            "pool",
        ],
        "review": [review, {"reviewBody": "No stars given.", "author": "Anonymous"}],
    }
    nearby = {"@type": "Hotel", "name": "Other", "review": {"@type": "Review", "reviewBody": "No."}}
    graph = {"@graph": [nearby, hotel, {"@id": "#guest", "name": "Test Guest"}]}
    page = parse('<script type="application/ld+json">{broken</script>' + script(graph))
    assert told(page) == [
        ("Tea & cake.\nLovely.", 4.5, "2024-01-05", None, True),
        ("No stars given.", None, "None", None, False),
    ]
    facts = page.description, page.stars, len(page.amenities), page.latitude, page.longitude
    assert facts == ("On the quay.", 4, 1, -33.9, 18.4)
    assert "Test Guest" not in repr(page)


def test_microdata_and_the_next_link():
    page = parse(
        """<link rel=next href="?page=2#top"><div itemscope itemtype="https://schema.org/Hotel">
        <p itemprop=description>By the sea.</p>
        <div itemprop=review itemscope itemtype="https://schema.org/Review">
        <p itemprop=reviewBody>Quiet nights.</p><b itemprop=datePublished>2 weeks ago</b>
        <p itemprop=reviewRating itemscope><meta itemprop=ratingValue content=8></p></div></div>""",
        url="http://127.0.0.1/inn",
    )
    assert told(page) == [("Quiet nights.", 4, "2024-03-06", None, False)]
    assert (page.description, page.next_url) == ("By the sea.", "http://127.0.0.1/inn?page=2")


LAYOUTS = {
    "tripadvisor": """<div class=reviewSelector></div><div class=reviewSelector>
        <p class=username>A TripAdvisor Member</p><i class="ui_bubble_rating bubble_40"></i>
        <i class=ratingDate title="5 January 2018">Reviewed today</i>
        <p class=partial_entry>Good <b>beds</b>.<br>Thin
        walls.<span class=taLnk>More</span></p>
        <p class=recommend-titleInline>Stayed January 2018, traveled on business</p>
        <div class=mgrRspnInline><p class=partial_entry>Thank you.</p></div></div>""",
    "booking": """<li class=review_item><div class=review_item_reviewer><h4>Anonymous</h4></div>
        <div class=review_item_review><b class=review-score-badge>8,0</b>
        <p class=review_item_date>Reviewed: January 5, 2018</p><ul class=review_item_info_tags>
        <li>Business trip<li>Room with disability access</ul>
        <p class=review_pos>Good beds.</p><p class=review_neg>Thin walls.</p></div>""",
    "hotels-com": """<div class=review-card data-review-rating=8.0 data-review-date="Jan 5, 2018">
        <div class=review-content><blockquote>Good beds.<br>Thin walls.</blockquote></div>
        <i class=travel-data>2 night business trip</i></div>""",
    "yelp": """<div class="review review--with-sidebar" data-review-id=a><div class=review-content>
        <div class=biz-rating><i title="4.0 star rating"></i></div>
        <i class=rating-qualifier>1/5/2018</i><p>Good beds.<br>Thin walls.</p></div></div>
        <div class=review data-review-id=b><i class=rating-qualifier>1/25/2018</i></div>""",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_shipped_profiles_are_chosen_from_the_page(layout):
    page, purpose = parse(LAYOUTS[layout]), None if layout == "yelp" else "business"
    assert page.layout == layout
    assert told(page) == [("Good beds.\nThin walls.", 4, "2018-01-05", purpose, False)]


def test_a_users_profile(tmp_path):
    file = tmp_path / "guestbook.toml"
    file.write_text(
        'match = "#book"\n[review]\neach = "#book li"\ntext = "q"\nrating = "@data-marks"\n'
        'best_rating = 20\ndate = ["time @datetime", "time"]\ndate_order = "day-first"\n'
    )
    page = "<ul id=book><li data-marks=15><q>Fine.</q><time>01/02/2024</time></ul>"
    assert told(parse(page, profiles=load_profiles([file]))) == [
        ("Fine.", 3.75, "2024-02-01", None, False)
    ]
    for wrong, hint in (('"q"', "no CSS selector"), ("best_rating", "unknown key")):
        file.with_stem("bad").write_text(file.read_text().replace(wrong, '"q[["'))
        with pytest.raises(SettingsError, match=rf"bad\.toml.*{hint}"):
            load_profiles([file.with_stem("bad")])


@pytest.mark.parametrize(
    ("actual", "header", "meta"),
    [
        ("utf-8", "utf-8", "iso-8859-1"),
        ("cp1252", "iso-8859-1", "utf-8"),
        ("cp1252", "windows-1252", "koi8-r"),
        ("cp1252", "nonsense", "latin1"),
        ("utf-16", "utf-8", "utf-8"),
        ("utf-8-sig", "iso-8859-1", "iso-8859-1"),
        ("utf-8", None, ""),
        ("cp1252", None, ""),
    ],
)
def test_a_byte_order_mark_beats_the_header_which_beats_the_meta_tag(actual, header, meta):
    page = f"<meta charset='{meta}'>" + LAYOUTS["hotels-com"].replace("Good", "“Café” €")
    assert parse_page(page.encode(actual), charset=header).reviews[0].text.startswith("“Café” €")


@pytest.mark.parametrize(
    ("text", "latest"),
    [
        ("Reviewed Sept. 3rd, 2021", "2021-09-03"),
        ("3 Jun 2021", "2021-06-03"),
        ("yesterday", "2024-03-19"),
        ("3 hours ago", "2024-03-20"),
        ("a month ago", "2024-02-21"),
        ("last year", "2023-03-21"),
        ("February 2024", "2024-02-29"),
        ("March 2024", "2024-03-20"),
        ("2/2023", "2023-02-28"),
        ("01/02/2023", "2023-02-01"),
        ("5. März 2021", "2021-03-05"),
        ("vor 2 Tagen", "2024-03-18"),
        ("February 30, 2021", None),
        ("soon", None),
    ],
)
def test_a_rough_date_is_its_last_possible_day(text, latest):
    (span,) = date_spans([text], SEEN, language="de")
    assert (span and str(span[1])) == latest


@pytest.mark.parametrize(
    ("tags", "purpose"),
    [
        ("[' Business trip ', ' Solo traveler ', ' Garden Twin Room ']", "business"),
        ("Leisure trip; Couple; Family Suite", "romance"),
        ("Leisure trip | Group | Business Double", "tourist"),
        ("Double Room (2 Adults, 1 Child), Solo traveler", "tourist"),
        ("Business trip Family Room Stayed 2 nights", "business"),
        ("Family Room", None),
    ],
)
def test_a_room_type_among_tags_neither_gives_nor_hides_a_purpose(tags, purpose):
    assert travel_category(tags) == purpose


def test_purposes_and_disclosure():
    labels = [
        "Traveled as a couple",
        "Family with young children",
        "With a pet",
        "Solo",
        "2 nights",
    ]
    assert list(map(travel_category, labels)) == ["romance", "kids", "pets", "tourist", None]
    assert not any(map(discloses, ["", "Anonymous", "A verified traveler", "Guest", "N/A"]))
    assert all(map(discloses, ["Ann", "Guest 7", "李", "Leeds"]))


KEYS = "review reviewBody reviewRating ratingValue bestRating author @id @graph geo name properties"
JSON = st.recursive(
    st.none() | st.floats() | st.text(max_size=9),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.fixed_dictionaries(
            {"@type": st.sampled_from(["Hotel", "Review"])},
            optional=dict.fromkeys(KEYS.split(), inner),
        )
    ),
    max_leaves=12,
)


@given(JSON, st.binary(max_size=30))
def test_no_page_raises(markup, noise):
    for body in (script(markup).encode() + noise, noise):
        assert all(r.rating is None or 0 <= r.rating <= 5 for r in parse_page(body).reviews)


def test_the_client_is_imported_without_the_parsers():
    code = "import sys, stayrank.web; print({'lxml', 'bs4', 'pandas'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.strip() == "set()"
