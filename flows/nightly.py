"""The nightly flow."""

from datetime import date, timedelta

from prefect import get_run_logger

from stayrank.config import load_settings
from stayrank.errors import InputError
from stayrank.flows.as_of import scheduled_date
from stayrank.flows.declaring import stayrank_flow
from stayrank.flows.ranking import Night, require_enough_data, submit_features, submit_sources
from stayrank.flows.running import log, running
from stayrank.lake import Lake
from stayrank.releases.as_of import choose_as_of
from stayrank.releases.live import open_release
from stayrank.tasks.demand import diagnose_model
from stayrank.tasks.drafts import cities_to_rank
from stayrank.tasks.evaluation import backtest_weeks, judge_searches, read_out_test
from stayrank.tasks.markets import write_markets
from stayrank.tasks.patterns import mine_patterns
from stayrank.tasks.rankings import describe_rankings, prune_history
from stayrank.tasks.sources import date_hotel_changes
from stayrank.tasks.stage_task import working
from stayrank.tasks.surveys import learn_motives
from stayrank.weeks import week_of


@stayrank_flow("nightly")
def nightly(config: str = "stayrank.toml", as_of: date | None = None) -> list[str]:
    """Rank every city for this week and the next ones, and learn motive and context rules.

    Args:
        config: The settings file's absolute path.
        as_of: Use only what was known before this date. By default the scheduled date.
    """
    settings = load_settings(config)
    with running(settings) as run:
        scheduled = scheduled_date(settings)
        run.begin_night(as_of or scheduled or settings.schedule.today())
        sources = submit_sources(run)
        run.submit(learn_motives)
        run.submit(mine_patterns)
        if not run.succeeded(sources):
            return []
        if as_of is None:
            as_of, why = choose_as_of(settings, scheduled)
            log.info(why)
            get_run_logger().info(why)
            run.begin_night(as_of)
        run.submit(date_hotel_changes, seen_on=as_of)
        submit_features(run)
        night = Night(run, as_of, is_nightly=True)
        if not run.succeeded([run.submit(write_markets)]):
            return []
        with working("list the cities"):
            cities = cities_to_rank(settings, as_of)
        if not cities and not settings.sources.searches:
            raise InputError(
                f"Nothing was booked in the {settings.markets.history_weeks} weeks before {as_of}.",
                "Update the bookings file or choose another as-of date.",
            )
        if withdrawn := open_release(Lake(settings.lake)).withdrawn & {*cities}:
            log.info(f"Withdrawn, and left out: {', '.join(sorted(withdrawn))}.")
        cities = [city for city in cities if city not in withdrawn]
        weeks = [week_of(as_of + timedelta(weeks=n)) for n in range(settings.ranking.weeks)]
        night.rank(dict.fromkeys(cities, weeks), others=weeks)
        run.submit(describe_rankings, week=weeks[0])
        if model_id := night.bookings_model:
            run.submit(diagnose_model, as_of=as_of, model_id=model_id)
            run.submit(backtest_weeks, as_of=as_of, model_id=model_id)
        run.submit(read_out_test, as_of=as_of)
        run.submit(judge_searches, as_of=as_of)
        run.submit(prune_history, as_of=as_of)
        require_enough_data(run, [night])
    return weeks
