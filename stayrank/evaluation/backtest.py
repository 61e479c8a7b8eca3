"""A rolling backtest: rank each week from what was known on its Monday, then score it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from stayrank.config import Settings, Source
from stayrank.demand.model import DemandModel
from stayrank.demand.panel import build_panel
from stayrank.errors import InputError, ModelError, SettingsError
from stayrank.evaluation import measures
from stayrank.evaluation.baselines import OURS, baseline_scores
from stayrank.evaluation.intervals import ratio
from stayrank.evaluation.omissions import Omission
from stayrank.forecast.cities import best_weighting, city_records, split_cities
from stayrank.forecast.city_models import city_models
from stayrank.lake import Lake, code_digest, fingerprint
from stayrank.markets import History, build_markets, join_history
from stayrank.model import CityModel, ranking_table
from stayrank.releases.inputs import preview_history
from stayrank.schemas import Column
from stayrank.schemas.common import CITY, HOTEL_ID, WEEK
from stayrank.schemas.evaluation import BACKTEST
from stayrank.schemas.sources import BOOKINGS
from stayrank.sources.reader import read_table
from stayrank.sources.trade import READERS
from stayrank.weeks import monday_of, week_named, week_of, weeks_between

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
    """List the weeks that have ended and have a past to learn from."""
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


@dataclass(frozen=True)
class PastMarket:
    """A city's week as it was ranked beforehand.

    Attributes:
        known: All that was known of the city then.
        models: The one with everything, and then one without each omission.
        rooms: By hotel, as is `booked`: the week's bookings that were made from its Monday on.
    """

    known: History
    models: list[CityModel]
    rooms: pd.Series
    booked: pd.Series

    def scores(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Give its ranking, and every method's scores."""
        model = self.models[0]
        ranking = ranking_table(model)
        scores = baseline_scores(model, ranking, self.known)
        return ranking.set_index("hotel_id"), scores


@dataclass(frozen=True)
class Backtest:
    """Weeks to rank again. Tastes are fitted once, on every city's past before the first of them.

    Attributes:
        cities: By default all if it `is_thorough`, and else the ten with most bookings.
        kind: Of demand model. By default as the settings say.
        is_thorough: Whether every week's churn is found too, and not only the last one's.
    """

    history: History
    settings: Settings
    weeks: Sequence[str]
    cities: Sequence[str] = ()
    kind: str | None = None
    is_thorough: bool = False

    def _bookings_for(self, week: str) -> pd.DataFrame:
        monday, bookings = pd.Timestamp(monday_of(week)), self.history.bookings
        return bookings[bookings["check_in"].between(monday, monday + pd.Timedelta(days=6))]

    def fingerprint(self) -> str:
        """Give one that a cancellation leaves, and that a late or lost booking does not."""
        stays = [len(self._bookings_for(week)) for week in self.weeks]
        code = code_digest("stayrank.evaluation.contributions")
        return fingerprint(code, self.settings.markets, self.settings.demand, self.weeks, stays)

    def _fit(self, known: History, settings: Settings) -> DemandModel:
        from stayrank.demand.fit import fit_demand  # slow to import, and most nights score no week

        demand = settings.demand.model_copy(update={"model": self.kind or settings.demand.model})
        if self.kind == "logit":
            demand = demand.model_copy(update={"random": None})
        try:
            return fit_demand(build_panel(known, settings.markets), demand)
        except ModelError as error:
            problem = f"{self.weeks[0]} cannot be evaluated. {error.problem}"
            raise ModelError(problem, error.remedy, error.where, error.cell) from error

    def markets(
        self, omissions: Sequence[Omission] = (), dates: Sequence[date] = ()
    ) -> Iterator[PastMarket]:
        """Rank each city that has a hotel for sale, as of the weeks' Mondays or of other dates."""
        rules, fitted = self.settings.markets, list[DemandModel]()
        busiest = self.history.bookings["city"].value_counts().index
        cities = self.cities or (busiest if self.is_thorough else busiest[:BUSIEST])
        for day in dates or map(monday_of, self.weeks):
            known, week = self.history.known_before(day, rules.history_weeks), week_of(day)
            pasts = [known, *(omission.from_history(known) for omission in omissions)]
            chosen = [self.settings, *(one.from_settings(self.settings) for one in omissions)]
            fitted = fitted or [*map(self._fit, pasts, chosen)]
            shared = build_markets(known, rules, complete_only=True), city_records(known)
            splits = [split_cities(past, rules, *shared) for past in pasts]
            if not day.weekday():
                weighting, later = best_weighting(splits[0]), self._bookings_for(week)
                later = later[
                    (later["booked_on"] >= pd.Timestamp(day)) & later["cancelled_on"].isna()
                ]
            for city in sorted({*cities} & {*splits[0]}):
                models = [
                    city_models(split[city], model, weighting, [week])[week]
                    for split, model in zip(splits, fitted, strict=True)
                ]
                if len(models[0].for_sale):
                    rooms = splits[0][city].hotels.set_index("hotel_id")["rooms"].astype(float)
                    booked = later["hotel_id"][later["city"] == city].value_counts()
                    yield PastMarket(known.of_city(city), models, rooms, booked)
            del known, pasts, shared, splits  # or two days' copies of the past would be held

    def run(self, truth: pd.DataFrame = _NO_TRUTH) -> pd.DataFrame:
        """Make the `backtest` table. Churn is from a week's Monday to its Tuesday."""
        dates = [*map(monday_of, self.weeks)]
        dates += [day + timedelta(days=1) for day in (dates if self.is_thorough else dates[-1:])]
        rows: dict[tuple[str, str, str], dict[str, float]] = {}
        mondays: dict[tuple[str, str], pd.DataFrame] = {}
        for market in self.markets(dates=sorted(dates)):
            model, (ranking, methods) = market.models[0], market.scores()
            city, week = model.city, model.week
            if model.as_of.weekday():
                for method in methods.columns.intersection([*mondays.get((city, week), ())]):
                    churn = measures.churn(mondays[city, week][method], methods[method])
                    rows[city, week, method]["churn"] = churn
                continue
            mondays[city, week] = methods
            utility = truth[(truth["city"] == city) & (truth["week"] == week)]
            for method, scores in methods.items():
                rows[city, week, method] = _measured(scores, ranking, market.booked, utility)
        if not rows:
            span = f"From {self.weeks[0]} to {self.weeks[-1]}"
            problem = f"{span}, none has both open hotels and earlier bookings."
            raise InputError(problem, "Choose other weeks or cities.")
        table = pd.DataFrame.from_dict(rows, orient="index")
        return table.rename_axis(["city", "week", "method"]).reset_index()

    def store(self, lake: Lake, markets: pd.DataFrame) -> None:
        """Replace these weeks' rows, for the report."""
        made = self.fingerprint()
        for week in self.weeks:
            lake.write(BACKTEST, markets[markets["week"] == week], week, fingerprint=made)


def _measured(
    scores: pd.Series, ranking: pd.DataFrame, booked: pd.Series, truth: pd.DataFrame
) -> dict[str, float]:
    row = {
        "ndcg": measures.ndcg(scores, booked),
        "true_surplus": measures.surplus_share(scores, truth.set_index("hotel_id")["utility"]),
    }
    for name in ("price", "stars"):
        row[name], row[f"{name}_spread"] = measures.mean_and_spread(scores, ranking[name])
    return row | {"churn": np.nan}


def summarise(markets: pd.DataFrame) -> pd.DataFrame:
    """Make a row for each method, best NDCG first. `lead` is stayrank's NDCG less the method's."""
    ours = markets["ndcg"].where(markets["method"] == OURS)
    ours = ours.groupby([markets["city"], markets["week"]]).transform("max")
    markets = markets.assign(lead=(ours - markets["ndcg"]).mask(markets["method"] == OURS))
    rows = []
    for method, own in markets.groupby("method"):
        row = {"method": method, "markets": own["ndcg"].count()}
        for name, lowest in (("ndcg", 0), ("lead", -1), ("true_surplus", -np.inf)):
            values = own[name].to_numpy(float)
            ends = ratio(name, values, np.isfinite(values) * 1.0, own["week"].to_numpy())
            row |= {end: np.clip(value, lowest, 1) for end, value in ends.items()}
        means = own[["price", "price_spread", "stars", "stars_spread", "churn"]].mean()
        rows.append(row | means.to_dict())
    return pd.DataFrame(rows).sort_values("ndcg", ascending=False, kind="stable", ignore_index=True)
