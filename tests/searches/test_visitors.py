"""What a visitor's earlier searches do to an order, and what they may not."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from search_logs import CITY, cities, plain_log, whole_fit, whole_log

from stayrank.errors import InputError
from stayrank.model import SeenOffer, Traveller, match_offers, score
from stayrank.model.history import recall
from stayrank.model.premiums import PREMIUM
from stayrank.searches.log import gather
from stayrank.searches.visitors import visitors_histories


def returning_visitor():
    """The rows of a visitor who searched three times, and clicked the first time."""
    log = whole_log()
    clicked_first = log["visitor_id"][log["clicked"] & log["search_id"].str.endswith("-0")]
    third = log[log["search_id"].str.endswith("-2") & log["visitor_id"].isin(clicked_first)]
    return log[log["visitor_id"] == third["visitor_id"].iloc[0]].reset_index(drop=True)


def seen(rows):
    return [SeenOffer(*row) for row in rows[["hotel_id", "price", "clicked"]].to_numpy().tolist()]


def test_each_search_is_scored_from_the_earlier_ones_only():
    rows, scored = returning_visitor(), cities(whole_fit()).score
    number = rows["search_id"].str[-1].astype(int)
    utility = scored(rows)["utility"]
    strangers = scored(rows.drop(columns="visitor_id"))["utility"]
    assert utility[number == 0].equals(strangers[number == 0])
    assert not np.allclose(utility[number == 1], strangers[number == 1])
    flipped = scored(rows.assign(clicked=rows["clicked"] ^ (number >= 1)))["utility"]
    assert flipped[number <= 1].equals(utility[number <= 1])
    assert not np.allclose(flipped[number == 2], utility[number == 2])
    assert scored(rows[::-1])["utility"].sort_index().tolist() == pytest.approx(utility.tolist())


def test_the_fit_and_a_request_read_a_history_alike():
    rows, model = returning_visitor(), cities(whole_fit()).model(CITY)
    others = plain_log().head(12_000)
    others = others[others["visitor_id"] != rows["visitor_id"][0]]
    log = gather([rows, others], model.as_of + timedelta(days=1))
    columns, leans = visitors_histories(log, np.zeros((len(log.hotels), 0)))
    is_last = rows["search_id"].str.endswith("-2")
    last = rows[is_last]
    offers = match_offers(model, last["hotel_id"].tolist(), last["price"].tolist())
    recalled = recall(model, offers, seen(rows[~is_last]))
    utility = np.array(model.tastes.history.weights) @ columns(last.index.to_numpy())
    was_shown = last["hotel_id"].isin(rows["hotel_id"][~is_last]).to_numpy()
    assert recalled.utility[was_shown] == pytest.approx(utility[was_shown], abs=1e-4)
    assert recalled.traits["lean to price"] == pytest.approx(leans[2, 0], abs=1e-4)


def test_clicks_on_dear_offers_reveal_a_visitor_who_minds_price_less():
    model = cities(whole_fit()).model(CITY)
    ids, prices = model.hotels.hotel_id.tolist(), model.hotels.price
    offers = match_offers(model, ids, prices)

    def liking_for_dear(clicked):
        history = [SeenOffer(f"elsewhere {p}", p, p in clicked) for p in (60, 70, 130, 260, 300)]
        utility = score(model, offers, Traveller(history=history)).utility
        return np.polyfit(np.log(prices), utility, 1)[0]

    assert liking_for_dear((260, 300)) > liking_for_dear(()) > liking_for_dear((60, 70))


@pytest.mark.parametrize("price", [0, None, float("inf")])
def test_an_earlier_offer_without_a_price_is_refused(price):
    model = cities(whole_fit()).model(CITY)
    offers = match_offers(model, ["00001", "00002"], [100, 120])
    with pytest.raises(InputError, match="price above zero"):
        score(model, offers, Traveller(history=[SeenOffer("00001", price, True)]))


@pytest.mark.parametrize("city", [CITY, "Elsewhere"])
def test_a_higher_price_never_gains_and_the_fair_price_is_where_the_advantage_ends(city):
    choices, rng = whole_fit(), np.random.default_rng(0)
    assert choices.model.terms[-1].column == PREMIUM
    strong = {
        "weights": [*choices.model.weights[:-1], 2.0],
        "stated_reach": 0.3,
        "history": choices.model.history.model_copy(update={"weights": [1, 0.5, -0.5, -6]}),
    }
    tastes = choices.model.model_copy(update=strong)
    model = cities(type(choices)(tastes, choices.hotels, choices.days)).model(city)
    ids = ["00001", "00002", "00003", "new", "newer", "newest"]
    for _ in range(40):
        prices, stated = rng.uniform(50, 300, (2, len(ids)))
        stated[rng.random(len(ids)) < 0.5] = np.nan
        earlier = rng.choice([*ids, "other"], 3)
        traveller = Traveller(history=[SeenOffer(id, rng.uniform(50, 300), True) for id in earlier])
        one = rng.integers(len(ids))

        def at(price, prices=prices, stated=stated, traveller=traveller, one=one):
            asked = np.where(np.arange(len(ids)) == one, price, prices)
            offers = match_offers(model, ids, asked, {"usual_price": stated})
            return score(model, offers, traveller, parts=True)

        steps = [at(prices[one] * factor) for factor in (1, 1.05, 1.5, 4)]
        assert pd.Series([step.rank[one] for step in steps]).is_monotonic_increasing
        assert pd.Series([step.value[one] for step in steps]).is_monotonic_decreasing
        assert sum(steps[0].parts.value.values()) == pytest.approx(steps[0].value)
        if city == CITY:
            assert steps[2].fair_price[one] == pytest.approx(steps[0].fair_price[one])
            assert at(steps[0].fair_price[one]).advantage[one] == pytest.approx(0, abs=1e-6)
