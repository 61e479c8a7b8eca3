"""Looking up a published ranking."""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
import pandas as pd

from stayrank.errors import StayrankError, nearest
from stayrank.lake import Lake
from stayrank.releases.versions import Ledger, Version, withdrawn_cities
from stayrank.schemas.facts import RankingFacts
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.releases import CHECKS, FAILURES, RANKING_HISTORY
from stayrank.schemas.searches import SEARCH_DAYS, SEARCH_NIGHTS
from stayrank.weeks import monday_of, week_named, week_of


def find_city(city: str, cities: set[str]) -> str:
    """The known city that was meant, whatever the letter case."""
    for known in sorted(cities, key=lambda known: known != city):
        if known.casefold() == city.strip().casefold():
            return known
    raise StayrankError(f"There is no city {city!r}. The nearest: {nearest(city, cities)}.")


def _published_weeks(lake: Lake) -> dict[str, list[str]]:
    weeks: dict[str, list[str]] = {}
    for footer in lake.footers(RANKINGS):
        weeks.setdefault(footer.key[0], []).append(footer.key[1])
    if not weeks:
        raise StayrankError("Nothing is published.", "Run `stayrank run`.", lake.store.location)
    return weeks


def failed_checks(lake: Lake, version: Version) -> str:
    """Say why a version is not published."""
    checks = lake.read(CHECKS, *version.key)
    return " ".join(checks["detail"][~checks["passed"]])


def hold_notice(lake: Lake, city: str) -> str | None:
    """Say so if a city's last run was held or failed, so that older rankings are being served."""
    ledger, failures = Ledger(lake, city), lake.read(FAILURES, city)
    holds, live = ledger.open_holds(city), ledger.newest_passing(city)
    more = "`stayrank status` says more."
    if len(failures) and (day := failures["as_of"].max().date()) >= max(
        (version.as_of for version in [*holds, live] if version), default=date.min
    ):
        return f"The run as of {day} failed for {city}, and published nothing. {more}"
    if not holds:
        return None
    weeks = ", ".join(version.week for version in holds[-5:])
    why = max((failed_checks(lake, version) for version in holds[-5:]), key=len)
    return f"A ranking of {city} as of {holds[-1].as_of} is held for {weeks}. {why} {more}"


def _published_city(lake: Lake, city: str) -> str:
    """Find the published city that was meant, or say why it is not published."""
    published = {footer.key[0] for footer in lake.footers(RANKINGS)}
    if city.strip().casefold() not in map(str.casefold, published):
        for known in {version.city for version in Ledger(lake).latest()}:
            if known.casefold() != city.strip().casefold():
                continue
            if known in withdrawn_cities(lake):
                remedy = "Run `stayrank withdraw CITY --undo` to publish it again."
                raise StayrankError(f"{known} is withdrawn.", remedy)
            if notice := hold_notice(lake, known):
                raise StayrankError(f"Nothing is published for {known}. {notice}")
        for model_id in lake.read(SEARCH_NIGHTS).sort_values("as_of")["model_id"][-1:]:
            days = lake.read(SEARCH_DAYS, model_id)
            if count := days["searches"][
                days["city"].str.casefold() == city.strip().casefold()
            ].sum():
                raise StayrankError(
                    f"{city} has too few searches with a click to be published: {count:,}.",
                    "Order its searches with `stayrank score`, or lower searches.min_searches.",
                )
    return find_city(city, {*_published_weeks(lake)})


def published_ranking(
    lake: Lake, city: str, week: str | None = None, *, today: date | None = None
) -> pd.DataFrame:
    """Read a city's ranking for the week given, else today's week, else its newest run's.

    Args:
        today: In the schedule's time zone.
    """
    if week and len(rows := lake.read(RANKINGS, city, week_named(week))):
        return rows
    footers = lake.footers(RANKINGS, city)
    if not footers:
        return published_ranking(lake, _published_city(lake, city), week, today=today)
    weeks = [footer.key[1] for footer in footers]
    newest_run = max(footer.read(RankingFacts).as_of for footer in footers)
    wanted = week or week_of(today if today and week_of(today) in weeks else newest_run)
    closest = sorted(weeks, key=lambda known: abs(monday_of(known) - monday_of(wanted)))
    if week:
        raise StayrankError(
            f"{city} has no ranking for {week}. The nearest weeks: "
            f"{', '.join(sorted(closest[:5]))}. "
            + (hold_notice(lake, city) or "`stayrank backfill` ranks others.")
        )
    return lake.read(RANKINGS, city, closest[0])


def current_rankings(
    lake: Lake, cities: Sequence[str] = (), week: str | None = None, *, today: date | None = None
) -> list[pd.DataFrame]:
    """`published_ranking` of the cities given, or else of all that have the week."""
    weeks = _published_weeks(lake)
    wanted = week and week_named(week)
    having = [city for city in weeks if not wanted or wanted in weeks[city]]
    chosen = {c if c in weeks else _published_city(lake, c) for c in cities} or having or weeks
    return [published_ranking(lake, city, week, today=today) for city in sorted(chosen)]


def find_hotel(hotel: str, rankings: Sequence[pd.DataFrame]) -> pd.Series:
    """The row of the hotel with this id, or else with this name in any letter case."""
    rows, typed = pd.concat(rankings, ignore_index=True), " ".join(hotel.casefold().split())
    found = rows[rows["hotel_id"] == hotel.strip()]
    for column in ("hotel_id", "name"):
        if found.empty:
            found = rows[rows[column].str.casefold().str.split().str.join(" ") == typed]
    if len(found) == 1:
        return found.iloc[0]
    if len(found):
        meant = (found["hotel_id"] + " in " + found["city"]).head(10)
        raise StayrankError(f"{hotel!r} could be {', '.join(meant)}. Give its id and --city.")
    where = ", ".join(rows["city"].unique()[:5]) + " and others" * (rows["city"].nunique() > 5)
    raise StayrankError(
        f"No hotel {hotel!r} is ranked in {where} for {', '.join(rows['week'].unique()[:3])}. "
        f"The nearest: {nearest(hotel, {*rows['hotel_id'], *rows['name'].dropna()})}."
    )


def previous_version(ledger: Ledger, city: str, week: str, as_of: date) -> Version | None:
    """What a ranking's movers are measured against.

    It is the last one with an earlier as-of date that passed its checks: of the same week if there
    is one, else of the week before.
    """
    eve = as_of - timedelta(days=1)
    return ledger.newest_passing(city, week, until=eve) or ledger.newest_passing(
        city, week_of(monday_of(week) - timedelta(weeks=1)), until=eve
    )


def previous_ranking(lake: Lake, ranking: pd.DataFrame) -> pd.DataFrame | None:
    """The rows of a ranking's `previous_version`, in the columns of `rankings`."""
    if ranking.empty:
        return None
    city, week, as_of = ranking.iloc[0][["city", "week", "as_of"]]
    last = previous_version(Ledger(lake, city), city, week, as_of.date())
    rows = lake.read(RANKING_HISTORY, *last.key, columns=RANKINGS.names) if last else None
    return rows if rows is not None and len(rows) else None


def former_ranks(lake: Lake, version: Version, hotel_ids: pd.Series | np.ndarray) -> np.ndarray:
    """Each hotel's rank in a stored version; NaN where it had none."""
    rows = lake.read_arrow(RANKING_HISTORY, *version.key, columns=["hotel_id", "rank"]).to_pydict()
    ranks = dict(zip(rows["hotel_id"], rows["rank"], strict=True))
    return np.array([*map(ranks.get, hotel_ids.tolist())], float)
