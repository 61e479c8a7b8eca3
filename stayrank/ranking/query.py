"""What `stayrank rank` and `stayrank explain` answer, from Python."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import pandas as pd

from stayrank.config import Settings
from stayrank.errors import ModelError, SettingsError, StayrankError
from stayrank.lake import Lake
from stayrank.model.claims import Claims
from stayrank.model.travellers import Traveller, Trip
from stayrank.ranking.explain import Explanation, explain_hotel
from stayrank.ranking.filters import Filters
from stayrank.ranking.personal import Market, describe_traveller, hotel_id_among, purpose_of_motive
from stayrank.ranking.stays import nearest_week, stay_offers, trip_of
from stayrank.releases.models import load_model
from stayrank.releases.published import (
    current_rankings,
    find_hotel,
    hold_notice,
    previous_ranking,
    published_ranking,
)
from stayrank.schemas.rankings import RANKINGS, STAY_RATES, UNRANKED_HOTELS
from stayrank.weeks import week_of


@dataclass(frozen=True)
class Context:
    """Where a traveller is, at which hour from 0 to 23, and on which device.

    Attributes:
        previous_place: Where they were before.
        used: The services that they have used.
    """

    place: str
    hour: int | None = None
    device: str | None = None
    previous_place: str | None = None
    used: Sequence[str] = ()


@dataclass(frozen=True)
class Answer:
    """A ranking for one request.

    Attributes:
        hotels: Those that pass the filters, each with its rank in the whole `market`.
        claims: What the order may be called, and its caveats.
        unavailable: The ids of the hotels left out as sold out or not open.
        hold: Why a newer ranking was not published, if there was one.
        trip: The stay, if one was asked for.
        traveller: Whom it is for, in words. Empty for the general ranking.
        motive: What the survey rules made of the answers, by `motive_rule`.
        services: What the context rules suggest, best first. None if no place was given.
    """

    hotels: pd.DataFrame
    market: pd.DataFrame
    claims: Claims
    unavailable: list[str]
    hold: str | None = None
    trip: Trip | None = None
    traveller: str = ""
    purpose: str | None = None
    motive: str | None = None
    motive_rule: str | None = None
    services: pd.DataFrame | None = None


def unranked_hotels(lake: Lake, ranking: pd.DataFrame) -> pd.DataFrame:
    """The hotels that a stored ranking left out as sold out or not yet open."""
    as_of, city, week, model_id = ranking.iloc[0][["as_of", "city", "week", "model_id"]]
    rows = lake.read(UNRANKED_HOTELS, as_of.date(), city, week)
    return rows[(rows["model_id"] == model_id) & ~rows["hotel_id"].isin(ranking["hotel_id"])]


def load_market(lake: Lake, ranking: pd.DataFrame) -> Market:
    """A whole stored ranking, with the model that made it."""
    model = load_model(lake, ranking["model_id"].iloc[0])
    return Market(ranking, model, unranked_hotels(lake, ranking))


def open_market(settings: Settings, city: str | int, week: str | None = None) -> Market:
    """Load a published market and its model, to rank for many travellers."""
    lake = Lake(settings.lake)
    return load_market(
        lake, published_ranking(lake, str(city), week, today=settings.schedule.today())
    )


def _open_stay(
    settings: Settings, city: str | int, check_in: date | str, nights: int
) -> tuple[Market, Trip, pd.DataFrame]:
    """The market nearest to a stay, the stay, and its `stay_offers`."""
    try:
        day = date.fromisoformat(str(check_in).strip().partition(" ")[0])
    except ValueError:
        remedy = "Write the check-in like 2025-04-12."
        raise SettingsError("It is not such a date.", remedy, cell=str(check_in)) from None
    lake = Lake(settings.lake)
    name = published_ranking(lake, str(city))["city"].iloc[0]
    week = nearest_week([footer.key[1] for footer in lake.footers(RANKINGS, name)], day)
    market = open_market(settings, name, week)
    trip = trip_of(day, nights, market.as_of, settings.schedule.today())
    if not lake.footer(STAY_RATES, market.as_of) and "rate" in {*market.ranking["price_source"]}:
        raise StayrankError("This ranking was stored without its rates.", "Run `stayrank run`.")
    rates = lake.read(STAY_RATES, market.as_of)
    return market, trip, stay_offers(market, trip, rates[rates["city"] == name])


def rank_hotels(
    settings: Settings,
    city: str | int,
    week: str | None = None,
    *,
    check_in: date | str | None = None,
    nights: int | None = None,
    purpose: str | None = None,
    income: float | None = None,
    answers: Mapping[str, str] | None = None,
    filters: Filters | None = None,
    context: Context | None = None,
) -> Answer:
    """Rank a city for a week or a stay, and for a purpose or survey answers, and an income."""
    if answers and purpose is not None:
        raise SettingsError("Answers choose a purpose.", "Give a purpose or answers, not both.")
    if check_in is not None and week is not None:
        raise SettingsError("A check-in chooses its week.", "Give a week or a check-in, not both.")
    if check_in is None and nights is not None:
        raise SettingsError("Nights belong to a stay.", "Give its check-in too.")
    lake, services, motive, rule = Lake(settings.lake), None, None, None
    if context:
        from stayrank.patterns import suggest_services

        services = suggest_services(lake, **vars(context))
    if check_in is None:
        market, trip, offers = open_market(settings, city, week), None, None
    else:
        market, trip, offers = _open_stay(settings, city, check_in, 1 if nights is None else nights)
    if answers:
        from stayrank.releases.motives import stored_rules
        from stayrank.twice_learning.prediction import predict_motive

        motive, rule = predict_motive(stored_rules(lake), answers)
        purpose = purpose_of_motive(motive, settings.ranking.purposes, market.model)

    def ranked(*traveller: Any) -> pd.DataFrame:
        if trip is None or offers is None:
            return market.rank(*traveller)
        rows = market.rank(*traveller, prices=offers["price"], trip=trip)
        sources = offers["price_source"].reindex(rows["hotel_id"]).to_numpy()
        return rows.assign(week=week_of(trip.check_in or market.as_of), price_source=sources)

    hotels, whole = ranked(purpose, income, filters), ranked()
    traveller, claims = describe_traveller(purpose, income), Claims.of(market.ranking)
    hold = hold_notice(lake, market.ranking["city"].iloc[0])
    unavailable = sorted({*market.current_ids} - {*whole["hotel_id"]})
    return Answer(
        hotels, whole, claims, unavailable, hold, trip, traveller, purpose, motive, rule, services
    )


def _find(hotel: str | int, rankings: list[pd.DataFrame]) -> pd.Series:
    ids = [id for ranking in rankings for id in ranking["hotel_id"].tolist()]
    return find_hotel(hotel_id_among(hotel, ids), rankings)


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
    rankings = current_rankings(
        lake, [] if city in (None, "") else [str(city)], week, today=settings.schedule.today()
    )
    try:
        row = _find(hotel, rankings)
    except StayrankError as unknown:
        try:
            row = _find(hotel, [unranked_hotels(lake, ranking) for ranking in rankings])
        except StayrankError:
            raise unknown from None
        raise StayrankError(
            f"Hotel {row['hotel_id']} is sold out or not yet open in {row['week']}, so it is not "
            f"ranked. On offer, it would be number {row['rank']}.",
            "Ask about another week.",
        ) from None
    ranking = next(ranking for ranking in rankings if ranking["city"].iloc[0] == row["city"])
    other = None if versus is None else _find(versus, [ranking])["hotel_id"]
    if other == row["hotel_id"]:
        raise SettingsError(f"{hotel!r} and {versus!r} are one hotel.", "Compare it with another.")
    market, previous = load_market(lake, ranking), previous_ranking(lake, ranking)
    model = market.model
    if describe_traveller(purpose, income):
        ranking, tastes = market.rank(purpose, income), model.of(Traveller(purpose, income))
        model = model.model_copy(
            update={"price_coefficient": tastes.price_coefficient, "weights": tastes.weights}
        )
        general, previous = previous, None
        with suppress(ModelError):  # the earlier model could not rank for this traveller
            if general is not None:
                previous = load_market(lake, general).rank(purpose, income)
    found = explain_hotel(ranking, row["hotel_id"], model, other, previous)
    hold = hold_notice(lake, row["city"])
    return replace(found, summary=[*found.summary, hold]) if hold else found
