"""What something adds: rankings learned with and without it, from searches or from bookings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.errors import InputError
from stayrank.evaluation.backtest import Backtest
from stayrank.evaluation.lists import Lists
from stayrank.evaluation.omissions import Omission
from stayrank.evaluation.paired import LaterChoices, Scored
from stayrank.evaluation.searches.folds import HeldOut, Log
from stayrank.markets import HOTEL
from stayrank.model import CityModel, score, stored_offers
from stayrank.model.premiums import PREMIUM
from stayrank.model.terms import matrix
from stayrank.schemas.evaluation import CONTRIBUTIONS
from stayrank.searches.kinds import attributes_of
from stayrank.spreading import spread

MIN_BOOKINGS = 100  # among held-out searches; with fewer, clicks are the choices


def _table(
    later: LaterChoices, rankings: Iterable[Scored], omissions: Sequence[Omission], **stated: str
) -> pd.DataFrame:
    """Compare the first of the rankings with each of the others, which lacks one omission."""
    whole, *others = rankings
    table = pd.DataFrame(later.compare(whole, other) for other in others)
    table = table.assign(without=[omission.name for omission in omissions], **stated)
    return CONTRIBUTIONS.conform(table.drop_duplicates("without"))


def _scored_searches(held: HeldOut) -> Scored:
    """Describe each row by the model's terms. What the log itself says stands."""
    rows, choices = held.slates.rows, held.choices
    terms = [t for t in choices.model.terms if not t.bend and t.column != PREMIUM]
    stored = choices.characteristics.set_axis(pd.MultiIndex.from_frame(choices.hotels[HOTEL]))
    stored = stored.reindex(pd.MultiIndex.from_frame(rows[HOTEL])).reset_index(drop=True)
    logged = {
        t.column: rows[t.column] for t in terms if t.column in rows and rows[t.column].count()
    }
    facts = matrix(terms, stored.assign(**logged))
    return Scored(held.utility, np.column_stack([facts, np.log(rows["price"])]))


def _searches_without(log: Log, held: HeldOut, settings: Settings, omission: Omission) -> Scored:
    whole, later = (omission.from_rows(r, attributes_of(r)) for r in (log.rows, held.slates.rows))
    log = replace(log, rows=whole, history=log.history and omission.from_history(log.history))
    return _scored_searches(held.refitted(log, later, omission.from_settings(settings)))


def on_searches(
    log: Log, held: HeldOut, settings: Settings, omissions: Sequence[Omission]
) -> pd.DataFrame:
    """Make a row of `contributions` for each omission, given the log as it was held out whole."""
    outcome = "bookings" if held.slates.booked.sum() >= MIN_BOOKINGS else "clicks"
    # A visitor who chose nothing tells nothing. The others stay whole, with their history.
    choices = held.slates.total(
        held.slates.booked if outcome == "bookings" else held.slates.clicked
    )
    held = held.only(np.bincount(held.slates.visitor, choices)[held.slates.visitor] > 0)
    slates = held.slates
    chosen = (slates.booked if outcome == "bookings" else slates.clicked).astype(float)
    later = LaterChoices(
        slates, chosen, held.attention, slates.hotel, slates.visitor[slates.of_row]
    )
    others = spread(partial(_searches_without, log, held, settings), omissions)
    rankings = [_scored_searches(held), *others]
    return _table(later, rankings, omissions, evidence="searches", outcome=outcome)


def _scored_markets(models: Sequence[CityModel]) -> Scored:
    """Describe each model's hotels for sale by their valued terms."""
    utilities, facts = [], []
    for model in models:
        offers, is_valued = stored_offers(model), [term.is_valued for term in model.tastes.terms]
        utilities.append(score(model, offers).utility)
        facts.append(np.column_stack([offers.x[:, is_valued], np.log(offers.prices)]))
    return Scored(np.concatenate(utilities), np.concatenate(facts))


def on_bookings(backtest: Backtest, omissions: Sequence[Omission]) -> pd.DataFrame:
    """Make a row of `contributions` for each omission, from the bookings of a backtest's weeks."""
    markets, models = [], []
    for market in replace(backtest, kind="logit").markets(omissions):
        model = market.models[0]
        ids, rooms = model.hotels.hotel_id[model.for_sale], market.rooms
        hotels = pd.DataFrame({"city": model.city, "hotel_id": ids}, ids).assign(
            booked=market.booked.reindex(ids, fill_value=0),
            rooms=rooms.fillna(rooms.median() if rooms.count() else 1),
        )
        if hotels["booked"].any():
            markets.append(hotels)
            models.append(market.models)
    if not markets:
        problem = f"From {backtest.weeks[0]} to {backtest.weeks[-1]}, no ranked hotel was booked."
        raise InputError(problem, "Choose other weeks or cities.")
    hotels = pd.concat(markets, ignore_index=True)
    later = LaterChoices(
        Lists(np.repeat(np.arange(len(markets)), [*map(len, markets)])),
        chosen=hotels["booked"].to_numpy(float),
        exposure=np.log(hotels["rooms"].to_numpy()),
        hotel=hotels.groupby(HOTEL).ngroup().to_numpy(),
        visitor=np.arange(len(hotels)),
    )
    rankings = map(_scored_markets, zip(*models, strict=True))
    return _table(later, rankings, omissions, evidence="bookings", outcome="bookings")
