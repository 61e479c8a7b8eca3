"""Rankings of the real data with default settings."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from support import real

import stayrank
from stayrank.config import Settings
from stayrank.demand.fit import fit_demand
from stayrank.demand.panel import build_panel
from stayrank.evaluation.backtest import Backtest
from stayrank.evaluation.baselines import numbers_of
from stayrank.forecast.cities import best_weighting, split_cities
from stayrank.forecast.city_models import city_models
from stayrank.markets import History
from stayrank.model import ranking_table
from stayrank.ranking.explain import explain_hotel
from stayrank.ranking.personal import Market
from stayrank.schemas.sources import BOOKINGS, HOTELS, RATES
from stayrank.weeks import week_of, weeks_between

AS_OF, DEFAULTS = date(2016, 12, 5), Settings()
SET = Settings(demand={"elasticity": -1.5})


def fit(history, as_of=AS_OF, settings=DEFAULTS):
    known = history.known_before(as_of, 52)
    return fit_demand(build_panel(known, settings.markets), settings.demand)


def models(history, model, as_of=AS_OF):
    cities, week = split_cities(history.known_before(as_of, 52), DEFAULTS.markets), week_of(as_of)
    weighting = best_weighting(cities)
    return {name: city_models(one, model, weighting, [week])[week] for name, one in cities.items()}


def rankings(*arguments):
    return {name: ranking_table(model) for name, model in models(*arguments).items()}


@pytest.fixture(scope="module")
def history():
    names = {"ADR_USD": "price", "city_id": "city", "star_rating": "stars"}
    names |= {"booking_date": "booked_on", "checkin_date": "check_in", "checkout_date": "check_out"}
    rows = pd.read_csv(real("bookings/three-cities.csv")).rename(columns=names)
    return History(BOOKINGS.conform(rows[["hotel_id", *names.values()]].assign(rooms=1)))


@pytest.fixture(scope="module")
def model(history):
    return fit(history)


@pytest.fixture(scope="module")
def usual(history, model):
    return rankings(history, model)


def test_bookings_alone_claim_demand_and_no_money(usual):
    rows = pd.concat(usual.values())
    assert {*zip(rows["evidence"], rows["price_basis"], strict=True)} == {("sales", "assumed")}
    assert rows["value"].isna().all()


def test_a_leader_at_ten_times_its_price_leaves_the_top_25(history, model, usual):
    leaders = pd.concat(ranking.head(1) for ranking in usual.values())
    rates = leaders[["city", "hotel_id"]].assign(date=pd.Timestamp(AS_OF), price=leaders.price * 10)
    after = pd.concat(rankings(replace(history, rates=RATES.conform(rates)), model).values())
    assert after.merge(rates[["city", "hotel_id"]])["rank"].min() > 25


def test_price_counts_for_a_new_hotel(history, model, usual):
    city = min(usual, key=lambda name: abs(len(usual[name]) - 215))

    def rank_at(price):
        new = {"city": city, "hotel_id": "new", "stars": 5.0, "price": price, "opened_on": AS_OF}
        ranking = rankings(replace(history, hotels=HOTELS.conform(pd.DataFrame([new]))), model)
        return ranking[city].set_index("hotel_id")["rank"]["new"]

    assert rank_at(400.0) - rank_at(60.0) > len(usual[city]) / 4


def test_one_citys_currency_changes_no_order_and_no_other_citys_values(history):
    bookings = history.bookings
    factor = np.where(bookings["city"] == "9395", 35.0, 1.0)
    restated = replace(history, bookings=bookings.assign(price=bookings["price"] * factor))
    before, after = (rankings(h, fit(h, settings=SET)) for h in (history, restated))
    for city, ranking in before.items():
        assert after[city]["hotel_id"].tolist() == ranking["hotel_id"].tolist()
        expected = ranking["value"] * (35 if city == "9395" else 1)
        np.testing.assert_allclose(after[city]["value"], expected, atol=1e-4)
        assert (ranking["price_basis"] == "set").all()


@pytest.mark.slow
def test_the_top_ten_foretell_the_weeks_bookings(history):
    markets = Backtest(history, DEFAULTS, weeks_between("2016-W45", "2016-W52")).run()
    assert markets["ndcg"][markets["method"] == "stayrank"].mean() >= 0.76


@pytest.fixture(scope="module")
def singapore():
    stays = pd.read_csv(real("singapore/stays-proxy.csv"), parse_dates=["date"])
    listings = pd.read_csv(real("singapore/listings.csv.gz"))
    for rows in (stays, listings):
        rows["price"] = rows["price"].str.replace("[$,]", "", regex=True).astype(float)
    day = stays["date"]
    stays = stays.assign(check_in=day, booked_on=day, check_out=day + pd.Timedelta(days=1), rooms=1)
    hotels = listings[["price", "room_type", "accommodates", "review_scores_rating"]]
    hotels = hotels.assign(city="Singapore", hotel_id=listings["id"])
    bookings = stays.assign(hotel_id=stays["listing_id"]).drop(columns=["listing_id", "date"])
    history, as_of = History(BOOKINGS.conform(bookings), HOTELS.conform(hotels)), date(2023, 9, 18)
    model = fit(history, as_of)
    return history, as_of, Market(models(history, model, as_of)["Singapore"])


@pytest.mark.slow
def test_listings_without_stays_differ_only_in_what_is_known_of_them(singapore):
    ranking, model = singapore[2].ranking, singapore[2].model
    assert np.ptp(ranking["advantage_rest"][ranking["bookings"] == 0]) < 0.01
    assert ranking["bookings"].head(100).min() > 0
    rating = numbers_of(model, ranking)["review_scores_rating"]
    assert (ranking["advantage_reviews"][rating.fillna(0) == 0] == 0).all()
    assert (ranking["advantage_reviews"][rating == 5] >= 0).all()
    features = explain_hotel(model, ranking["hotel_id"][rating == 0].iloc[0]).features
    assert features["amount"][features["feature"] == "review_scores_rating"].sum() == 0


@pytest.mark.slow
def test_of_two_listings_alike_in_all_else_the_better_rated_is_never_lower(singapore):
    history, as_of, market = singapore
    ids = market.ranking["hotel_id"][::70]

    def twins(rows, suffix, **changes):
        rows = rows[rows["hotel_id"].isin(ids)]
        return rows.assign(hotel_id=rows["hotel_id"] + suffix, **changes)

    ratings = {"a": 3.0, "b": 4.5, "c": 5.0}
    hotels = [twins(history.hotels, s, review_scores_rating=r) for s, r in ratings.items()]
    bookings = [twins(history.bookings, suffix) for suffix in ratings]
    wider = History(
        pd.concat([history.bookings, *bookings], ignore_index=True),
        pd.concat([history.hotels, *hotels], ignore_index=True),
    )
    utility = rankings(wider, market.model.tastes, as_of)["Singapore"].set_index("hotel_id")[
        "utility"
    ]
    assert np.diff([utility[ids + suffix] for suffix in ratings], axis=0).min() > -1e-9


@pytest.mark.slow
def test_barossas_leaders_can_rise_and_its_former_listings_are_gone():
    names = {"bookings": "stays-proxy", "hotels": "hotels", "rates": "rates"}
    tables = {ours: pd.read_csv(real(f"barossa/{file}.csv.gz")) for ours, file in names.items()}
    with pytest.warns(UserWarning):
        ranking = stayrank.fit(**tables, settings={"demand": {"model": "logit"}}).rank(
            "Barossa Valley"
        )
    last_seen = tables["hotels"].set_index("hotel_id")["last_seen"]
    assert last_seen[ranking["hotel_id"].astype(int)].min() >= "2024-06"
    assert (last_seen >= "2024-07").sum() <= len(ranking)
    assert (ranking["rank_low"] < ranking["rank"])[2:10].all()
    assert ranking["rank_low"][ranking["bookings"] == 0].min() > 20
