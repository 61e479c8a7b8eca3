"""What `stayrank rank` and `stayrank explain` answer, from Python."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from stayrank.config import Settings
from stayrank.errors import ModelError, SettingsError
from stayrank.lake import Lake
from stayrank.publishing.models import load_model
from stayrank.publishing.published import (
    current_rankings,
    find_hotel,
    previous_ranking,
    published_ranking,
)
from stayrank.ranking.explain import Explanation, explain_hotel
from stayrank.ranking.filters import Filters
from stayrank.ranking.personal import Market, describe_traveller, purpose_of_motive


@dataclass(frozen=True)
class Context:
    """Where a traveller is, at which hour from 0 to 23, and on which device."""

    place: str
    hour: int | None = None
    device: str | None = None


@dataclass(frozen=True)
class Answer:
    """A ranking for one request.

    Attributes:
        hotels: Those that pass the filters, each with its rank in the whole `market`.
        traveller: Whom it is for, in words. Empty for the general ranking.
        motive: What the survey rules made of the answers, by `motive_rule`.
        services: What the context rules suggest, best first. None if no place was given.
    """

    hotels: pd.DataFrame
    market: pd.DataFrame
    traveller: str = ""
    purpose: str | None = None
    motive: str | None = None
    motive_rule: str | None = None
    services: pd.DataFrame | None = None


def load_market(lake: Lake, ranking: pd.DataFrame) -> Market:
    """A whole stored ranking, with the model that made it."""
    return Market(ranking, load_model(lake, ranking["model_id"].iloc[0]))


def open_market(settings: Settings, city: str | int, week: str | None = None) -> Market:
    """Load a published market and its model, to rank for many travellers."""
    lake = Lake(settings.lake)
    return load_market(lake, published_ranking(lake, str(city), week))


def rank_hotels(
    settings: Settings,
    city: str | int,
    week: str | None = None,
    *,
    purpose: str | None = None,
    income: float | None = None,
    answers: Mapping[str, str] | None = None,
    filters: Filters | None = None,
    context: Context | None = None,
) -> Answer:
    """A published ranking, made personal by a purpose or survey answers, and by an income."""
    lake, services = Lake(settings.lake), None
    if context:
        from stayrank.patterns import suggest_services

        services = suggest_services(lake, context.place, context.hour, context.device)
    if answers and purpose is not None:
        raise SettingsError("Answers choose a purpose.", "Give a purpose or answers, not both.")
    market, motive, rule = open_market(settings, city, week), None, None
    if answers:
        from stayrank.publishing.motives import stored_rules
        from stayrank.twice_learning.prediction import predict_motive

        motive, rule = predict_motive(stored_rules(lake), answers)
        purpose = purpose_of_motive(motive, settings.ranking.purposes, market.model)
    hotels = market.rank(purpose, income, filters)
    traveller = describe_traveller(purpose, income)
    return Answer(hotels, market.ranking, traveller, purpose, motive, rule, services)


def _hotel_id(hotel: str | int, rankings: list[pd.DataFrame]) -> str:
    """A hotel's id or name as text. The number 12 also stands for the id `00012`."""
    ids = [id for ranking in rankings for id in ranking["hotel_id"]]
    if isinstance(hotel, str) or str(hotel) in ids:
        return str(hotel)
    return next((id for id in ids if id.isdecimal() and int(id) == hotel), str(hotel))


def explain(
    settings: Settings,
    hotel: str | int,
    city: str | int | None = None,
    week: str | None = None,
    *,
    versus: str | int | None = None,
    purpose: str | None = None,
    income: float | None = None,
) -> Explanation:
    """Why a hotel, given by id or name, stands where it does."""
    lake = Lake(settings.lake)
    rankings = current_rankings(lake, [] if city in (None, "") else [str(city)], week)
    row = find_hotel(_hotel_id(hotel, rankings), rankings)
    ranking = next(ranking for ranking in rankings if ranking["city"].iloc[0] == row["city"])
    other = (
        None if versus is None else find_hotel(_hotel_id(versus, [ranking]), [ranking])["hotel_id"]
    )
    if other == row["hotel_id"]:
        raise SettingsError(f"{hotel!r} and {versus!r} are one hotel.", "Compare it with another.")
    market, previous = load_market(lake, ranking), previous_ranking(lake, ranking)
    model = market.model
    if describe_traveller(purpose, income):
        ranking, tastes = market.rank(purpose, income), model.tastes(purpose, income)
        model = model.model_copy(
            update={"price_coefficient": tastes.price_coefficient, "weights": tastes.weights}
        )
        general, previous = previous, None
        with suppress(ModelError):  # the earlier model could not rank for this traveller
            if general is not None:
                previous = load_market(lake, general).rank(purpose, income)
    return explain_hotel(ranking, row["hotel_id"], model, other, previous)
