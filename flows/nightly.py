"""The nightly flow."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from prefect import flow

from stayrank.config import Settings, load_settings
from stayrank.flows.location import submit_location
from stayrank.flows.patterns import submit_patterns
from stayrank.flows.ranking import submit_rankings, submit_sources
from stayrank.flows.reviews import submit_reviews
from stayrank.flows.running import log, running
from stayrank.flows.surveys import submit_surveys
from stayrank.tasks.markets import known_before, shared_history, write_markets
from stayrank.weeks import week_of

HISTORICAL_DAYS = 30


def _default_as_of(settings: Settings) -> date:
    today = datetime.now(ZoneInfo(settings.schedule.time_zone)).date()
    newest = shared_history(settings).bookings["booked_on"].max().date()
    if (today - newest).days <= HISTORICAL_DAYS:
        log.info(f"As of today, {today}.")
        return today
    as_of = newest + timedelta(days=1)
    log.info(f"As of {as_of}, the day after the newest booking, since the data is historical.")
    return as_of


@flow(name="nightly")
def nightly(config: str = "stayrank.toml", as_of: date | None = None) -> None:
    """Rank every city for the as-of date's week and the next ones."""
    settings = load_settings(config)
    with running(settings) as run:
        submit_surveys(run)
        submit_patterns(run)
        sources = list(submit_sources(run).values())
        if not run.succeeded(sources):
            return
        as_of = as_of or _default_as_of(settings)
        run.submit(write_markets, sources)
        features = [*submit_reviews(run, sources, as_of), *submit_location(run, sources, as_of)]
        # Where a feature's stage fails, the ranking goes on with its last good table.
        ready = [*sources, *(step for step in features if run.succeeded([step]))]
        weeks = [week_of(as_of + timedelta(weeks=n)) for n in range(settings.ranking.weeks)]
        cities = known_before(settings, as_of).cities
        submit_rankings(run, as_of, dict.fromkeys(cities, weeks), ready)
