"""The measures of a search log, given a stand-in for the model: true utility, with noise."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from stayrank.evaluation.searches.experiments import read_experiment
from stayrank.evaluation.searches.exposure import buried_hotels
from stayrank.evaluation.searches.outcomes import outcomes
from stayrank.evaluation.searches.relevance import relevance
from stayrank.evaluation.searches.slates import Slates
from stayrank.simulate.searches import Traffic, simulate_searches


def judge(measure, log, rows=None):
    rows = log.searches if rows is None else rows
    quality = log.hotels.set_index("hotel_id")["quality"]
    quality += np.random.default_rng(0).normal(0, 0.2, len(quality))
    ours = rows["hotel_id"].map(quality) + log.traffic.price_weight * np.log(rows["price"])
    scores = {"stayrank": ours, "as shown": -rows["position"], "cheapest": -rows["price"]}
    scores = pd.DataFrame(scores | {"random": 0}, dtype=float)
    return measure(Slates(rows), scores, log.traffic.attention(rows["position"].to_numpy())), scores


@pytest.fixture(scope="module")
def log():
    traffic = Traffic(searches=12_000, shown=15, random_share=0.3, challenger_share=0.5)
    return simulate_searches(traffic)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2)), min_size=1, max_size=50))
def test_ndcg_agrees_with_scikit_learn_also_on_ties(hotels):
    score, outcome = np.array([(0, 1), *hotels] * 2).T
    search = np.repeat(["a", "b"], len(hotels) + 1)
    rows = pd.DataFrame({"search_id": search, "clicked": outcome > 0, "booked": outcome > 1})
    rows = rows.assign(city="Dunmere", searched_at=pd.Timestamp("2025-01-06"))
    ours = relevance(Slates(rows), pd.DataFrame({"stayrank": score}), np.zeros(len(rows))).iloc[0]
    expected = ndcg_score(
        (2.0 ** np.array([0, 1, 5]) - 1)[outcome].reshape(2, -1), score.reshape(2, -1), k=38
    )
    assert ours[["ndcg", "corrected"]].tolist() == pytest.approx([expected] * 2)


def test_the_correction_takes_away_the_credit_for_being_shown_first(log):
    scores, _ = judge(relevance, log, log.searches[log.searches["random_order"]])
    shown, chance = scores.loc["as shown"], scores.loc["random"]
    assert shown["ndcg_low"] > chance["ndcg_high"]
    assert shown["corrected_low"] < chance["corrected"] < shown["corrected_high"]
    assert scores["corrected"].idxmax() == "stayrank"


def test_shuffled_searches_are_not_held_against_the_sites_ranker(log):
    ranked = log.searches[~log.searches["random_order"]]
    leads = [judge(relevance, log, rows)[0]["lead"] for rows in (log.searches, ranked)]
    assert leads[0]["as shown"] == pytest.approx(leads[1]["as shown"])


def test_intervals_for_unseen_orders_cover_nine_in_ten():
    covered, errors = [], []
    for seed in range(50):
        log = simulate_searches(Traffic(seed=seed, searches=2_500, shown=10, random_share=0.6))
        (found, obstacle), scores = judge(outcomes, log)
        assert obstacle is None
        for method in ("stayrank", "cheapest"):
            for name, truth in log.expected(scores[method]).items():
                row = found.loc[method]
                covered.append(row[f"{name}_low"] < truth < row[f"{name}_high"])
                errors.append(row[name] / truth - 1)
    assert 0.85 <= np.mean(covered) <= 0.95
    assert abs(np.mean(errors)) < 0.02


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda rows: rows.assign(random_order=False), "No search was shown in random order"),
        (lambda rows: rows[rows.groupby("search_id")["clicked"].transform("any")], "no click"),
        (lambda rows: rows.head(3_000), "It takes 200"),
        (lambda rows: rows.assign(random_order=True), "are not in random order"),
    ],
)
def test_a_log_that_cannot_give_rates_says_why(log, change, reason):
    (found, obstacle), _ = judge(outcomes, log, change(log.searches))
    assert reason in obstacle
    assert found.columns.empty


def test_revenue_is_not_summed_over_currencies(log):
    rows = log.searches.assign(currency=np.where(log.searches["city"] == "Bellhaven", "JPY", "EUR"))
    (found, _), _ = judge(outcomes, log, rows)
    assert "bookings" in found
    assert "revenue" not in found


def test_an_ab_test_is_read_out_and_uneven_arms_are_named(log):
    arms, warnings = read_experiment(Slates(log.searches))
    assert warnings == []
    assert arms["variant"].tolist() == ["control", "challenger"]
    ranked = log.searches.dropna(subset="variant")
    rates = ranked.groupby("variant")["clicked"].mean() * 15
    assert arms["clicks"].tolist() == pytest.approx(rates[arms["variant"]].tolist())
    assert arms["clicks_gain"][1] == pytest.approx(rates["challenger"] / rates["control"] - 1)
    assert arms["clicks_gain_low"][1] > 0

    lost = (ranked["variant"] == "challenger") & ranked["search_id"].str.endswith(("0", "1"))
    assert "arms are uneven" in read_experiment(Slates(ranked[~lost]))[1][0]
    early = ranked["searched_at"] < "2025-02-15"
    arms, warnings = read_experiment(Slates(ranked[early == (ranked["variant"] == "control")]))
    assert "did not run beside" in warnings[0]
    assert "clicks_gain" not in arms


def test_buried_hotels_are_good_and_pay_little_commission():
    log = simulate_searches(Traffic(searches=2_000))
    truth = log.truth().join(log.hotels.set_index("hotel_id")["commission"])
    utility = log.searches["hotel_id"].map(truth["utility"]).to_numpy()
    buried = truth.loc[buried_hotels(Slates(log.searches), utility)["hotel_id"]]
    assert len(buried) > 5
    assert (buried["advantage"] > 0).all()
    assert buried["commission"].mean() < truth["commission"].quantile(0.3)
