from dataclasses import replace
from datetime import date

import numpy as np

from stayrank.model import CityModel, Hotels, Tastes
from stayrank.model.prices import PriceEvidence
from stayrank.model.terms import Term
from stayrank.ranking.explain import explain_hotel
from stayrank.ranking.features import for_reading

GROUPS = {
    "aspect_food": "reviews",
    "aspect_noise": "reviews",
    "aspect_rooms": "reviews",
    "smog": "review_text",
    "syllables": "review_text",
    "pool_m": "service",
}


def city(appeal):
    tastes = Tastes(
        kind="logit",
        terms=[Term(column=name, group=group, form="value") for name, group in GROUPS.items()],
        weights=[0.1] * 6,
        price_coefficient=-2,
        price_form="log",
        covariance=np.zeros((7, 7)).tolist(),
        price=PriceEvidence(is_identified=True, verdict=""),
        n_markets=1,
        n_hotels=4,
    )
    facts = dict.fromkeys(GROUPS, np.r_[0.5, 0, 0, 0])
    facts["praised_for"] = np.array(["food", "", "", ""], object)
    facts["criticised_for"] = np.array(["noise", "", "", ""], object)
    prices = np.r_[100.0, 80, 100, 150]
    columns = {"hotel_id": [*"abcd"], "status": "for sale", "price_source": "rate", "bookings": 9}
    columns |= {"price": prices, "usual_price": prices, "appeal": [appeal, 0, 0, 0]}
    hotels = Hotels.of(columns | {"error_below": 0.1, "error_above": 0.1}, characteristics=facts)
    return CityModel(tastes, "Avonby", "2025-W15", date(2025, 4, 7), "occupancy", hotels)


def test_an_aspect_is_named_only_where_reviews_bear_it_out_and_readability_is_one_line():
    found = explain_hotel(city(0), "a", labels={"pool_m": "length of the pool"})
    lines = for_reading(found.features).set_index("what")["adds"]
    shares = (lines / lines["Length of the pool"]).round(6).to_dict()
    assert shares == {
        "Guests praise the food": 1,
        "What else guests say": 2,  # its noise counts for it, although guests complain of that
        "How its reviews read": 2,
        "Length of the pool": 1,
    }
    assert f"{100 * np.exp(0.15):.2f}. That is its fair price" in found.summary[1]


def test_a_level_below_the_rivals_mean_that_adds_value_is_shown_with_what_that_mean_counts_as():
    plain = city(0)
    terms = [Term(column="rooms_size", group="service", form="log", typical=20)]
    curved = {"terms": terms, "weights": [1.0], "covariance": np.zeros((2, 2)).tolist()}
    hotels = replace(plain.hotels, characteristics={"rooms_size": np.r_[22.0, 10, 20, 45]})
    model = replace(plain, tastes=plain.tastes.model_copy(update=curved), hotels=hotels)
    between, above = (for_reading(explain_hotel(model, one).features).iloc[0] for one in "ad")
    assert between["adds"] > 0
    assert (between["this hotel"], between["its rivals"]) == ("22", "25, which counts as 21.1")
    assert above["its rivals"] == "17.3"


def test_a_fair_price_beyond_all_prices_seen_is_put_in_words_and_stored_whole():
    dear, cheap = (explain_hotel(city(appeal), "a") for appeal in (3.7, -4.3))
    assert "over twice its price" in dear.summary[1]
    assert "under half its price" in cheap.summary[1]
    np.testing.assert_allclose(dear.hotel["fair_price"], 100 * np.exp(2))
