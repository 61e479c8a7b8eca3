"""A hotel's own appeal: how it follows a change, and what cannot buy it."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from search_logs import (
    CITY,
    changed_log,
    cities,
    fit,
    logit_log,
    plain_fit,
    plain_log,
    ranks,
)

from stayrank.model import match_offers, score
from stayrank.searches.automated import automated_searches
from stayrank.searches.drift import Counts, Rates, learn_rates, track
from stayrank.searches.log import gather


def with_false_clicks(log, hotel, count, **stated):
    """Add copies of searches that show a hotel, in which only it is clicked."""
    showing = log.loc[log["hotel_id"] == hotel, "search_id"].to_numpy()
    copied = pd.DataFrame({"search_id": np.random.default_rng(0).choice(showing, count)})
    copies = copied.reset_index().merge(log)
    ids, is_it = "false" + copies.pop("index").astype(str), copies["hotel_id"] == hotel
    copies = copies.assign(search_id=ids, visitor_id=ids, clicked=is_it, booked=False)
    return pd.concat([log, copies.assign(**stated)], ignore_index=True)


@pytest.mark.parametrize("who", [{}, {"visitor_id": "one"}])
def test_forty_false_clicks_gain_at_most_five_places(who):
    hotel = ranks(plain_fit()).index[44]
    assert ranks(fit(with_false_clicks(plain_log(), hotel, 40, **who)))[hotel] >= 40


def test_false_clicks_show_in_where_they_fall_before_bookings_can_tell():
    log, honest = plain_log(), ranks(plain_fit())
    for hotel in honest.index[[36, 46]]:
        assert ranks(fit(with_false_clicks(log, hotel, 40)))[hotel] >= honest[hotel] - 5


def test_a_rival_cannot_sink_a_hotel_with_false_clicks():
    hotel = ranks(plain_fit()).index[9]
    assert ranks(fit(with_false_clicks(plain_log(), hotel, 40)))[hotel] <= 15


def with_burst(log, hotel):
    lately = log["searched_at"] >= log["searched_at"].max().normalize() - pd.Timedelta(days=1)
    return pd.concat([log[~lately], with_false_clicks(log[lately], hotel, 40)], ignore_index=True)


def test_a_burst_of_false_clicks_is_not_taken_for_a_renovation():
    hotel = ranks(plain_fit()).index[44]
    assert ranks(fit(with_burst(plain_log(), hotel)))[hotel] >= 40


def test_a_burst_of_false_clicks_does_not_teach_that_more_clicks_are_bad_news():
    log = changed_log(8, seed=6)[1]
    hotel = ranks(fit(log)).index[9]
    assert ranks(fit(with_burst(log, hotel)))[hotel] <= 20


def test_one_visitors_weight_is_bounded_in_a_log_of_clicks_alone():
    log = logit_log(600)
    worst = ranks(fit(log)).index[-1]
    padded = with_false_clicks(log, worst, 25, visitor_id="one")
    assert ranks(fit(padded))[worst] >= 17


@pytest.mark.parametrize("kind", ["one night", "one query"])
def test_an_automated_client_that_books_does_not_decide_a_ranking(kind):
    log = logit_log(600).assign(adults=lambda rows: rows["search_id"].astype(int) % 9)
    worst = ranks(fit(log)).index[-1]
    stated = {"searched_at": log["searched_at"].max()} if kind == "one night" else {"adults": 2}
    choices = fit(with_false_clicks(log, worst, 300, booked=lambda rows: rows["clicked"], **stated))
    assert "look automated" in " ".join(choices.model.notes)
    assert ranks(choices)[worst] > 12
    assert "look automated" not in " ".join(plain_fit().model.notes)


def test_a_hotel_that_people_open_and_never_book_is_not_taken_for_a_robots():
    log = plain_log()
    log["booked"] &= log["hotel_id"] != ranks(plain_fit()).index[0]
    assert not automated_searches(gather([log], date.max)).any()
    padded = with_false_clicks(log, ranks(plain_fit()).index[-1], 1_500)
    assert automated_searches(gather([padded], date.max)).sum() > 1_400


def test_a_false_usual_price_gains_nothing_in_the_log_or_in_a_request():
    log, hotel = plain_log(), ranks(plain_fit()).index[44]
    log["usual_price"] *= np.where(log["hotel_id"] == hotel, 3, 1)
    assert ranks(fit(log))[hotel] >= 44

    model = cities(plain_fit()).model(CITY)
    ids, prices = [*model.hotels.hotel_id, "new"], np.r_[model.hotels.price, 150]
    honest = score(model, match_offers(model, ids, prices, {"usual_price": prices})).rank
    for liar in (ids.index(hotel), len(ids) - 1):
        stated = np.where(np.arange(len(ids)) == liar, 3 * prices, prices)
        rank = score(model, match_offers(model, ids, prices, {"usual_price": stated})).rank
        assert rank[liar] >= honest[liar] - (5 if ids[liar] == "new" else 0)


def test_it_follows_a_renovation_a_collapse_and_a_lasting_rise_in_price():
    dearer = ranks(plain_fit()).index[12]
    loop, log = changed_log(10, change_day=4, price_changes={dearer: (4, 1.5)})
    since = log["searched_at"] >= log["searched_at"].min().normalize() + pd.Timedelta(days=4)
    log["usual_price"] *= np.where(since & (log["hotel_id"] == dearer), 1.5, 1)
    rank, hotels = ranks(fit(log)), loop.hotels.set_index("hotel_id")
    price = log[since].groupby("hotel_id")["usual_price"].first()
    right = (loop.quality(10) - 2.5 * np.log(price)).rank(ascending=False)
    assert rank[hotels.index[hotels["change"] == "collapses"]].min() > 10
    assert rank[hotels.index[hotels["change"] == "renovates"]].median() <= 10
    assert rank[dearer] >= right[dearer] - 8


def test_a_few_more_clicks_count_for_more_when_they_end_in_bookings():
    expected, days = np.full((2, 10), 0.5), np.ones(10)
    clicked = np.tile([0, 1, 0, 1, 0, 1, 0, 1, 2, 2], (2, 1))
    booked = np.array([[0] * 10, [0] * 8 + [1, 2]])
    bookings = Counts(booked, 0.1 * clicked, np.zeros(2), 0.4, days)
    clicks = Counts(clicked, expected, np.zeros(2), 0.4, days, echo=bookings, echo_slope=1.0)
    without, with_bookings = track(clicks, Rates(wander=1e-4, jumps=0.01, noise=0.01)).appeal
    assert with_bookings > without + 0.3


def test_one_unlikely_booking_makes_no_leader_where_most_clicks_are_booked():
    log, rng = logit_log(), np.random.default_rng(0)
    search = log["search_id"].astype(int)
    log["hotel_id"] += "-" + (search % 31).astype(str)
    log["random_order"] = search % 4 == 0
    chance = np.where(log["random_order"], 0.1, 0.95)
    log["booked"] = log["clicked"] & (rng.random(len(log)) < chance)
    hotels = fit(log).hotels
    assert hotels["appeal"][hotels["clicks"] == 1].abs().max() < 0.3


def test_the_rate_of_drift_is_learned_from_the_counts():
    rng, days = np.random.default_rng(0), np.full(12, 3)

    def learned(wander):
        truth = rng.normal(0, np.sqrt(3 * wander), (80, 12)).cumsum(axis=1)
        expected = np.full(truth.shape, 60.0)
        counts = Counts(rng.poisson(expected * np.exp(truth)), expected, np.zeros(80), 0.4, days)
        rates = learn_rates(counts, usual_jumps=0.004)
        return rates.wander, np.std(track(counts, rates).appeal - truth[:, -1])

    (still, still_error), (moving, moving_error) = learned(0), learned(0.005)
    assert still < 0.0005 < 0.002 < moving < 0.01
    assert still_error < 0.06
    assert moving_error < 0.13


@pytest.mark.parametrize("is_same_hotel", [True, False])
def test_appeal_is_shared_among_a_hotels_destinations_only_if_the_ids_mean_one_hotel(is_same_hotel):
    rng = np.random.default_rng(0)
    appeal = rng.normal(0, 1, (2, 20))

    def city(name, searches, seed, own):
        log = logit_log(searches, seed=seed).assign(city=name, price=100.0, usual_price=100.0)
        pull = pd.Series(own[log["hotel_id"].astype(int)] + rng.gumbel(size=len(log)))
        return log.assign(
            clicked=pull == pull.groupby(log["search_id"]).transform("max"), stars=3.0
        )

    theirs = appeal[0] if is_same_hotel else appeal[1]
    logs = [city("A", 400, 1, appeal[0]), city("B", 400, 2, theirs), city(CITY, 2, 3, appeal[0])]
    hotels = fit(pd.concat(logs, ignore_index=True)).hotels
    thin = hotels[hotels["city"] == CITY]
    slope = np.polyfit(appeal[0][thin["hotel_id"].astype(int)], thin["appeal"], 1)[0]
    assert slope > 0.6 if is_same_hotel else slope < 0.35
