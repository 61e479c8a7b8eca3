"""A rolling backtest: rank each week from what was known on its Monday, then score it."""

import logging
from collections.abc import Iterator, Sequence
from datetime import date, timedelta

import numpy as np
import pandas as pd
from scipy import special

from stayrank.config import Settings, Source
from stayrank.demand.model import DemandModel
from stayrank.demand.panel import build_panel
from stayrank.errors import InputError, ModelError, SettingsError
from stayrank.evaluation import measures
from stayrank.evaluation.baselines import OURS, baseline_scores
from stayrank.forecast.cities import best_weighting, split_cities
from stayrank.forecast.city_models import city_models
from stayrank.lake import Lake
from stayrank.markets import History, join_history
from stayrank.model import ranking_table
from stayrank.releases.inputs import preview_history
from stayrank.schemas import Column
from stayrank.schemas.common import CITY, HOTEL_ID, WEEK
from stayrank.schemas.sources import BOOKINGS
from stayrank.sources.reader import read_table
from stayrank.sources.trade import READERS
from stayrank.weeks import monday_of, week_named, week_of, weeks_between

log = logging.getLogger(__name__)

DEFAULT_WEEKS = 8
WEEKS_TO_LEARN = 3
BUSIEST = 10
_TRUTH = (CITY, WEEK, HOTEL_ID, Column("utility", "number", "Travellers' true mean utility."))
_NO_TRUTH = pd.DataFrame(columns=[column.name for column in _TRUTH])


def history_to_evaluate(settings: Settings) -> History:
    """What the last run read. Before any run the sources are read, leaving the lake as it is."""
    if settings.sources.searches and not settings.sources.bookings:
        raise SettingsError("The backtest needs bookings.", "Leave out --bookings and --by-market.")
    if (lake := Lake(settings.lake)).footers(BOOKINGS):
        return join_history(lake.read)
    settings.sources.require_evidence()
    return preview_history(lake, settings, list(READERS))


def read_truth(settings: Settings) -> pd.DataFrame:
    """The true utilities that `ranking.truth` names, or no rows where it names none."""
    if settings.ranking.truth is None:
        return _NO_TRUTH
    reading = read_table(Source(path=settings.ranking.truth), _TRUTH, "ranking.truth")
    if len(reading.rejects):
        file, row, reason = reading.rejects.iloc[0][["file", "row", "reason"]]
        raise InputError("ranking.truth has a bad row.", "Fix it.", f"row {row} of {file}", reason)
    return reading.rows.drop_duplicates(["city", "week", "hotel_id"], keep="last")


def _scorable(history: History) -> tuple[str, str]:
    bookings = history.bookings
    earliest = week_of(bookings["check_in"].min().date() + timedelta(weeks=WEEKS_TO_LEARN, days=6))
    # A week that lacks only its Sunday has all but a few of its bookings.
    return earliest, week_of(bookings["booked_on"].max().date() - timedelta(days=5))


def scorable_weeks(history: History) -> list[str]:
    """The weeks that have ended and have a past to learn from."""
    earliest, latest = _scorable(history)
    return weeks_between(earliest, latest) if earliest <= latest else []


def weeks_to_evaluate(history: History, first: str | None, last: str | None) -> list[str]:
    """The weeks asked for. By default the last eight that have ended and have a past to learn."""
    earliest, latest = _scorable(history)
    last = week_named(last) if last else latest
    if last > latest or (first and week_named(first) > latest):
        raise SettingsError(
            "Later ones have not ended in the data.", f"Choose weeks up to {latest}."
        )
    usual = week_of(monday_of(last) - timedelta(weeks=DEFAULT_WEEKS - 1))
    return weeks_between(first or min(max(usual, earliest), last), last)


def _score_markets(
    known: History, model: DemandModel, settings: Settings, cities: Sequence[str]
) -> Iterator[tuple[str, tuple[pd.DataFrame, pd.DataFrame]]]:
    """Each city's ranking of the as-of week, and every method's scores."""
    assert known.as_of
    booked, week = split_cities(known, settings.markets), week_of(known.as_of)
    weighting = best_weighting(booked)
    for city in sorted({*cities} & {*booked}):
        city_model = city_models(booked[city], model, weighting, [week])[week]
        if len(ranking := ranking_table(city_model)):
            scores = baseline_scores(city_model, ranking, known.of_city(city))
            yield city, (ranking.set_index("hotel_id"), scores)


def busiest_cities(history: History) -> list[str]:
    """Name the cities with most bookings, to which the weekly evaluation keeps."""
    return history.bookings["city"].value_counts().index[:BUSIEST].tolist()


def booked_for_week(bookings: pd.DataFrame, monday: date) -> pd.DataFrame:
    """Keep the bookings for a week that were made from its Monday on, and stand."""
    start = pd.Timestamp(monday)
    in_week = bookings["check_in"].between(start, start + pd.Timedelta(days=6))
    return bookings[in_week & (bookings["booked_on"] >= start) & bookings["cancelled_on"].isna()]


def _evaluate_week(
    history: History,
    known: History,
    model: DemandModel,
    settings: Settings,
    cities: Sequence[str],
    truth: pd.DataFrame,
    is_quick: bool,
) -> Iterator[dict[str, object]]:
    assert known.as_of
    monday, week = known.as_of, week_of(known.as_of)
    next_night = {}
    if not is_quick:
        next_day = history.known_before(monday + timedelta(days=1), settings.markets.history_weeks)
        next_night = dict(_score_markets(next_day, model, settings, cities))
    booked, truth = booked_for_week(history.bookings, monday), truth[truth["week"] == week]
    for city, (ranking, methods) in _score_markets(known, model, settings, cities):
        gains = booked.loc[booked["city"] == city, "hotel_id"].value_counts()
        utility = truth[truth["city"] == city].set_index("hotel_id")["utility"]
        later = next_night[city][1] if city in next_night else {}
        for method, scores in methods.items():
            price, price_spread = measures.mean_and_spread(scores, ranking["price"])
            stars, stars_spread = measures.mean_and_spread(scores, ranking["stars"])
            yield {
                "city": city,
                "week": week,
                "method": method,
                "ndcg": measures.ndcg(scores, gains),
                "true_surplus": measures.surplus_share(scores, utility),
                "price": price,
                "price_spread": price_spread,
                "stars": stars,
                "stars_spread": stars_spread,
                "churn": measures.churn(scores, later[method]) if method in later else np.nan,
            }


def backtest(
    history: History,
    settings: Settings,
    weeks: Sequence[str],
    cities: Sequence[str] = (),
    truth: pd.DataFrame = _NO_TRUTH,
    quick_kind: str | None = None,
) -> pd.DataFrame:
    """A row for each market and method. Each week's model is fitted on every city's past.

    Args:
        quick_kind: Fit only this kind of model, and only before the first week. Leave churn out.
    """
    from stayrank.demand.fit import fit_demand  # slow to import, and most nights score no week

    demand = settings.demand.model_copy(update={"model": quick_kind or settings.demand.model})
    rows: list[dict[str, object]] = []
    model = None
    for week in weeks:
        known = history.known_before(monday_of(week), settings.markets.history_weeks)
        try:
            if not (model and quick_kind):
                model = fit_demand(build_panel(known, settings.markets), demand, model)
            if not quick_kind:
                log.info("%s: ranking with the %s model", week, model.kind)
            scored = cities or known.cities
            rows += _evaluate_week(history, known, model, settings, scored, truth, bool(quick_kind))
        except ModelError as error:
            problem = f"{week} cannot be evaluated. {error.problem}"
            raise ModelError(problem, error.remedy, error.where, error.cell) from error
    if not rows:
        problem = f"From {weeks[0]} to {weeks[-1]}, none has both open hotels and earlier bookings."
        raise InputError(problem, "Choose other weeks or cities.")
    return pd.DataFrame(rows)


def with_interval(markets: pd.DataFrame, name: str) -> pd.DataFrame:
    """Give each method's mean over markets, with a 90% interval clustered by week."""
    markets = markets.dropna(subset=name)
    method = markets.groupby("method")
    mean, weeks = method[name].mean(), method["week"].nunique()
    residual = markets[name] - method[name].transform("mean")
    squares = residual.groupby([markets["method"], markets["week"]]).sum() ** 2
    error = np.sqrt(squares.groupby("method").sum() * weeks / (weeks - 1)) / method.size()
    reach = error * special.stdtrit(weeks - 1, 0.95)
    return pd.DataFrame({name: mean, f"{name}_low": mean - reach, f"{name}_high": mean + reach})


def summarise(markets: pd.DataFrame) -> pd.DataFrame:
    """A row for each method, best NDCG first. `lead` is stayrank's NDCG less the method's."""
    ours = markets["ndcg"].where(markets["method"] == OURS)
    ours = ours.groupby([markets["city"], markets["week"]]).transform("max")
    markets = markets.assign(lead=(ours - markets["ndcg"]).mask(markets["method"] == OURS))
    method = markets.groupby("method")
    summary = pd.concat(
        [
            method["ndcg"].count().rename("markets"),
            *(with_interval(markets, name) for name in ("ndcg", "lead", "true_surplus")),
            method[["price", "price_spread", "stars", "stars_spread", "churn"]].mean(),
        ],
        axis="columns",
    )
    for name, lowest in (("ndcg", 0), ("lead", -1), ("true_surplus", None)):
        ends = [f"{name}_low", f"{name}_high"]
        summary[ends] = summary[ends].astype("float64").clip(lowest, 1)
    return summary.sort_values("ndcg", ascending=False, kind="stable").reset_index()
