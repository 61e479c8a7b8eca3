"""Looking up a published ranking."""

from datetime import date, timedelta

import pandas as pd

from stayrank.errors import StayrankError, nearest
from stayrank.lake import Lake
from stayrank.schemas.publishing import CHECKS, RANKING_HISTORY
from stayrank.schemas.rankings import RANKINGS
from stayrank.weeks import monday_of, week_of


def find_city(city: str, cities: set[str]) -> str:
    """The known city that was meant, whatever the letter case."""
    for known in sorted(cities, key=lambda known: known != city):
        if known.casefold() == city.strip().casefold():
            return known
    raise StayrankError(f"There is no city {city!r}. The nearest: {nearest(city, cities)}.")


def published_ranking(lake: Lake, city: str, week: str | None = None) -> pd.DataFrame:
    """A city's ranking: for the week given, this week, or else the week of its newest run."""
    if week and len(rows := lake.read(RANKINGS, city, week_of(monday_of(week)))):
        return rows
    footers = lake.footers(RANKINGS, city)
    if not footers:
        cities = {footer.key[0] for footer in lake.footers(RANKINGS)}
        if not cities:
            raise StayrankError(
                f"Nothing is published in {lake.store.location}. Run `stayrank run`."
            )
        return published_ranking(lake, find_city(city, cities), week)
    weeks = [footer.key[1] for footer in footers]
    newest_run = max(date.fromisoformat(footer.facts["as_of"]) for footer in footers)
    wanted = week or (today if (today := week_of(date.today())) in weeks else week_of(newest_run))
    closest = sorted(weeks, key=lambda known: abs(monday_of(known) - monday_of(wanted)))
    if week:
        raise StayrankError(
            f"{city} has no ranking for {week}. The nearest weeks: "
            f"{', '.join(sorted(closest[:5]))}. `stayrank backfill` ranks others."
        )
    return lake.read(RANKINGS, city, closest[0])


def previous_ranking(lake: Lake, ranking: pd.DataFrame) -> pd.DataFrame | None:
    """What a ranking's movers are measured against, in the columns of `rankings`.

    It is the last one with an earlier as-of date that passed its checks: of the same week if there
    is one, else of the week before.
    """
    if ranking.empty:
        return None
    city, week, as_of = ranking.iloc[0][["city", "week", "as_of"]]
    for wanted in (week, week_of(monday_of(week) - timedelta(weeks=1))):
        footers = lake.footers(RANKING_HISTORY, city, wanted)
        earlier = [f for f in footers if f.rows and f.facts["as_of"] < f"{as_of:%Y-%m-%d}"]
        for footer in sorted(earlier, key=lambda f: (f.facts["as_of"], f.written_at), reverse=True):
            passed = lake.read(CHECKS, *footer.key, columns=["passed"])["passed"]
            if len(passed) and passed.all():
                return lake.read(RANKING_HISTORY, *footer.key, columns=RANKINGS.names)
    return None
