"""What `stayrank rank` and `stayrank explain` answer, from Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import pandas as pd

from stayrank.config import Settings
from stayrank.errors import SettingsError, StayrankError
from stayrank.lake import Lake
from stayrank.model import CityModel, Claims, Traveller, Trip
from stayrank.ranking.explain import Explanation, explain_hotel
from stayrank.ranking.filters import Filters
from stayrank.ranking.hotels import find_hotel, id_for_sale
from stayrank.ranking.personal import Market, purpose_of_motive
from stayrank.ranking.stays import stay_offers, trip_of
from stayrank.releases.freshness import Freshness
from stayrank.releases.live import SEE_STATUS, Release, open_release
from stayrank.releases.versions import Version
from stayrank.schemas.rankings import STAY_RATES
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
        unavailable: The ids of the hotels left out as sold out or not open.
        hold: Why a newer ranking was not published, if there was one.
        trip: The stay, if one was asked for.
        traveller: Whom it is for, in words. Empty for the general ranking.
        motive: What the survey rules made of the answers, by `motive_rule`.
        services: What the context rules suggest, best first. None if no place was given.
    """

    hotels: pd.DataFrame
    market: pd.DataFrame
    model: CityModel
    unavailable: list[str]
    hold: str | None = None
    trip: Trip | None = None
    traveller: str = ""
    purpose: str | None = None
    motive: str | None = None
    motive_rule: str | None = None
    services: pd.DataFrame | None = None

    @property
    def claims(self) -> Claims:
        """What the order may be called, and its caveats."""
        return self.model.claims


def open_market(settings: Settings, city: str | int, week: str | None = None) -> Market:
    """Load a city's live model, to rank for many travellers.

    Under a model of searches it may be a thin city, or a new one, as in the service.
    """
    release = open_release(Lake(settings.lake))
    version = release.version(city, week, today=settings.schedule.today())
    return Market(release.model(version), settings)


def _day(check_in: date | str) -> date:
    try:
        return date.fromisoformat(str(check_in).strip().partition(" ")[0])
    except ValueError:
        remedy = "Write the check-in like 2025-04-12."
        raise SettingsError("It is not such a date.", remedy, cell=str(check_in)) from None


def _rates(lake: Lake, model: CityModel) -> pd.DataFrame:
    """Read the city's `stay_rates` as they were when its model was made."""
    if not lake.footer(STAY_RATES, model.as_of) and "rate" in model.hotels.price_source:
        raise StayrankError("This ranking was stored without its rates.", "Run `stayrank run`.")
    rates = lake.read(STAY_RATES, model.as_of)
    return rates[rates["city"] == model.city]


def _notice(lake: Lake, release: Release, version: Version) -> str | None:
    """Say why a ranking is out of date, or else whether another week of its city is held."""
    if warning := Freshness(lake, release).warning(version):
        return f"{warning} {SEE_STATUS}"
    return release.hold_notice(version.city)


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
    release, today = open_release(lake), settings.schedule.today()
    day = None if check_in is None else _day(check_in)
    version = release.ranked(city, week, check_in=day, today=today)
    model = release.model(version)
    market, trip, offers = Market(model), None, None
    if day:
        trip = trip_of(day, 1 if nights is None else nights, model.as_of, today)
        offers = stay_offers(market, trip, _rates(lake, model))
    if answers:
        from stayrank.releases.motives import stored_rules
        from stayrank.twice_learning.prediction import predict_motive

        motive, rule = predict_motive(stored_rules(lake), answers)
        purpose = purpose_of_motive(motive, settings.ranking.purposes, model.tastes)

    def ranked(*traveller: Any) -> pd.DataFrame:
        if trip is None or offers is None:
            return market.rank(*traveller)
        rows = market.rank(*traveller, prices=offers["price"], trip=trip)
        sources = offers["price_source"].reindex(rows["hotel_id"]).to_numpy()
        return rows.assign(week=week_of(day or model.as_of), price_source=sources)

    hotels, whole = ranked(purpose, income, filters), ranked()
    unavailable = sorted({*model.hotels.hotel_id[model.current]} - {*whole["hotel_id"]})
    traveller, hold = Traveller(purpose, income).description, _notice(lake, release, version)
    asked = trip, traveller, purpose, motive, rule
    return Answer(hotels, whole, model, unavailable, hold, *asked, services)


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
    """Say why a hotel, given by id or name, stands where it does."""
    release = open_release(lake := Lake(settings.lake))
    cities = [] if city in (None, "") else [str(city)]
    versions = release.all_ranked(cities, week, today=settings.schedule.today())
    models = {release.model(version): version for version in versions}
    model, row = find_hotel(hotel, [*models])
    hotel_id = id_for_sale((model, row))
    other = None if versus is None else id_for_sale(find_hotel(versus, [model]))
    if other == hotel_id:
        raise SettingsError(f"{hotel!r} and {versus!r} are one hotel.", "Compare it with another.")
    previous = release.previous(models[model])
    earlier = release.model(previous) if previous else None
    traveller = Traveller(purpose, income)
    found = explain_hotel(model, hotel_id, other, earlier, traveller, settings.labels)
    hold = _notice(lake, release, models[model])
    return replace(found, summary=[*found.summary, hold]) if hold else found
