"""What the report says of guests' opinions."""

from datetime import timedelta

import pandas as pd
import pytest
from projects import Project
from report_pages import numbers, report_address, texts

from stayrank.schemas.checks import FEATURES_SET_ASIDE, HOTEL_CITIES
from stayrank.schemas.reviews import REVIEW_FEATURES
from stayrank.tasks.hotels import list_hotels
from stayrank.tasks.review_text import score_reviews, write_review_features
from stayrank.tasks.reviews import read_review_table

SOURCE = '[sources.reviews]\npath = "reviews.csv"\n'
COMPLAINT = 'The breakfast was awful, said Quentin <!x> " {{ 7 * 7 }}'


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """The leader's food has gone from good to awful. The third hotel has too few reviews."""
    project = Project(tmp_path_factory.mktemp("reviewed"), cities=1)
    project.rank(project.as_of)
    first, second, third = project.live()["hotel_id"][:3]
    written = [
        (first, "The breakfast was delicious.", range(400, 406)),
        (first, f"We came by train. {COMPLAINT}", range(10, 18)),
        (first, "The staff were rude.", range(-9, 0)),  # after the as-of date
        (second, "Good coffee.", range(10, 15)),
        (third, "Good coffee.", range(10, 12)),
    ]
    rows = [
        (hotel, project.as_of - timedelta(days=age), text)
        for hotel, text, ages in written
        for age in ages
    ]
    reviews = pd.DataFrame(rows, columns=["hotel_id", "date", "text"])
    reviews.to_csv(project.folder / "reviews.csv", index=False)
    project.configure(tail=SOURCE)
    for stage in (list_hotels, read_review_table, score_reviews, write_review_features):
        stage.fn(project.settings)
    return project


def test_a_hotels_aspects_stand_beside_its_rivals_with_their_trend(reviewed, open_page):
    page = open_page(report_address(reviewed))
    rows = reviewed.lake.read(REVIEW_FEATURES).query("week <= @reviewed.week")
    food = rows.groupby("hotel_id")["aspect_food"].last()[reviewed.live()["hotel_id"][:2]]
    assert texts(page, "#aspects td")[::3] == ["Food (14) complaints", "▼ worse"]
    shown = numbers(page, "#aspects td:is(:nth-child(2), :nth-child(3))")
    assert shown == pytest.approx(list(food), abs=0.005)
    page.click('[data-rank="2"] td.price')
    assert texts(page, "#aspects td")[::3] == ["Food (5) praised", "–"]
    page.click('[data-rank="3"] td.price')
    assert "Too few recent reviews" in page.inner_text("#breakdown")


def test_reviews_are_quoted_only_while_the_settings_allow_it(reviewed, open_page):
    reviewed.configure(tail=f"{SOURCE}[reviews]\nquote_in_report = true")
    assert texts(open_page(report_address(reviewed)), "#breakdown q") == [COMPLAINT]
    reviewed.configure(tail=SOURCE)
    assert "Quentin" not in open_page(report_address(reviewed)).content()


def test_a_review_that_is_set_aside_is_not_quoted(reviewed, open_page):
    reviewed.configure(tail=f"{SOURCE}[reviews]\nquote_in_report = true")
    hotels = reviewed.live()[["hotel_id", "city"]]
    days = {"first_day": reviewed.as_of - timedelta(days=30), "last_day": reviewed.as_of}
    span = pd.DataFrame([{"source": "reviews", "city": hotels["city"][0], **days, "factor": None}])
    reviewed.lake.write(HOTEL_CITIES, hotels)
    reviewed.lake.write(FEATURES_SET_ASIDE, span)
    page = open_page(report_address(reviewed))
    reviewed.lake.write(FEATURES_SET_ASIDE, span[:0])
    assert texts(page, "#aspects td") and "Quentin" not in page.content()
