"""Judging orders on a simulated site's log: folds, NDCG, the forecast and what columns add."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from stayrank.config import Settings
from stayrank.errors import SettingsError
from stayrank.evaluation.contributions import on_searches
from stayrank.evaluation.lists import Lists
from stayrank.evaluation.omissions import omit
from stayrank.evaluation.paired import LaterChoices, Scored
from stayrank.evaluation.searches import folds, sampling
from stayrank.evaluation.searches.evidence import evaluate_searches, relevance
from stayrank.evaluation.searches.exposure import buried_hotels
from stayrank.evaluation.searches.folds import Log
from stayrank.evaluation.searches.forecast import forecast, obstacle
from stayrank.evaluation.searches.slates import Slates, in_shown_order
from stayrank.evaluation.searches.unshown import draw_unshown
from stayrank.model.rules import with_commission
from stayrank.schemas.evaluation import COMMISSION_TRADE, ORDER_SCORES
from stayrank.simulate.loop import ATTRIBUTES, Loop, old_ranker
from stayrank.simulate.site import Site

SITE = Site(hotels=40, shown=12, travellers=500, shuffled_share=0.2)
SETTINGS = Settings()


@pytest.fixture(scope="module")
def loop():
    return Loop(SITE)


@pytest.fixture(scope="module")
def log(loop):
    return Log.of(loop.run(range(5), old_ranker).searches)


@pytest.fixture(scope="module")
def held(log):
    return folds.hold_out(log, SETTINGS)


@pytest.fixture(scope="module")
def found(held):
    return evaluate_searches(held, SETTINGS)


def with_rows(held, **columns):
    return replace(held, slates=Slates(held.slates.rows.assign(**columns)))


@pytest.fixture
def fits(monkeypatch):
    """The searches that each fit was given."""
    given, fit = [], folds._fit

    def noted(log, is_learned, *others):
        given.append(log.rows[is_learned])
        return fit(log, is_learned, *others)

    monkeypatch.setattr(folds, "_fit", noted)
    return given


def test_the_fit_ends_where_the_judged_rows_begin_and_a_visitor_stays_whole(log, fits, monkeypatch):
    rows = log.rows.head(15_000)
    loyal = rows.assign(visitor_id=rows["visitor_id"].str.split("-").str[-1])  # they come each day
    monkeypatch.setattr(folds, "MAX_JUDGED_ROWS", 5_000)
    judged = folds.hold_out(Log.of(loyal), SETTINGS).slates.heads
    [learned] = fits
    assert learned["searched_at"].max() < judged["searched_at"].min()
    earlier = loyal[loyal["searched_at"] <= learned["searched_at"].max()]
    assert len(earlier) == pytest.approx(10_000, rel=0.01)
    is_judged = earlier["visitor_id"].isin(judged["visitor_id"])
    assert is_judged.any()
    assert learned.index.equals(earlier.index[~is_judged])


@pytest.mark.parametrize("sizes", [[10**8], [50_000] * 2_000, 10**7 // np.arange(1, 5_001)])
def test_a_sample_is_bounded_and_gives_large_and_small_cities_their_due(sizes):
    sizes = pd.Series(sizes)
    kept = (sampling.shares_kept(sizes) * sizes).dropna()
    assert kept.sum() == pytest.approx(sampling.MAX_ROWS, abs=sampling.CITY_ROWS)
    assert (kept >= sizes[kept.index].clip(upper=sampling.CITY_ROWS) - 1).all()
    is_large = sizes > sampling.CITY_ROWS
    due = sizes[is_large].sum() / sizes.sum()
    assert kept[is_large[kept.index]].sum() / kept.sum() == pytest.approx(due, abs=0.05)


def test_a_thinned_city_keeps_whole_visitors_however_the_log_is_split(log):
    rows = log.rows
    shares = pd.Series(0.3, rows["city"].unique())
    kept = pd.concat(sampling.sampled(part, shares) for part in (rows[:9_999], rows[9_999:]))
    assert kept.index.equals(rows.index[rows["visitor_id"].isin(kept["visitor_id"])])
    assert len(kept) / len(rows) == pytest.approx(0.3, abs=0.03)


def test_past_utilities_know_nothing_of_their_own_or_later_outcomes(log, monkeypatch):
    monkeypatch.setattr(folds, "CUTS", [0.3, 0.6])
    rows = log.rows.head(10_000)
    since = rows["searched_at"].quantile(0.7)
    late = rows["searched_at"] >= since
    changed = rows.assign(
        clicked=rows["clicked"].mask(late, rows["position"] == 9), booked=rows["booked"] & ~late
    )
    before, after = (folds.past_utilities(Log.of(one), SETTINGS) for one in (rows, changed))
    assert [*before] == ["search_id", "hotel_id", "utility"]
    assert len(before) == pytest.approx(7_000, abs=SITE.shown)
    no_history = before["search_id"].str.endswith("-0")
    is_early = ~before["search_id"].isin(rows["search_id"][late])
    assert before[no_history | is_early].equals(after[no_history | is_early])
    assert not before.equals(after)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2)), min_size=1, max_size=50))
def test_ndcg_agrees_with_scikit_learn_also_on_ties(hotels):
    score, outcome = np.array([(0, 1), *hotels] * 2).T
    search = np.repeat(["a", "b"], len(hotels) + 1)
    rows = pd.DataFrame({"search_id": search, "clicked": outcome > 0, "booked": outcome > 1})
    rows = rows.assign(city="Dunmere", searched_at=pd.Timestamp("2025-01-06"))
    slates, scores = Slates(rows.assign(visitor_id=None, sorted_by=None)), {"stayrank": score}
    ours = relevance(slates, pd.DataFrame(scores), np.zeros(len(rows)), np.ones(2, bool)).iloc[0]
    expected = ndcg_score(
        (2.0 ** np.array([0, 1, 5]) - 1)[outcome].reshape(2, -1), score.reshape(2, -1), k=38
    )
    assert ours[["ndcg", "corrected"]].tolist() == pytest.approx([expected] * 2)


def test_the_correction_takes_away_the_credit_for_being_shown_first(held):
    slates = held.slates
    scores = pd.DataFrame({"stayrank": held.utility, "shown": -slates.place, "random": 0})
    found = relevance(slates, scores, held.attention, slates.is_shuffled)
    shown, chance = found.loc["shown"], found.loc["random"]
    assert shown["ndcg_low"] > chance["ndcg_high"]
    assert shown["corrected_low"] < chance["corrected"] < shown["corrected_high"]


def test_every_lead_is_the_difference_of_the_scores_beside_it(found):
    orders = found[ORDER_SCORES].set_index("method")
    gaps = orders.loc["stayrank", "corrected"] - orders["corrected"].drop("stayrank")
    assert orders["lead"].dropna().to_dict() == pytest.approx(gaps.to_dict())
    assert (orders["lead_low"].dropna() > 0).all()


def test_the_forecast_holds_what_known_orders_then_bring(loop, log, held):
    rows, days = held.slates.rows, range(5, 15)
    rankers = {
        "true": lambda offers, earlier: loop.true_ranker(offers, earlier),
        "cheapest": lambda offers, earlier: -np.log(offers["price"].to_numpy()),
    }
    orders = {name: ranker(rows, None) for name, ranker in rankers.items()}
    said, old = forecast(held, orders, held.slates.is_ranked), old_ranker(log.rows)
    usual = loop.run(days, lambda _: old).totals()
    assert said.usual["bookings"] == pytest.approx(usual["bookings"] / 5_000, rel=0.15)
    for name, ranker in rankers.items():
        gains, changes = (
            loop.run(days, lambda _, r=ranker: r).totals() / usual - 1,
            said.changes(name),
        )
        for measure in gains.index:
            low, high = (changes[f"{measure}_gain_{end}"] for end in ("low", "high"))
            assert low < gains[measure] < high, (name, measure)
        assert changes["bookings_gain_high"] - changes["bookings_gain_low"] < 0.6


def test_weighing_commission_earns_more_of_it_and_in_the_end_costs_travellers(found):
    trade = found[COMMISSION_TRADE].set_index("commission_weight")
    assert not trade.loc[0].any()
    assert trade.loc[1, "commission_gain_low"] > 0
    assert trade.loc[4, "bookings_gain_high"] < 0
    assert trade.loc[4, "surplus_gain"] < 0


def test_the_trade_holds_what_a_weight_on_commission_then_brings(loop, held):
    def ranker(weight):
        return lambda offers, earlier: with_commission(
            loop.true_ranker(offers, earlier), *offers[["price", "commission"]].T.to_numpy(), weight
        )

    orders = {weight: ranker(weight)(held.slates.rows, None) for weight in (0, 4)}
    said = forecast(held, orders, held.slates.is_ranked).changes(4, against=0)
    plain, weighted = (loop.run(range(5, 15), lambda _, w=w: ranker(w)).totals() for w in (0, 4))
    for measure, gain in (weighted / plain - 1).items():
        assert said[f"{measure}_gain_low"] < gain < said[f"{measure}_gain_high"], measure


def test_the_same_week_of_another_year_is_another_week(held):
    times = held.slates.rows["searched_at"]
    later = times > times.iloc[held.slates.starts].quantile(0.6)
    gains = []
    for weeks in (1, 52):
        moved = with_rows(held, searched_at=times.mask(later, times + pd.Timedelta(weeks=weeks)))
        gains.append(forecast(moved, {"ours": held.utility}, held.slates.is_ranked).changes("ours"))
    assert gains[0] == pytest.approx(gains[1])


@pytest.mark.parametrize(("shown", "more"), [(12, (1.0, 1.9)), (40, (0, 0.05))])
def test_unshown_offers_are_as_many_as_the_shuffled_lists_bear_out(shown, more):
    rows = Loop(replace(SITE, shown=shown)).run(range(2), lambda _: old_ranker([])).searches
    slates = Slates(in_shown_order(Log.of(rows).rows))
    searches, stand_ins = draw_unshown(slates, np.random.default_rng(0))
    assert more[0] <= len(searches) / slates.is_ranked[slates.of_row].sum() <= more[1]
    assert not {*zip(searches, slates.hotel[stand_ins], strict=True)} & {
        *zip(slates.of_row, slates.hotel, strict=True)
    }


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda held: with_rows(held, random_order=False), "No recent search"),
        (lambda held: held.only(held.slates.total(held.slates.clicked) > 0), "no click"),
        (lambda held: held.only(np.arange(len(held.slates.starts)) < 200), "It takes 100"),
        (lambda held: with_rows(held, random_order=True), "are not in random order"),
    ],
)
def test_a_log_that_allows_no_forecast_says_why(held, change, reason):
    changed = change(held)
    assert reason in obstacle(changed, changed.slates.is_ranked)


def test_money_is_not_summed_over_currencies(held):
    mixed = with_rows(held, currency=np.where(held.slates.of_row % 2, "JPY", "EUR"))
    found = evaluate_searches(mixed, SETTINGS)
    assert found[ORDER_SCORES][["bookings", "revenue"]].count().tolist() == [7, 0]
    assert found[COMMISSION_TRADE].empty


def test_buried_hotels_are_those_that_the_score_likes_and_the_site_shows_low(held):
    slates = held.slates
    buried = buried_hotels(slates, slates.place, slates.is_ranked)
    assert len(buried) > 1
    assert (buried["shown_place"] > 9).all()
    assert buried_hotels(slates, -slates.place, slates.is_ranked).empty


def test_a_group_that_matters_is_found(log, held):
    omission = omit("Location", None, ATTRIBUTES, SETTINGS, None)
    assert omission.columns == {"beach", "downtown", "distance_km"}
    row = on_searches(log, held, SETTINGS, [omission]).iloc[0]
    assert (row["verdict"], row["outcome"]) == ("helps", "bookings")
    with pytest.raises(SettingsError, match="beach"):
        omit("beech", None, ATTRIBUTES, SETTINGS, None)


def test_many_columns_of_noise_are_seldom_taken_to_help():
    """Each of two rankings errs about every hotel in its own way, and searches are plenty."""
    verdicts, search = [], np.repeat(np.arange(400), 8)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        quality, hotel = rng.normal(size=60), rng.integers(60, size=len(search))
        liked = (quality[hotel] + rng.gumbel(size=len(search))).reshape(-1, 8)
        chosen = (liked == liked.max(axis=1, keepdims=True)).ravel() * 1.0
        first, second = (quality + rng.normal(0, 0.5, (2, 60)))[:, hotel]
        noise = rng.normal(size=(60, 10))[hotel]
        later = LaterChoices(Lists(search), chosen, 0.0 * search, hotel, search)
        verdicts.append(
            later.compare(Scored(first, noise), Scored(second, noise[:, :1]))["verdict"]
        )
    assert sum(verdict.startswith("helps") for verdict in verdicts) <= 4
