"""What something adds: rankings learned with and without it, from searches or from bookings."""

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
from stayrank.evaluation.paired import LaterChoices, Scored
from stayrank.evaluation.searches.folds import HeldOut, hold_out
from stayrank.evaluation.searches.log import Log
from stayrank.evaluation.searches.relevance import relevance
from stayrank.forecast.cities import best_weighting, city_records, split_cities
from stayrank.forecast.city_models import city_models
from stayrank.forecast.rates import Weighting
from stayrank.markets import HOTEL, History, build_markets
from stayrank.model import CityModel, score, stored_offers
from stayrank.model.premiums import PREMIUM
from stayrank.model.terms import matrix
from stayrank.schemas.evaluation import CONTRIBUTIONS
from stayrank.searches.kinds import attributes_of
from stayrank.weeks import monday_of

MIN_BOOKINGS = 100  # among held-out searches; with fewer, clicks are the choices
_ENDS = ("", "_low", "_high")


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


def _scored(held: HeldOut) -> Scored:
    """Describe each row by the latest model's terms. What the log itself says stands."""
    rows, choices = held.slates.rows, held.choices
    terms = [t for t in choices.model.terms if not t.bend and t.column != PREMIUM]
    stored = choices.characteristics.set_axis(pd.MultiIndex.from_frame(choices.hotels[HOTEL]))
    stored = stored.reindex(pd.MultiIndex.from_frame(rows[HOTEL])).reset_index(drop=True)
    logged = {
        t.column: rows[t.column] for t in terms if t.column in rows and rows[t.column].count()
    }
    facts = matrix(terms, stored.assign(**logged))
    return Scored(held.utility, np.column_stack([facts, np.log(rows["price"])]))


def on_searches(
    log: Log, held: HeldOut, settings: Settings, omissions: Sequence[Omission]
) -> pd.DataFrame:
    """Make a row of `contributions` for each omission, given the log as it was held out whole."""
    has_click = held.slates.total(held.slates.clicked) > 0
    held, rows = held.only(has_click), []
    slates, whole = held.slates, _scored(held)
    outcome = "bookings" if slates.booked.sum() >= MIN_BOOKINGS else "clicks"
    chosen = slates.booked if outcome == "bookings" else slates.clicked
    sets = ChoiceSets(slates.search, chosen.astype(float))
    later = LaterChoices(sets, held.attention, slates.hotel, slates.visitor[slates.search])
    for omission in omissions:
        other = hold_out(_log_without(log, omission), omission.from_settings(settings))
        without = _scored(other.only(has_click))
        scores = pd.DataFrame({OURS: whole.utility, "without": without.utility})
        lead = relevance(slates, scores, held.attention, np.ones(len(slates.starts), bool))
        found = {f"ndcg_gain{end}": lead.loc["without", f"lead{end}"] for end in _ENDS}
        rows.append(later.compare(whole, without) | found | {"outcome": outcome})
    return _table("searches", omissions, rows)


def _logit(known: History, settings: Settings) -> DemandModel:
    plain = settings.demand.model_copy(update={"model": "logit", "random": None})
    return fit_demand(build_panel(known, settings.markets), plain)


def _for_sale(model: CityModel) -> pd.DataFrame:
    """Give each hotel for sale, by its id: its utility, its valued terms and its log price."""
    offers, is_valued = stored_offers(model), [term.is_valued for term in model.tastes.terms]
    utility = score(model, offers).utility
    columns = np.column_stack([utility, offers.x[:, is_valued], np.log(offers.prices)])
    return pd.DataFrame(columns, model.hotels.hotel_id[model.for_sale])


def _markets(
    history: History,
    settings: Settings,
    weeks: Sequence[str],
    cities: Sequence[str],
    omissions: Sequence[Omission],
) -> Iterator[tuple[pd.DataFrame, list[pd.DataFrame]]]:
    """Rank each market that was then booked. Tastes are fitted once, before the first week.

    Yields:
        Its hotels, with their `rooms` and how often they were `booked`. And the same hotels as
        `_for_sale` gives them: with everything, and then without each omission.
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
            ranked = [
                city_models(split[city], model, weighting, [week])[week]
                for split, model in zip(splits, models, strict=True)
            ]
            ids = ranked[0].hotels.hotel_id[ranked[0].for_sale]
            counts = booked["hotel_id"][booked["city"] == city].value_counts()
            rooms = splits[0][city].hotels.set_index("hotel_id")["rooms"].astype(float)
            market = pd.DataFrame({"city": city, "week": week, "hotel_id": ids}, ids).assign(
                booked=counts.reindex(ids, fill_value=0),
                rooms=rooms.fillna(rooms.median() if rooms.count() else 1),
            )
            if market["booked"].any():
                yield market, [_for_sale(model).loc[ids] for model in ranked]


def on_bookings(
    history: History,
    settings: Settings,
    weeks: Sequence[str],
    cities: Sequence[str],
    omissions: Sequence[Omission],
) -> pd.DataFrame:
    """Make a row of `contributions` for each omission, from those weeks' bookings."""
    if not (found := list(_markets(history, settings, weeks, cities, omissions))):
        problem = f"From {weeks[0]} to {weeks[-1]}, no ranked hotel was booked."
        raise InputError(problem, "Choose other weeks or cities.")
    markets, rankings = zip(*found, strict=True)
    hotels = pd.concat(markets, ignore_index=True)
    number = np.repeat(np.arange(len(markets)), [*map(len, markets)])
    sets = ChoiceSets(number, hotels["booked"].to_numpy(float))
    hotel = hotels.groupby(HOTEL).ngroup().to_numpy()
    later = LaterChoices(sets, np.log(hotels["rooms"].to_numpy()), hotel, np.arange(len(hotels)))

    def judged(own: Sequence[pd.DataFrame]) -> tuple[Scored, np.ndarray]:
        """Give one ranking's scores, and its NDCG in each market."""
        ndcg = [measures.ndcg(one[0], m["booked"]) for one, m in zip(own, markets, strict=True)]
        columns = np.concatenate(own)
        return Scored(columns[:, 0], columns[:, 1:]), np.array(ndcg)

    (whole, ndcg), *others = map(judged, zip(*rankings, strict=True))
    rows = []
    for without, theirs in others:
        paired = hotels.take(sets.starts).assign(method=OURS, ndcg_gain=ndcg - theirs)
        gain = with_interval(paired, "ndcg_gain").iloc[0].to_dict()
        rows.append(later.compare(whole, without) | gain | {"outcome": "bookings"})
    return _table("bookings", omissions, rows)
