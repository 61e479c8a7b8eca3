from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks.searches_recovery import measure
from stayrank.config import Settings
from stayrank.model.travellers import Traveller, Trip
from stayrank.searches.city_models import SearchedCities
from stayrank.searches.fit import fit_choices
from stayrank.simulate.searches import Traffic, simulate_searches

SMALL = Traffic(searches=6_000, cities=2, hotels=30, shown=15, random_share=0.2)


@cache
def log_of(**changes):
    return simulate_searches(replace(SMALL, **changes)).searches.drop(columns="cost")


@cache
def fitted():
    return fit_choices(log_of(), Settings())


def standing(choices):
    """Every hotel's rank in its city, at one set of prices."""
    offers = log_of().drop_duplicates("hotel_id")[["city", "hotel_id", "price"]]
    return order_searches(choices, offers.assign(search_id=offers["city"])).set_index("hotel_id")[
        "rank"
    ]


def order_searches(choices, rows):
    cities = SearchedCities(choices, choices.days["date"].max().date())
    return rows[["hotel_id"]].join(cities.score(rows))


def test_it_recovers_value_where_the_site_sells_position():
    found = measure(simulate_searches(Traffic(seed=7)))
    assert found["surplus"] >= 0.9 > found["best-sellers' surplus"]
    assert found["price weight / truth"] == pytest.approx(1, abs=0.1)
    assert found["tenth place / truth"] == pytest.approx(1, abs=0.2)


def test_it_says_what_identifies_position():
    assert fitted().model.attention.basis == "random order"
    assert fit_choices(log_of(random_share=0), Settings()).model.attention.basis == "own moves"
    fixed = log_of(shown=30, random_share=0)
    fixed = fixed.assign(position=fixed["hotel_id"].astype(int) % 30 + 1)
    assert "Nothing identifies position" in fit_choices(fixed, Settings()).model.attention.verdict


def test_prices_that_never_move_identify_nothing():
    still = log_of().assign(price=log_of()["usual_price"])
    model = fit_choices(still, Settings()).model
    assert (model.price.basis, model.price_coefficient, model.star) == ("assumed", -2, None)
    model = fit_choices(still, Settings(demand={"elasticity": -1.2})).model
    assert (model.price.basis, model.price_coefficient) == ("set", -1.2)
    assert "the elasticity that you set" in " ".join(model.notes)


def test_a_cost_shifter_removes_the_bias_of_prices_that_follow_demand():
    searches = simulate_searches(replace(SMALL, searches=20_000, demand_shock=0.3)).searches
    biased = fit_choices(searches.drop(columns="cost"), Settings()).model
    model = fit_choices(searches, Settings()).model
    assert "own moves" in biased.price.verdict
    assert "cost shifter (F" in model.price.verdict
    assert biased.price.interval[0] > SMALL.price_weight
    assert model.price.interval[0] < SMALL.price_weight < model.price.interval[1]


def test_tastes_vary_with_purpose_and_party():
    model = fit_choices(log_of(searches=30_000), Settings()).model
    business, leisure = (model.of(Traveller(p)).price_coefficient for p in ("business", "leisure"))
    assert leisure < business < 0
    beach = [term.name for term in model.terms].index("beach")
    family, couple = (model.of(Traveller(trip=Trip(children=n))).weights[beach] for n in (2, 0))
    assert family > couple + 0.1


def test_a_curve_is_kept_only_where_it_predicts():
    def bend(searches):
        model = fit_choices(searches, Settings()).model
        pairs = zip(model.terms, model.weights, strict=True)
        return min(weight for term, weight in pairs if term.column == "noise" and term.bend)

    rng = np.random.default_rng(0)
    noise = rng.uniform(-1, 1, len(log_of()))
    assert abs(bend(log_of().assign(noise=noise))) < 0.3
    # Clicked rows are given values near zero, so the effect rises and then falls.
    assert (
        bend(log_of().assign(noise=np.where(log_of()["clicked"], noise * abs(noise), noise))) < -1
    )


def test_row_order_and_a_currency_change_no_rank():
    searches = log_of().sample(frac=1, random_state=0)
    factor = np.where(searches["city"] == searches["city"].min(), 150, 1)
    other = searches.assign(
        price=searches["price"] * factor, usual_price=searches["usual_price"] * factor
    )
    assert standing(fit_choices(other, Settings())).equals(standing(fitted()))


@pytest.mark.parametrize("kind", ["one night", "one query", "never books"])
def test_one_automated_client_does_not_decide_a_ranking(kind):
    searches, before, rng = log_of(), standing(fitted()), np.random.default_rng(0)
    worst = before.idxmax()
    showing = searches.loc[searches["hotel_id"] == worst, "search_id"].to_numpy()
    copies = pd.DataFrame({"search_id": rng.choice(showing, 3_000)}).reset_index().merge(searches)
    is_it = copies["hotel_id"] == worst
    copies = copies.assign(search_id="bot" + copies.pop("index").astype(str), clicked=is_it)
    copies["booked"] = is_it & (kind != "never books")
    if kind == "one night":
        copies["searched_at"] = searches["searched_at"].max()
    if kind == "one query":
        copies = copies.assign(nights=1, adults=2, children=0, rooms=1, purpose="leisure")
    choices = fit_choices(pd.concat([searches, copies], ignore_index=True), Settings())
    assert "look automated" in " ".join(choices.model.notes)
    assert standing(choices)[worst] > 15
    assert "look automated" not in " ".join(fitted().model.notes)


@pytest.mark.parametrize("unknown", [{}, {"hotel_id": "new"}, {"city": "Elsewhere"}])
@pytest.mark.parametrize("has_usual_prices", [True, False])
def test_a_higher_price_never_improves_a_rank(unknown, has_usual_prices):
    rows, rng = (
        log_of().head(3_000).drop(columns=["position", "clicked", "booked"]),
        np.random.default_rng(1),
    )
    rows = rows.assign(**{name: rows[name] + suffix for name, suffix in unknown.items()})
    rows["usual_price"] = rows["usual_price"].where(
        (rng.random(len(rows)) < 0.7) & has_usual_prices
    )
    one = rows.groupby("search_id").sample(1, random_state=0).index
    before = order_searches(fitted(), rows)["rank"][one]
    for factor in (1.01, 1.5, 10):
        dearer = rows.assign(price=rows["price"].mask(rows.index.isin(one), rows["price"] * factor))
        after = order_searches(fitted(), dearer)["rank"][one]
        assert (after >= before).all()
        before = after
    assert before.mean() > 10
