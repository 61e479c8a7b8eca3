import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import ndcg_score

from stayrank.evaluation import measures
from stayrank.evaluation.backtest import summarise
from stayrank.forecast.rates import CityBookings, Forecast, Weighting
from stayrank.model import intervals


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(1, 30)), min_size=2, max_size=25))
def test_ndcg_agrees_with_scikit_learn_also_on_ties(hotels):
    scores, gains = zip(*hotels, strict=True)
    ours = measures.ndcg(pd.Series(scores), pd.Series(gains))
    assert ours == pytest.approx(ndcg_score([gains], [scores], k=10))


def test_a_hotel_that_was_not_ranked_still_counts_in_the_ideal():
    assert measures.ndcg(pd.Series({"a": 1}), pd.Series({"a": 1, "new": 1})) == pytest.approx(
        1 / (1 + 1 / np.log2(3))
    )


def test_surplus_is_one_for_the_truth_and_zero_for_chance():
    truth = pd.Series(np.arange(30.0) ** 2)
    assert measures.surplus_share(truth, truth) == pytest.approx(1)
    assert measures.surplus_share(0 * truth, truth) == pytest.approx(0)
    assert np.isnan(measures.surplus_share(truth[:10], truth[:10]))


def test_churn_and_spread_describe_the_top_ten():
    before = pd.Series(np.arange(20.0))
    assert measures.churn(before, before.mask(before < 2, 99)) == pytest.approx(0.2)
    assert measures.mean_and_spread(before, before) == pytest.approx((14.5, np.arange(10).std()))


def test_the_backtests_interval_is_that_of_the_weekly_means():
    scores = np.random.default_rng(0).uniform(0.4, 0.8, (6, 3))
    ours = pd.DataFrame(scores).stack().rename_axis(["week", "city"]).reset_index(name="ndcg")
    both = [ours.assign(method="stayrank"), ours.assign(method="other", ndcg=ours["ndcg"] - 0.1)]
    unused = ["true_surplus", "price", "price_spread", "stars", "stars_spread", "churn"]
    markets = pd.concat(both, ignore_index=True).assign(**dict.fromkeys(unused, np.nan))
    summary = summarise(markets).set_index("method")
    expected = stats.ttest_1samp(scores.mean(axis=1), 0).confidence_interval(0.9)
    assert summary.loc["stayrank", ["ndcg_low", "ndcg_high"]].tolist() == pytest.approx(expected)
    assert summary.loc["other", ["lead_low", "lead_high"]].tolist() == pytest.approx([0.1, 0.1])


def test_intervals_cover_nine_in_ten_when_the_errors_are_right():
    rng = np.random.default_rng(0)
    utility, error = rng.normal(0, 0.6, 60), rng.uniform(0.1, 0.4, 60)
    truth = utility + error * rng.normal(size=(2000, 60))
    best, worst = intervals.rank_interval(utility, np.array([error, error]))
    ranks = stats.rankdata(-truth, axis=1)
    assert np.mean((best <= ranks) & (ranks <= worst)) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("spread", [0.1, 0.4])
def test_trial_forecasts_recover_how_far_rates_drift(spread):
    rng, as_of = np.random.default_rng(1), pd.Timestamp("2025-06-02")
    counts = rng.poisson(25 * np.exp(rng.normal(0, spread, (20, 100))))
    week, hotel = np.divmod(np.arange(counts.size).repeat(counts.ravel()), 100)
    day = as_of - pd.to_timedelta(7 * week + rng.integers(1, 8, len(week)), unit="D")
    bookings = pd.DataFrame({"hotel_id": hotel, "booked_on": day, "check_in": day})
    hotels = pd.DataFrame({"hotel_id": range(100), "opened_on": pd.NaT, "closed_on": pd.NaT})
    record = CityBookings(bookings.assign(rooms=1, price=100.0), hotels, as_of.date())
    forecast = Forecast(record, Weighting(56, np.inf, 32), np.empty((100, 0)), np.zeros(100))
    assert forecast.drift_variance(np.zeros(100), 0) ** 0.5 == pytest.approx(spread, abs=0.05)
