import numpy as np
import pandas as pd
import pytest

from stayrank.schemas.reviews import ASPECTS, TEXT_SCORES, verdict
from stayrank.text.weekly import HALF_LIFE, PRIOR_REVIEWS, weekly_features


def weekly(*reviews):
    rows = pd.DataFrame(reviews, columns=["hotel", "date", "food"])
    rows["date"] = pd.to_datetime(rows["date"]).astype("datetime64[us]")
    others = ["rating", "disclosed", *ASPECTS, *(column.name for column in TEXT_SCORES)]
    rows = rows.assign(purpose=None, **{name: np.nan for name in others if name != "food"})
    return weekly_features(rows.assign(smog=rows["food"]), pd.Series(range(5)))


def test_a_score_is_the_faded_mean_shrunk_toward_all_hotels():
    rows = weekly((0, "2022-01-02", -0.5), (0, "2024-01-07", 0.5), (1, "2024-01-07", 0.8))
    row = rows.set_index(["hotel", "week"]).loc[0, "2024-W02"]
    old, new = 0.5 ** (pd.to_timedelta([736, 1], "D") / HALF_LIFE).to_numpy()
    own, k = 0.5 * new - 0.5 * old, PRIOR_REVIEWS
    for name, neutral in (("aspect_food", k), ("smog", 0)):
        prior = (own + 0.8 * new) / (old + 2 * new + neutral)
        assert row[name] == pytest.approx((own + k * prior) / (old + new + k))
    assert row["food_mentions"] == pytest.approx(old + new)
    assert np.isnan(row["aspect_noise"])


def test_a_verdict_takes_enough_reviews_that_agree():
    tones = {0: [0.5] * 4, 1: [0.9] * 2, 2: [-0.5] * 4, 3: [0.5] * 4 + [-0.5] * 2}
    rows = weekly(*((hotel, "2024-01-03", tone) for hotel in tones for tone in tones[hotel]))
    last = rows.drop_duplicates("hotel", keep="last").sort_values("hotel")
    assert [verdict(row, "food") for row in last.to_dict("records")] == [1, 0, -1, 0, 0]


def test_a_hotel_without_new_reviews_fades_toward_the_others():
    others = [(1, day, 0.5) for day in pd.date_range("2020-01-01", "2024-01-01", freq="7D")]
    rows = weekly(*[(0, pd.Timestamp("2020-06-01"), -0.8)] * 6, *others)
    own = rows[rows["hotel"] == 0][1:]
    assert len(own) == 16 and (own["review_count"] == 6).all()
    assert own["aspect_food"].is_monotonic_increasing
    assert [verdict(own.iloc[k], "food") for k in (0, -1)] == [-1, 0]


def test_dates_far_from_today_harm_no_other_week():
    usual = (0, "2024-01-03", 0.5)
    rows = weekly(usual, (1, "0201-01-03", -0.5), (0, "9024-01-03", -0.5))
    got, expected = (
        r.set_index(["hotel", "week"]).loc[(0, "2024-W02"), "aspect_food"]
        for r in (rows, weekly(usual))
    )
    assert got == pytest.approx(expected)
