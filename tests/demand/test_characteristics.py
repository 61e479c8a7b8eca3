"""A characteristic is credited only with what is known of it, and only if it is a quality."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import fitted_market

from benchmarks.demand_recovery import LOG_WORLD, world_panel
from stayrank.config.demand import DemandSettings
from stayrank.demand.estimation.groups import group_characteristics
from stayrank.demand.fit import fit_demand
from stayrank.errors import SettingsError
from stayrank.model.terms import Term
from stayrank.model.travellers import Traveller

LOGIT = DemandSettings(model="logit")


@pytest.fixture(scope="module")
def panel():
    return world_panel(LOG_WORLD(weeks=6, business_share=0.4))


def with_columns(panel, **columns):
    return replace(panel, hotels=panel.hotels.assign(**columns))


def usual_sales(panel):
    return panel.markets.groupby("hotel_id")["room_nights"].transform("sum").astype(float)


def test_a_rating_of_zero_is_unknown_and_adds_nothing():
    term = Term(column="review_scores_rating", group="reviews", form="value", typical=4.5)
    hotels = pd.DataFrame({"review_scores_rating": [0, np.nan, 5]})
    assert term.is_known(hotels).tolist() == [False, False, True]
    assert (term.values(hotels) - term.centre).tolist() == [0, 0, 0.5]


def test_being_unrated_is_not_credited_to_the_rating(panel):
    is_unrated = panel.codes("hotel") % 4 == 0
    sales = {n: panel.markets[n] * np.where(is_unrated, 0.2, 1) for n in ("room_nights", "share")}
    panel = replace(panel, markets=panel.markets.assign(**sales))
    zeros, nulls = (
        with_columns(panel, rating=panel.hotels["rating"].mask(is_unrated, none))
        for none in (0, np.nan)
    )
    model = fit_demand(zeros, LOGIT)
    assert model == fit_demand(nulls, LOGIT)
    weights = model.coefficients().set_index("term")["estimate"]
    assert weights["rating"] == pytest.approx(0.6, abs=0.2)
    assert weights["rating unknown"] < -1
    assert "rating unknown" not in set(model.willingness_to_pay()["term"])

    model = model.model_copy(update={"segments": []})
    market = fitted_market(model, zeros)
    typical = next(term.typical for term in model.terms if term.name == "rating")
    rated = market.hotels.assign(rating=market.hotels["rating"].replace(0, typical))
    assert (market.hotels["rating"] == 0).any()
    np.testing.assert_allclose(market.shares_if(rated), market.shares)


def test_no_traveller_prefers_a_worse_rating(panel):
    model = fit_demand(with_columns(panel, rating=6 - panel.hotels["rating"]), LOGIT)
    position = [term.name for term in model.terms].index("rating")
    assert model.weights[position] == 0
    assert min(model.of(Traveller(name)).weights[position] for name in ("business", "leisure")) == 0
    assert "no weight" in model.notes[-1]


def test_counts_that_follow_sales_are_controls(panel):
    model = fit_demand(with_columns(panel, hearts=usual_sales(panel) // 3), LOGIT)
    (term,) = (term for term in model.terms if term.column == "hearts")
    assert (term.group, term.is_valued) == ("sales", False)
    assert "hearts" not in set(model.willingness_to_pay()["term"])
    assert "Not counted as quality, since they reflect sales: hearts." in model.notes


def test_columns_are_filed_by_what_they_are(panel):
    names = {
        "sales": "number_of_reviews_ltm reviews_per_month log_review_count ratingCount "
        "reviews n_bookings availability_365",
        "reviews": "review_scores_rating review_scores_location guestRating review_rating",
        "location": "neighbourhood_group_cleansed district distance_to_centre beach",
        "service": "stars star_rating amenities operating_years room_type minimum_stay",
        "size": "rooms",
    }
    right = {name: group for group, listed in names.items() for name in listed.split()}
    panel = with_columns(panel, **{name: 1.0 for name in right if name not in panel.hotels})
    groups = group_characteristics(panel, {})
    assert {name: groups[name] for name in right} == right
    assert group_characteristics(panel, {"reviews": "service"})["reviews"] == "service"
    with pytest.raises(SettingsError, match="district"):
        fit_demand(panel, DemandSettings(groups={"distrct": "location"}))
