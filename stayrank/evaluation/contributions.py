"""What something adds: two rankings, learned with and without it, judged on the same later choices.

Each ranking gives every choice a chance, with its scale and the effect of exposure fitted to those
choices. The verdict rests on these chances, which show far smaller differences than NDCG does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.demand.fit import fit_demand
from stayrank.demand.model import DemandModel
from stayrank.demand.panel import build_panel
from stayrank.errors import InputError
from stayrank.evaluation import measures
from stayrank.evaluation.backtest import booked_for_week, with_interval
from stayrank.evaluation.baselines import OURS
from stayrank.evaluation.choices import ChoiceSets
from stayrank.evaluation.omissions import Omission
from stayrank.evaluation.searches.folds import HeldOut, hold_out
from stayrank.evaluation.searches.log import Log
from stayrank.evaluation.searches.relevance import relevance
from stayrank.evaluation.searches.slates import interval
from stayrank.forecast.cities import best_weighting, city_records, split_cities
from stayrank.forecast.city_models import city_models
from stayrank.forecast.rates import Weighting
from stayrank.markets import History, build_markets
from stayrank.model import CityModel, score, stored_offers
from stayrank.schemas.evaluation import CONTRIBUTIONS
from stayrank.searches.kinds import attributes_of
from stayrank.weeks import monday_of

MIN_BOOKINGS = 100  # among held-out searches; with fewer, clicks are the choices
SAME = 1e-9  # a difference in log chance that is only rounding
_ENDS = ("", "_low", "_high")


def compare_chances(
    sets: ChoiceSets,
    utilities: Sequence[np.ndarray],
    exposure: np.ndarray,
    clusters: Sequence[np.ndarray],
) -> dict[str, object]:
    """Give `chance_gain` and the verdict, for the first of two utilities over the second.

    Args:
        clusters: Ways to group the options that err together. The widest interval counts, so a
            column that fits these hotels by luck is not taken to help.
    """
    logs = []
    for utility in utilities:
        x = np.column_stack([utility, exposure])
        logs.append(sets.log_shares(x @ sets.fit(x, prior=np.ones(2), doubt=np.ones(2))[0]))
    better, choices = logs[0] - logs[1], sets.chosen.sum()
    gain = sets.chosen @ better / choices
    # The last term sums to zero in each set, and takes from a hotel what was expected of it.
    parts = sets.chosen * (better - gain) - sets.choices * (np.exp(logs[0]) - np.exp(logs[1]))
    error = max(np.linalg.norm(np.bincount(cluster, parts)) for cluster in clusters) / choices
    found = {name: np.expm1(end) for name, end in interval("chance_gain", gain, error).items()}
    if np.abs(better).max() < SAME:
        verdict = "not used"
    elif found["chance_gain_low"] > 0:
        verdict = "helps"
    else:
        verdict = "hurts" if found["chance_gain_high"] < 0 else "no clear effect"
    return {**found, "verdict": verdict, "choices": int(choices)}


def _table(
    evidence: str, omissions: Sequence[Omission], rows: list[dict[str, object]]
) -> pd.DataFrame:
    names = [omission.name for omission in omissions]
    table = pd.DataFrame(rows).assign(evidence=evidence, without=names)
    return CONTRIBUTIONS.conform(table.drop_duplicates("without"))


def _log_without(log: Log, omission: Omission) -> Log:
    def read(number: int) -> pd.DataFrame:
        rows = log.read(number)
        return omission.from_rows(rows, attributes_of(rows))

    return replace(log, read=read, history=log.history and omission.from_history(log.history))


def on_searches(
    log: Log, held: HeldOut, settings: Settings, omissions: Sequence[Omission]
) -> pd.DataFrame:
    """Make a row of `contributions` for each omission, given the log as it was held out whole."""
    slates, rows = held.slates, []
    outcome = "bookings" if slates.booked.sum() >= MIN_BOOKINGS else "clicks"
    chosen = slates.booked if outcome == "bookings" else slates.clicked
    sets = ChoiceSets(slates.search, chosen.astype(float))
    clusters = slates.hotel, slates.visitor[slates.search]
    for omission in omissions:
        other = hold_out(_log_without(log, omission), omission.from_settings(settings)).utility
        scores = pd.DataFrame({OURS: held.utility, "without": other})
        lead = relevance(slates, scores, held.attention, np.ones(len(slates.starts), bool))
        found = compare_chances(sets, [held.utility, other], held.attention, clusters)
        found |= {f"ndcg_gain{end}": lead.loc["without", f"lead{end}"] for end in _ENDS}
        rows.append(found | {"outcome": outcome})
    return _table("searches", omissions, rows)


def _logit(known: History, settings: Settings) -> DemandModel:
    plain = settings.demand.model_copy(update={"model": "logit", "random": None})
    return fit_demand(build_panel(known, settings.markets), plain)


def _utilities(model: CityModel) -> pd.Series:
    """Give the utility of each hotel for sale, by its id."""
    if not len(model.for_sale):
        return pd.Series(dtype=float)
    return pd.Series(
        score(model, stored_offers(model)).utility, model.hotels.hotel_id[model.for_sale]
    )


def _markets(
    history: History,
    settings: Settings,
    weeks: Sequence[str],
    cities: Sequence[str],
    omissions: Sequence[Omission],
) -> Iterator[pd.DataFrame]:
    """Rank each market with everything, as column 0, and without each omission, as the next ones.

    Tastes are fitted once, before the first week. Each frame also has its hotels' `rooms`, and
    how often they were then `booked`.
    """
    models: list[DemandModel] = []
    weighting: Weighting | None = None
    for week in weeks:
        known = history.known_before(monday_of(week), settings.markets.history_weeks)
        pasts = [known, *(omission.from_history(known) for omission in omissions)]
        rules = [settings, *(omission.from_settings(settings) for omission in omissions)]
        models = models or [*map(_logit, pasts, rules)]
        shared = build_markets(known, settings.markets, complete_only=True), city_records(known)
        splits = [split_cities(past, settings.markets, *shared) for past in pasts]
        weighting = weighting or best_weighting(splits[0])
        booked = booked_for_week(history.bookings, monday_of(week))
        for city in sorted({*cities} & {*splits[0]}):
            ranked = (
                _utilities(city_models(split[city], model, weighting, [week])[week])
                for split, model in zip(splits, models, strict=True)
            )
            market = pd.concat(ranked, axis="columns").dropna()
            counts = booked["hotel_id"][booked["city"] == city].value_counts()
            rooms = splits[0][city].hotels.set_index("hotel_id")["rooms"].astype(float)
            yield market.assign(
                city=city,
                week=week,
                booked=counts.reindex(market.index, fill_value=0),
                rooms=rooms.fillna(rooms.median() if rooms.count() else 1).reindex(market.index),
            )


def on_bookings(
    history: History,
    settings: Settings,
    weeks: Sequence[str],
    cities: Sequence[str],
    omissions: Sequence[Omission],
) -> pd.DataFrame:
    """Make a row of `contributions` for each omission, from those weeks' bookings."""
    markets = [
        m for m in _markets(history, settings, weeks, cities, omissions) if m["booked"].any()
    ]
    if not markets:
        problem = f"From {weeks[0]} to {weeks[-1]}, no ranked hotel was booked."
        raise InputError(problem, "Choose other weeks or cities.")
    hotels = pd.concat(markets).reset_index(names="hotel_id")
    market = np.repeat(np.arange(len(markets)), [*map(len, markets)])
    sets = ChoiceSets(market, hotels["booked"].to_numpy(float))
    clusters = [hotels.groupby(["city", "hotel_id"]).ngroup().to_numpy()]
    size, rows = np.log(hotels["rooms"].to_numpy()), []
    for column in range(1, len(omissions) + 1):
        found = compare_chances(sets, hotels[[0, column]].to_numpy().T, size, clusters)
        gains = [
            measures.ndcg(m[0], m["booked"]) - measures.ndcg(m[column], m["booked"])
            for m in markets
        ]
        paired = hotels.take(sets.starts).assign(method=OURS, ndcg_gain=gains)
        found |= with_interval(paired, "ndcg_gain").iloc[0].to_dict()
        rows.append(found | {"outcome": "bookings"})
    return _table("bookings", omissions, rows)
