"""The nightly flow."""

from datetime import date, timedelta

from prefect import flow

from stayrank.config import load_settings
from stayrank.errors import InputError
from stayrank.flows.alerts import alert
from stayrank.flows.as_of import default_as_of
from stayrank.flows.ranking import prepare_history, rank_as_of, submit_sources
from stayrank.flows.running import running
from stayrank.tasks.demand import diagnose_model
from stayrank.tasks.patterns import mine_patterns
from stayrank.tasks.rankings import cities_to_rank, prune_history
from stayrank.tasks.surveys import learn_motives
from stayrank.weeks import week_of


@flow(name="stayrank-nightly", flow_run_name="nightly", on_failure=[alert], on_crashed=[alert])
def nightly(config: str = "stayrank.toml", as_of: date | None = None) -> list[str]:
    """Rank every city for this week and the next ones, and learn motive and context rules.

    Args:
        config: The settings file's absolute path.
        as_of: Use only what was known before this date. By default the scheduled date.
    """
    settings = load_settings(config)
    with running(settings) as run:
        sources = submit_sources(run)
        run.submit(learn_motives)
        run.submit(mine_patterns)
        if not run.succeeded(sources):
            return []
        as_of = as_of or default_as_of(settings)
        run.rename(f"nightly {as_of}")
        if not run.succeeded([prepare_history(run, as_of)]):
            return []
        if not (cities := cities_to_rank(settings, as_of)):
            raise InputError(
                f"Nothing was booked in the {settings.markets.history_weeks} weeks before {as_of}.",
                "Update the bookings file or choose another as-of date.",
            )
        weeks = [week_of(as_of + timedelta(weeks=n)) for n in range(settings.ranking.weeks)]
        fit = rank_as_of(run, as_of, dict.fromkeys(cities, weeks), is_live=True)
        if run.succeeded([fit]):
            run.submit(diagnose_model, as_of=as_of, model_id=run.wait(fit).key)
        if days := settings.operations.retention_days:
            run.submit(prune_history, as_of=as_of, days=days)
    return weeks
