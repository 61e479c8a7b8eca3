"""What the fit recovers, and what it says that it rests on."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from search_logs import (
    CITY,
    DAYS,
    SITE,
    changed_log,
    cities,
    fit,
    logit_log,
    plain_fit,
    plain_log,
    ranks,
    whole_fit,
    whole_log,
)

import stayrank
from benchmarks.searches_recovery import TRUE_CANCELLATION, cancellation_worth, measure
from stayrank.errors import SettingsError
from stayrank.model import Traveller, Trip, ranking_table, score, stored_offers
from stayrank.searches.kinds import attribute_kinds
from stayrank.searches.log import gather
from stayrank.simulate.loop import Loop


def weight(model, name):
    return model.weights[[term.name for term in model.terms].index(name)]


def test_it_recovers_a_known_logit_from_clicks_alone_and_says_what_the_log_lacks():
    model = fit(logit_log().drop(columns="cost")).model
    assert model.price.interval[0] < -2.5 < model.price.interval[1]
    assert model.star[1] < np.expm1(0.5 / 2.5) < model.star[2]
    assert model.attention(np.array([10]))[0] == pytest.approx(-0.6 * np.log(10), abs=0.2)
    assert model.attention.basis == "random order"
    said = " ".join(model.notes)
    assert "the order follows clicks" in said
    assert "cannot tell how many travellers leave" in said


def test_a_log_of_bookings_alone_is_ranked_from_them():
    log = logit_log(400)
    model = fit(log.assign(booked=log["clicked"])).model
    assert "rests on bookings alone" in " ".join(model.notes)
    assert model.price_coefficient < -1.5


def test_it_finds_value_among_travellers_who_do_not_choose_as_it_assumes():
    found = measure(Loop(SITE), whole_fit(), DAYS)
    assert found["surplus"] > 0.85
    assert found["surplus"] > found["best-sellers' surplus"]
    assert found["value coverage"] > 0.8


def test_what_a_page_shows_is_worth_about_as_much_as_what_a_list_shows():
    table = ranking_table(cities(plain_fit()).model(CITY)).set_index("hotel_id")
    truth = Loop(SITE).hotels.set_index("hotel_id").loc[table.index]
    x = truth[["tile_quality", "page_quality"]].assign(level=1)
    in_list, on_page, _ = np.linalg.lstsq(x, np.log(table["fair_price"]))[0]
    assert on_page == pytest.approx(in_list, rel=0.25)


def test_the_order_follows_bookings_where_clicks_are_alike():
    log, rng = logit_log(), np.random.default_rng(0)
    books_well = log["hotel_id"].astype(int) % 8 < 4
    booked = log["clicked"] & (rng.random(len(log)) < np.where(books_well, 0.5, 0.08))
    rank = ranks(fit(log.assign(booked=booked)))
    assert (rank.index[:8].astype(int) % 8 < 4).all()


def test_the_log_shows_whose_fact_each_attribute_is():
    log = whole_log().head(10_000)
    kinds = attribute_kinds(log.assign(is_member=log["adults"] * 1.0))
    assert {kinds[name] for name in ("stars", "beach", "amenities")} == {"hotel"}
    assert kinds["breakfast"] == kinds["free_cancellation"] == "offer"
    assert (kinds["distance_km"], kinds["is_member"]) == ("offer and search", "search")


def test_an_offers_facts_are_not_stored_as_the_hotels_so_two_nights_agree():
    log, stored = plain_log(), plain_fit().characteristics.set_index(plain_fit().hotels["hotel_id"])
    assert "distance_km" not in stored
    assert stored["breakfast"].tolist() == pytest.approx(
        log.groupby("hotel_id")["breakfast"].mean().tolist()
    )
    night_before = fit(log[log["searched_at"] < log["searched_at"].max().normalize()])
    assert ranks(night_before).corr(ranks(plain_fit())) >= 0.95


@pytest.mark.parametrize(("odd_rows", "is_taken"), [(2, False), (3, True)])
def test_a_hotels_class_changes_once_most_of_its_last_showings_agree(odd_rows, is_taken):
    log = plain_log().sort_values("searched_at", kind="stable")
    own = log[log["hotel_id"] == ranks(plain_fit()).index[0]]
    hotel, stars = own.iloc[-1][["hotel_id", "stars"]]
    log.loc[own.index[-odd_rows:], "stars"] = stars - 0.5
    gathered = gather([log], log["searched_at"].max().date() + timedelta(days=1))
    stored = gathered.latest["stars"][gathered.hotels["hotel_id"] == hotel].item()
    assert stored == stars - 0.5 * is_taken


def test_two_offers_of_one_hotel_are_told_apart_by_their_terms():
    _, log = changed_log(2, offers_each=2, hotels=20)
    choices = fit(log)
    offers = log.head(1).loc[[0, 0]].assign(offer_id=["a", "b"], free_cancellation=[0.0, 1.0])
    assert cities(choices).score(offers.reset_index(drop=True))["rank"].tolist() == [2, 1]


def test_prices_that_follow_demand_are_found_and_corrected():
    worth, low, high = cancellation_worth(whole_fit())
    assert low < TRUE_CANCELLATION < high
    assert worth < 0.33
    assert "Prices follow demand" in whole_fit().model.price.verdict
    assert not whole_fit().model.price.caveat


def test_prices_that_cannot_be_tested_widen_the_intervals_and_say_so():
    log = logit_log()
    day = log["searched_at"].dt.date
    log["price"] = log.groupby(["hotel_id", day])["price"].transform("first")
    pull = -2.5 * np.log(log["price"] / log["usual_price"])
    pull += np.random.default_rng(0).gumbel(size=len(log))
    log["clicked"] = pull == pull.groupby(log["search_id"]).transform("max")
    choices = fit(log.drop(columns="cost"))
    model = choices.model
    assert model.covariance[0][0] ** 0.5 > 0.2 * -model.price_coefficient
    assert "Price is identified" not in model.price.verdict
    assert "intervals are widened" in cities(choices).model(CITY).claims.statement


def test_a_cost_shifter_removes_the_bias_of_prices_that_follow_demand():
    log = logit_log(3_000, demand=0.4)
    biased, model = fit(log.drop(columns="cost")).model, fit(log).model
    assert "cost shifter (F" in model.price.verdict
    assert biased.price.interval[0] > -2.5
    assert model.price.interval[0] < -2.5 < model.price.interval[1]


def test_prices_that_never_move_identify_nothing():
    still = logit_log(300).drop(columns="cost").assign(price=lambda rows: rows["usual_price"])
    model = fit(still).model
    assert (model.price.basis, model.price_coefficient, model.star) == ("assumed", -2, None)
    model = fit(still, demand={"elasticity": -1.2}).model
    assert (model.price.basis, model.price_coefficient) == ("set", -1.2)
    assert "the elasticity that you set" in " ".join(model.notes)


def test_prices_are_corrected_for_a_dear_date_and_not_for_a_list_of_cheap_hotels():
    log = logit_log(300).assign(price=lambda rows: rows["usual_price"])
    cheap = log[log["search_id"] == "0"].nsmallest(5, "price")
    cheap = cheap.assign(search_id="cheap", hotel_id="cheap " + cheap["hotel_id"], clicked=True)
    dear = log[log["search_id"] == "1"].assign(search_id="dear", price=lambda r: 3 * r["price"])
    dear["hotel_id"] = dear["hotel_id"].mask(dear["position"] == 1, "dear")
    rows = pd.concat([log, cheap, dear], ignore_index=True)
    price = fit(rows).hotels.set_index("hotel_id")["recent_price"]
    usual = rows.groupby("hotel_id")["usual_price"].first()
    np.testing.assert_allclose(price, usual[price.index], rtol=0.04)


@pytest.mark.parametrize(("dear_days", "factor"), [((27, 31), 1), ((25, 35), 1.8)])
def test_a_citys_prices_follow_a_lasting_rise_and_not_a_festival(dear_days, factor):
    log = logit_log(700)
    start = log["searched_at"].min()
    log["searched_at"] += 4 * (log["searched_at"] - start)
    is_dear = (log["searched_at"] - start).dt.days.between(*dear_days, "left")
    log["price"] = log["usual_price"] * np.where(is_dear, 1.8, 1)
    price = fit(log).hotels.set_index("hotel_id")["recent_price"]
    usual = log.groupby("hotel_id")["usual_price"].first()
    np.testing.assert_allclose(price, factor * usual[price.index], rtol=0.01)


def test_only_the_sites_own_moves_identify_position():
    log = logit_log(800).assign(random_order=False)
    assert fit(log).model.attention.basis == "own moves"
    search = log["search_id"].astype(int)
    is_sorted, is_paid = search % 3 == 0, (search % 3 == 1) & (log["position"] == 1)
    place = np.where(is_sorted, log["position"], log["hotel_id"].astype(int) + 2)
    fixed = log.assign(
        position=np.where(is_paid, 1, place),
        is_sponsored=is_paid,
        sorted_by=pd.Series("price", log.index).where(is_sorted),
    )
    assert "Nothing identifies position" in fit(fixed).model.attention.verdict


@pytest.mark.parametrize("insight", [1e-9, 0.25])
def test_attention_allows_that_a_site_moves_hotels_up_when_they_are_wanted(insight):
    attention, tenth = fit(logit_log(insight=insight)).model.attention, np.array([10])
    assert attention.basis == "own moves"
    assert abs(attention(tenth) + 0.6 * np.log(10)) < 1.645 * attention.error(tenth)


def test_one_more_shuffled_search_does_not_make_attention_jump():
    ranked, shuffled = logit_log(insight=0.5), logit_log(80, seed=0)
    shuffled["search_id"] = "shuffled " + shuffled["search_id"]
    fewer, more = (fit(pd.concat([ranked, shuffled[n:]], ignore_index=True)) for n in (20, 0))
    fewer, more, tenth = fewer.model.attention, more.model.attention, np.array([10])
    assert (fewer.basis, more.basis) == ("own moves", "random order")
    assert fewer(tenth) == pytest.approx(more(tenth), abs=0.1)


def test_tastes_vary_with_purpose_party_and_device():
    model = whole_fit().model

    def tastes(**stated):
        return model.of(Traveller(**stated))

    business, leisure = (tastes(purpose=name) for name in ("business", "leisure"))
    assert leisure.price_coefficient < business.price_coefficient < 0
    beach = [term.name for term in model.terms].index("beach")
    assert leisure.weights[beach] > business.weights[beach] + 0.4
    assert tastes(trip=Trip(children=2)).weights[beach] > tastes().weights[beach]
    assert tastes(device="Mobile").price_coefficient < tastes(device="desktop").price_coefficient
    assert tastes(device="watch").price_coefficient == model.price_coefficient


def test_a_curve_is_kept_only_where_it_predicts():
    def bend(log):
        model = fit(log).model
        pairs = zip(model.terms, model.weights, strict=True)
        return min(weight for term, weight in pairs if term.column == "noise" and term.bend)

    log = logit_log()
    noise = np.random.default_rng(0).uniform(-1, 1, len(log))
    assert abs(bend(log.assign(noise=noise))) < 0.3
    # Clicked rows are given values near zero, so the effect rises and then falls.
    assert bend(log.assign(noise=np.where(log["clicked"], noise * abs(noise), noise))) < -1


def test_the_settings_choose_the_characteristics():
    log = logit_log(200).assign(beach=lambda rows: rows["hotel_id"].astype(int) % 3 * 1.0)
    model = fit(log, demand={"characteristics": ["beach"]}).model
    assert {term.column for term in model.terms} == {"beach", "price_premium"}
    with pytest.raises(SettingsError, match="baech"):
        fit(log, demand={"characteristics": ["baech"]})


def test_row_order_and_a_currency_change_no_rank():
    log = plain_log().sample(frac=1, random_state=0)
    in_yen = log.assign(price=log["price"] * 150, usual_price=log["usual_price"] * 150)
    assert ranks(fit(in_yen)).equals(ranks(plain_fit()))


def test_a_better_list_keeps_more_travellers():
    model = cities(plain_fit()).model(CITY)
    best_first, places = -np.sort(-score(model, stored_offers(model)).utility), np.arange(1, 16)
    noticed = [best_first[n : n + 15] + model.tastes.attention(places) for n in (0, 15)]
    better, usual = np.logaddexp.reduce(noticed, axis=1)
    booked, leaving = plain_log().groupby("search_id")["booked"].any().mean(), model.tastes.leaving
    assert leaving.chance(CITY, 0) == pytest.approx(booked, abs=0.01)
    assert 1.3 * booked < leaving.chance(CITY, better - usual) < 1


def test_few_searches_do_not_overrule_many_bookings():
    log, rng = logit_log(20), np.random.default_rng(0)
    hotels = log.groupby("hotel_id")["usual_price"].first()
    sales = pd.Series(np.exp(rng.normal(4, 1, len(hotels))).round(), hotels.index)
    pull = np.log(log["hotel_id"].map(sales)) + rng.gumbel(size=len(log))
    log["clicked"] = pull == pull.groupby(log["search_id"]).transform("max")
    sold = hotels.repeat(sales.astype(int)).rename("price").reset_index()
    check_in = pd.Timestamp(SITE.start) + pd.to_timedelta(rng.integers(-28, 6, len(sold)), "D")
    sold = sold.assign(city=CITY, booked_on=check_in, check_in=check_in, nights=1)
    settings = {"demand": {"model": "logit"}}

    def agreement(**tables):
        ranking = stayrank.fit(searches=log, settings=settings, **tables).rank(CITY)
        return ranking["hotel_id"].map(sales).corr(-ranking["rank"], "spearman")

    assert agreement(bookings=sold) > max(0.8, agreement() + 0.2)
