import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stayrank.demand.model import DemandModel
from stayrank.errors import InputError
from stayrank.model.prices import PriceEvidence
from stayrank.model.tastes import Purpose
from stayrank.model.terms import Term, matrix
from stayrank.model.travellers import Trip
from stayrank.ranking.live import Scorer
from stayrank.ranking.personal import Market
from stayrank.ranking.scores import valued
from stayrank.schemas.rankings import RANKINGS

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


def scorer_of(model, hotels=HOTELS):
    return Scorer(model, hotels, matrix(TERMS, hotels) @ (model.weights * valued(model)[1:]))


def by_id(ranking, column):
    return dict(zip(ranking["hotel_id"], ranking[column], strict=True))


@given(
    st.sampled_from(["log", "linear"]),
    st.sampled_from([-2.0, -1e-12, 0.0]),
    st.lists(st.sampled_from([80, 100]) | st.floats(0.001, 1e6), min_size=6, max_size=6),
    st.integers(0, 5),
    st.floats(1, 1e3),
    st.sampled_from([None, "business"]),
)
def test_a_higher_price_never_improves_a_rank(form, slope, prices, raised, factor, purpose):
    scorer, ids = scorer_of(model_of(form, slope)), [*PRICES, "new", "newer"]
    before = scorer.score(ids, prices, purpose=purpose).rank
    prices[raised] *= factor
    after = scorer.score(ids, prices, purpose=purpose).rank
    assert after[raised] >= before[raised]
    assert sorted(after) == [1, 2, 3, 4, 5, 6]
    assert (scorer.score(ids[::-1], prices[::-1], purpose=purpose).rank[::-1] == after).all()


@pytest.mark.parametrize("form", ["log", "linear"])
@pytest.mark.parametrize("purpose", [None, "business"])
def test_it_agrees_with_the_market_on_affinities_and_dates(form, purpose):
    facts = HOTELS.drop(columns=["hotel_id", "usual_price"]).to_json(orient="records")
    rows = pd.DataFrame(
        {
            "hotel_id": HOTELS["hotel_id"],
            "utility": [0.3, 0.1, -0.2, 0.0],
            "price": [*PRICES.values()],
            "usual_price": 100.0,
            "bookings": 5,
            "characteristics": [*map(json.dumps, json.loads(facts))],
            "affinities": [None, '{"business": [0.9, 0.1]}', None, None],
            "calendar": ['{"weekend": [-0.8, 0.1, 0]}', None, None, None],
            "quality_error": 0.1,
            "evidence": "sales",
            "as_of": pd.Timestamp("2025-04-07"),
        }
    )
    market = Market(rows.reindex(columns=RANKINGS.names), model_of(form))
    for day in (9, 11):
        trip, prices = Trip(date(2025, 4, day)), {1: 75, 2: 160, 4: 90}
        full = market.rank(purpose, prices=prices, trip=trip)
        live = market.rank_offers(prices, purpose, trip=trip)
        assert live["hotel_id"].astype(int).tolist() == full["hotel_id"].astype(int).tolist()
        columns = ["utility", "advantage", "value"]
        np.testing.assert_allclose(live[columns], full[columns], atol=1e-9)


def test_what_is_sent_scores_as_if_it_were_stored():
    model, offers = (
        model_of(),
        HOTELS.assign(price=[*PRICES.values()], floor_area=[15, 40, 20, np.nan]),
    )
    stored = scorer_of(model, offers).rank(PRICES, "business")
    changed = HOTELS.assign(stars=[4, 1, 1, np.nan], type=["Resort", "Inn", "Inn", None])
    for known in (changed, HOTELS[:0]):
        sent = scorer_of(model, known).rank(
            offers.assign(type=offers["type"].str.upper()), "business"
        )
        assert by_id(sent, "utility") == pytest.approx(by_id(stored, "utility"))
        assert sent["is_known"].tolist() == [bool(len(known))] * 4


def test_nothing_sent_or_zero_stars_leaves_what_is_stored():
    scorer = scorer_of(model_of())
    offers = pd.DataFrame({"hotel_id": [*PRICES], "price": [*PRICES.values()]})
    offers["stars"] = pd.array([0, 0, None, None], "Int64")
    pd.testing.assert_frame_equal(scorer.rank(offers), scorer.rank(PRICES))


def test_reasons_are_true_and_suit_the_traveller():
    scorer, prices = scorer_of(model_of()), PRICES | {"003": 80, "001": 60, "new": 900}
    assert by_id(scorer.rank(prices), "reasons") == {
        "001": ["45% cheaper than the typical offer"],
        "002": ["More stars than average", "Near a beach", "Type: Resort"],
        "003": ["27% cheaper than the typical offer"],
        "004": ["Ranked by its price and features"],  # its stand-in for `beach` is 0.9
        "new": ["Ranked by its price and features"],
    }
    reasons = by_id(scorer.rank({"002": 150, "001": 150}, "business"), "reasons")
    assert reasons["002"] == [
        "25% below its usual price",
        "More stars than average",
        "Type: Resort",
    ]
    assert scorer.rank({"001": 60})["reasons"][0] == ["At about its usual price"]


def test_exact_ties_go_by_the_stored_ids_however_they_are_sent():
    twins = HOTELS.iloc[[0, 0]].assign(hotel_id=["009", "010"])
    assert scorer_of(model_of(), twins).score([10, 9], [80, 80]).rank.tolist() == [2, 1]


def test_an_assumed_price_effect_counts_but_gives_no_money():
    ranking = scorer_of(model_of(is_identified=False)).rank({"a": 200, "b": 100})
    assert ranking["advantage"].tolist() == pytest.approx([np.log(2), -np.log(2)])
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
    offers = pd.DataFrame([good := {"hotel_id": "a", "price": 1}, good | {column: value}])
    with pytest.raises(InputError, match=rf"offers\[1\]\S*\.{column}"):
        scorer_of(model_of()).rank(offers)
