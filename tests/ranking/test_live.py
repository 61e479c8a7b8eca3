from datetime import date

import numpy as np
import pandas as pd
import pytest

from stayrank.config import Settings
from stayrank.demand.model import DemandModel
from stayrank.errors import InputError
from stayrank.model import CityModel, Hotels
from stayrank.model.prices import PriceEvidence
from stayrank.model.tastes import Purpose
from stayrank.model.terms import Term, as_array
from stayrank.model.travellers import Trip
from stayrank.ranking.personal import Market

TERMS = [
    Term(column="stars", group="service", form="value", typical=3),
    Term(column="stars", group="service", form="unknown"),
    Term(column="beach", group="location", form="value", typical=0.9),
    Term(column="type", group="service", form="level", level="Resort"),
    Term(column="rooms", group="size", form="log", typical=50),
    Term(column="floor_area", group="service", form="log", typical=20),
]
HOTELS = pd.DataFrame(
    {
        "hotel_id": ["001", "002", "003", "004"],
        "stars": [2, 5, 3, np.nan],
        "beach": [0, 1, 0, np.nan],
        "type": ["Inn", "Resort", "Inn", None],
        "rooms": [10, 400, 60, np.nan],
        "floor_area": [20, 20, 20, np.nan],
        "usual_price": [60, 200, 100, np.nan],
    }
)
PRICES = {"001": 60, "002": 200, "003": 100, "004": 110}


def model_of(form="log", slope=-2.0, is_identified=True):
    slope /= 1 if form == "log" else 100
    differences = [-slope / 2, 0.2, 0, -0.7, 0, 0.3, 0]
    return DemandModel(
        kind="logit",
        terms=TERMS,
        weights=[0.5, -0.3, 0.6, 0.2, 1.0, 0.4],
        price_coefficient=slope,
        price_form=form,
        covariance=np.eye(7).tolist(),
        price=PriceEvidence(is_identified=is_identified, verdict=""),
        n_markets=1,
        n_hotels=4,
        segments=[Purpose(name="business", share=0.5, differences=differences, errors=[0] * 7)],
    )


def market_of(model, hotels=HOTELS, **named):
    facts = {name: as_array(hotels[name]) for name in hotels.columns[1:6]}
    known = hotels.assign(
        status="for sale",
        price=hotels["usual_price"].fillna(110),
        price_source="recent",
        bookings=5 * hotels["usual_price"].notna(),
        usual_price=hotels["usual_price"].fillna(110),
        appeal=0.0,
        error_below=0.1,
        error_above=0.1,
    )
    rows = Hotels.of(known, characteristics=facts, **named)
    return Market(CityModel(model, "Avonby", "2025-W15", date(2025, 4, 7), "sales", rows))


def by_id(ranking, column):
    return dict(zip(ranking["hotel_id"], ranking[column], strict=True))


@pytest.mark.parametrize("form", ["log", "linear"])
@pytest.mark.parametrize("purpose", [None, "business"])
def test_it_agrees_with_the_market_on_affinities_and_dates(form, purpose):
    effects = {"purpose business": np.r_[0, 0.9, 0, 0], "weekend": np.r_[-0.8, 0, 0, 0]}
    small = dict.fromkeys(effects, np.full(4, 0.1))
    market = market_of(model_of(form), effects=effects, effect_errors=small, price_shifts=small)
    plain = market_of(model_of(form))
    for day in (9, 11):
        trip, prices = Trip(date(2025, 4, day)), {1: 75, 2: 160, 4: 90}
        full = market.rank(purpose, prices=prices, trip=trip)
        live = market.rank_offers(prices, purpose, trip=trip)
        assert live["hotel_id"].astype(int).tolist() == full["hotel_id"].astype(int).tolist()
        columns = ["utility", "advantage", "value"]
        np.testing.assert_allclose(live[columns], full[columns], atol=1e-9)
        extra = live.set_index("hotel_id")["utility"]
        extra -= plain.rank_offers(prices, purpose).set_index("hotel_id")["utility"]
        assert extra[[*"124"]].tolist() == pytest.approx(
            [-0.8 * (day == 11), 0.9 * bool(purpose), 0]
        )


def test_what_is_sent_scores_as_if_it_were_stored():
    model, offers = (
        model_of(),
        HOTELS.assign(price=[*PRICES.values()], floor_area=[15, 40, 20, np.nan]),
    )
    stored = market_of(model, offers).rank_offers(PRICES, "business")
    changed = HOTELS.assign(stars=[4, 1, 1, np.nan], type=["Resort", "Inn", "Inn", None])
    for known in (changed, HOTELS[:0]):
        sent = market_of(model, known).rank_offers(
            offers.assign(type=offers["type"].str.upper()), "business"
        )
        assert by_id(sent, "utility") == pytest.approx(by_id(stored, "utility"))
        assert sent["is_known"].tolist() == [bool(len(known))] * 4


def test_nothing_sent_or_zero_stars_leaves_what_is_stored():
    market = market_of(model_of())
    offers = pd.DataFrame({"hotel_id": [*PRICES], "price": [*PRICES.values()]})
    offers["stars"] = pd.array([0, 0, None, None], "Int64")
    pd.testing.assert_frame_equal(market.rank_offers(offers), market.rank_offers(PRICES))


def test_reasons_are_true_and_suit_the_traveller():
    market, prices = market_of(model_of()), PRICES | {"003": 80, "001": 60, "new": 900}
    market = Market(market.model, Settings(labels={"type": "Kind"}))
    assert by_id(market.rank_offers(prices), "reasons") == {
        "001": ["45% cheaper than the typical offer"],
        "002": ["Near a beach", "Kind: Resort"],  # three hotels' stars make no average
        "003": ["27% cheaper than the typical offer"],
        "004": [],  # its stand-in for `beach` is 0.9
        "new": [],
    }
    reasons = by_id(market.rank_offers({"002": 150, "001": 150}, "business"), "reasons")
    assert reasons["002"] == ["Kind: Resort"]


def test_exact_ties_go_by_the_stored_ids_however_they_are_sent():
    twins = HOTELS.iloc[[0, 0]].assign(hotel_id=["009", "010"])
    assert market_of(model_of(), twins).rank_offers({10: 80, 9: 80})["hotel_id"][0] == "9"


def test_an_assumed_price_effect_counts_but_gives_no_money():
    ranking = market_of(model_of(is_identified=False)).rank_offers({"a": 200, "b": 100})
    assert ranking["advantage"].tolist() == pytest.approx([np.log(4), -np.log(4)])
    assert ranking["value"].isna().all()


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("price", 0),
        ("price", None),
        ("price", "x"),
        ("stars", 9),
        ("floor_area", 0),
        ("hotel_id", None),
    ],
)
def test_a_bad_offer_is_named(column, value):
    offers = pd.DataFrame(
        [good := {"hotel_id": "a", "price": 1}, good | {"hotel_id": "b"} | {column: value}]
    )
    with pytest.raises(InputError, match=rf"offers\[1\]\S*\.{column}"):
        market_of(model_of()).rank_offers(offers)


@pytest.mark.parametrize("ids", [[1, "001"], ["0016", 16.0], ["new", "NEW"]])
def test_two_spellings_of_an_id_are_one_hotel(ids):
    market, offers = market_of(model_of()), pd.DataFrame({"hotel_id": ids, "price": [90, 80]})
    with pytest.raises(InputError, match=r"once.*offers\[1\].hotel_id"):
        market.rank_offers(offers)
    both = market.rank_offers(offers.assign(offer_id=["flexible", "prepaid"]))
    assert both["offer_id"].tolist() == ["prepaid", "flexible"]
