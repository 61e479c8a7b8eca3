"""The backfill flow."""

from prefect import flow

from stayrank.config import load_settings
from stayrank.flows.ranking import submit_rankings, submit_sources
from stayrank.flows.running import running
from stayrank.ranking.published import find_city
from stayrank.tasks.markets import known_before, shared_history, write_markets
from stayrank.weeks import monday_of, weeks_between


@flow(name="backfill", flow_run_name="backfill {first_week} to {last_week}")
def backfill(
    first_week: str, last_week: str, cities: list[str] | None = None, config: str = "stayrank.toml"
) -> None:
    """Rank each market as it would have been ranked on its Monday."""
    settings, weeks = load_settings(config), weeks_between(first_week, last_week)
    with running(settings) as run:
        sources = list(submit_sources(run).values())
        if not run.succeeded(sources):
            return
        run.submit(write_markets, sources)
        chosen = [find_city(city, set(shared_history(settings).cities)) for city in cities or ()]
        for week in weeks:
            as_of = monday_of(week)
            markets = {city: [week] for city in chosen or known_before(settings, as_of).cities}
            submit_rankings(run, as_of, markets, sources)
