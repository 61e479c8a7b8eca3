"""A sound simulated log, bent in each way that would mislead the model."""

import numpy as np
import pandas as pd
import pytest

from stayrank.config.sources import BookingsSource, SearchesSource
from stayrank.errors import InputError
from stayrank.simulate.loop import ATTRIBUTES, Loop, old_ranker
from stayrank.simulate.site import Site
from stayrank.sources.bookings import BOOKINGS_SOURCE
from stayrank.sources.searches import SEARCHES_SOURCE


@pytest.fixture(scope="module")
def log():
    site = Site(seed=5, cities=1, hotels=30, travellers=80, shown=12)
    return Loop(site).run(range(3), old_ranker).searches


def read(rows, **settings):
    return SEARCHES_SOURCE.read(SearchesSource(path="frame", **settings), rows)


def last_click(rows):
    return rows["position"].where(rows["clicked"]).groupby(rows["search_id"]).transform("max")


def on_half_the_searches(rows):
    return pd.factorize(rows["search_id"])[0] % 2 == 0


def top_and_clicks(rows):
    return rows[(rows["position"] <= 3) | rows["clicked"]]


def renumbered(rows):
    return rows.assign(position=rows.groupby("search_id").cumcount() + 1)


BENT = {
    "not clicked are missing": lambda rows: rows[rows["clicked"]],
    "have one row": lambda rows: rows.assign(search_id=np.arange(len(rows))),
    "end at the click: in 100%": lambda rows: rows[~(rows["position"] > last_click(rows))],
    "end at the click: in [456]": lambda rows: rows[
        ~((rows["position"] > last_click(rows)) & on_half_the_searches(rows))
    ],
    "end soon after the click": lambda rows: rows[~(rows["position"] > last_click(rows) + 2)],
    "is booked, nearly all are": lambda rows: rows.assign(
        booked=rows.groupby("search_id")["booked"].transform("any")
    ),
    "Position seems to be known": lambda rows: renumbered(
        rows.sort_values(["search_id", "clicked"], ascending=False)
    ),
    "stand alone": lambda rows: pd.concat(
        [rows.assign(booked=False), rows[rows["booked"]].assign(search_id=lambda r: r.index)]
    ),
    "below place 3": top_and_clicks,
    "rows below place 3": lambda rows: renumbered(top_and_clicks(rows)),
    "Attention rises": lambda rows: rows.assign(position=100 - rows["position"]),
    "stars seems to be known only": lambda rows: rows.assign(
        stars=rows["stars"].where(rows["booked"])
    ),
    "sorted by the traveller": lambda rows: rows.assign(sorted_by=rows["sorted_by"].fillna("ours")),
    "bookings with them.*no price": lambda rows: rows.assign(
        price=rows["price"].mask(rows["booked"])
    ),
    "bookings with them.*not a whole": lambda rows: rows.assign(
        position=rows["position"].astype("str").mask(rows["booked"], "top")
    ),
    "rise in step": lambda rows: rows.assign(price=rows["price"] * rows["nights"]),
    "fall in step": lambda rows: rows.rename(columns={"price": "total_price"}),
}


def test_a_sound_log_passes(log):
    reading = read(log, attributes=list(ATTRIBUTES))
    assert (len(reading.rows), len(reading.rejects)) == (len(log), 0)


@pytest.mark.parametrize("cause", BENT)
def test_a_bent_log_stops_with_its_cause(log, cause):
    with pytest.raises(InputError, match=cause):
        read(BENT[cause](log.drop(columns="total_price", errors="ignore")))


@pytest.mark.parametrize("values", [(0, 31.5), ("shown", "opened"), (1, None)])
def test_an_attribute_that_follows_the_click_stops_the_run(log, values):
    rows = log.assign(seen=log["clicked"].map(dict(zip((False, True), values, strict=True))))
    with pytest.raises(InputError, match="seen seems to be known only after"):
        read(rows, attributes=["seen"])
    assert "seen" in read(rows, attributes=["seen"], skip_checks=["known_after"]).rows


def test_a_fact_that_booked_rows_lack_stops_the_run_unless_they_are_few_or_stand_alone(log):
    with pytest.raises(InputError, match=r"review_rating .* 100% of the rows where it is blank"):
        read(log.assign(review_rating=log["review_rating"].mask(log["booked"])))

    many = pd.concat([log.assign(search_id=log["search_id"] + f"/{n}") for n in range(6)])
    nth = many["clicked"].cumsum().where(many["clicked"])
    few = many.assign(review_rating=many["review_rating"].mask(nth <= 11))
    lone = many[nth <= 30].assign(search_id=[*map(str, range(30))], review_rating=np.nan)
    for rows in (few, pd.concat([many, lone])):
        assert len(read(rows).rows) == len(rows)


def test_a_change_in_the_last_days_is_not_diluted(log):
    rows = log[log["searched_at"] < log["searched_at"].min().normalize() + pd.Timedelta(days=1)]
    cut = rows[~(rows["position"] > last_click(rows))]
    days = [
        day.assign(searched_at=day["searched_at"] + pd.Timedelta(days=n))
        for n, day in enumerate([rows] * 20 + [cut] * 2)
    ]
    with pytest.raises(InputError, match=r"end at the click.*the days from"):
        read(pd.concat(days, ignore_index=True))


def test_one_robot_at_the_bottom_of_the_list_stops_nothing(log):
    one = log[log["search_id"] == log["search_id"].iloc[0]].assign(booked=False, sorted_by=None)
    one["clicked"] = one["position"] == one["position"].max()
    robot = pd.concat([one.assign(search_id=f"robot{n}") for n in range(400)])
    assert len(read(pd.concat([log, robot], ignore_index=True)).rows) == len(log) + len(robot)


def test_bookings_whose_prices_follow_nights_need_a_setting():
    nights = np.arange(60) % 4 + 1
    stays = {"hotel_id": np.arange(60) % 5, "city": "Ulm", "check_in": "2025-03-01"}
    frame = pd.DataFrame(stays | {"nights": nights, "price": nights * (80 + np.arange(60))})
    with pytest.raises(InputError, match="total_price"):
        BOOKINGS_SOURCE.read(BookingsSource(path="frame"), frame)
    assert (
        len(BOOKINGS_SOURCE.read(BookingsSource(path="f", nightly_prices=True), frame).rows) == 60
    )
