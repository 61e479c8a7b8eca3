"""Building markets, and sharing one view of the past among a run's tasks."""

from datetime import date
from functools import lru_cache
from threading import Lock

from stayrank.config import Settings
from stayrank.config.sources import MarketSettings
from stayrank.lake import Lake, fingerprint
from stayrank.markets import History, build_markets, join_history
from stayrank.markets.history import history_tables
from stayrank.markets.hotels import ambiguous_ids
from stayrank.outcome import Outcome
from stayrank.publishing.inputs import history_fingerprint
from stayrank.ranking.cities import City, split_cities
from stayrank.schemas.markets import MARKETS
from stayrank.schemas.rankings import FORECAST_WEIGHTS, RANKINGS
from stayrank.schemas.sources import BOOKINGS, HOTELS, MARKET_SIZES, RATES
from stayrank.tasks.stage import stage
from stayrank.weeks import week_of

_loading = Lock()


@lru_cache(maxsize=1)
def _history(location: str, digests: tuple[str, ...]) -> History:
    return join_history(Lake(location).read)


@lru_cache(maxsize=1)
def _known(location: str, digests: tuple[str, ...], as_of: date, weeks: int) -> History:
    return _history(location, digests).known_before(as_of, weeks)


@lru_cache(maxsize=1)
def _cities(
    location: str, digests: tuple[str, ...], as_of: date, settings: MarketSettings
) -> dict[str, City]:
    return split_cities(_known(location, digests, as_of, settings.history_weeks), settings)


def _digests(settings: Settings) -> tuple[str, ...]:
    return tuple(Lake(settings.lake).digest(*history_tables()))


def shared_history(settings: Settings) -> History:
    """The lake's history. A process loads it once, however many tasks ask, until it changes."""
    with _loading:
        return _history(settings.lake, _digests(settings))


def known_before(settings: Settings, as_of: date) -> History:
    with _loading:
        return _known(settings.lake, _digests(settings), as_of, settings.markets.history_weeks)


def cities_before(settings: Settings, as_of: date) -> dict[str, City]:
    with _loading:
        return _cities(settings.lake, _digests(settings), as_of, settings.markets)


def night_fingerprint(settings: Settings, as_of: date) -> str:
    """While this is unchanged, so is everything made as of that date. It reads only footers."""
    return fingerprint(history_fingerprint(Lake(settings.lake), settings), as_of)


def cities_to_rank(settings: Settings, as_of: date) -> list[str]:
    """Those with bookings, and those published for this week, whose loss must not go unseen."""
    lake = Lake(settings.lake)
    files, weighed = lake.listing(RANKINGS), lake.footer(FORECAST_WEIGHTS, as_of)
    if weighed and weighed.fingerprint == night_fingerprint(settings, as_of):
        booked = weighed.facts["cities"]
    else:
        booked = known_before(settings, as_of).cities
    this_week = (files.footer(name) for name in files.names if f".{week_of(as_of)}." in name)
    live = [footer for footer in this_week if footer and footer.facts["as_of"] <= str(as_of)]
    return sorted({*booked, *(footer.key[0] for footer in live)})


@stage("build markets")
def write_markets(settings: Settings) -> Outcome:
    lake = Lake(settings.lake)
    made = fingerprint(lake.digest(BOOKINGS, HOTELS, RATES, MARKET_SIZES), settings.markets)
    if lake.is_fresh(made, [MARKETS]):
        return Outcome("build markets", "unchanged")
    history = shared_history(settings)
    markets = build_markets(history, settings.markets)
    lake.write(MARKETS, markets, fingerprint=made)
    notes = []
    if history.features and len(shared := ambiguous_ids(history.listed)):
        notes.append(
            f"Hotels of different cities share {len(shared):,} ids, such as {shared[0]}, and are "
            "ranked without reviews and location. Give each hotel its own id in every source."
        )
    return Outcome("build markets", "done", len(history.bookings), len(markets), notes=notes)
