"""The ranking's stages, shared by the nightly flow and the backfill."""

from collections.abc import Mapping
from datetime import date

from stayrank.flows.location import submit_location
from stayrank.flows.reviews import submit_reviews
from stayrank.flows.running import Run, Step
from stayrank.lake import Lake
from stayrank.publishing.publish import record_failure
from stayrank.sources.trade import READERS
from stayrank.tasks.demand import fit_model
from stayrank.tasks.markets import write_markets
from stayrank.tasks.rankings import rank_markets, weigh_history
from stayrank.tasks.sources import read_source


def submit_sources(run: Run) -> list[Step]:
    run.settings.sources.require_bookings()
    return [run.submit(read_source, name=name) for name in READERS]


def prepare_history(run: Run, sources: list[Step], as_of: date) -> list[Step]:
    """Make features and markets. Where a feature fails, the ranking uses its last good table."""
    features = [*submit_reviews(run, sources, as_of), *submit_location(run, sources, as_of)]
    ready = [*sources, *(step for step in features if run.succeeded([step]))]
    run.submit(write_markets, sources)
    return ready


def rank_as_of(
    run: Run, as_of: date, markets: Mapping[str, list[str]], after: list[Step], *, is_live: bool
) -> Step:
    """Fit a model, and rank each city's weeks with it. Returns the fit's step."""
    fitted = [run.submit(task, after, as_of=as_of) for task in (fit_model, weigh_history)]
    ranked = {}
    if run.succeeded(fitted):
        shared = {"as_of": as_of, "model_id": run.wait(fitted[0]).key, "is_live": is_live}
        ranked = {
            city: run.submit(rank_markets, fitted, city=city, weeks=weeks, **shared)
            for city, weeks in markets.items()
        }
    for city, weeks in markets.items():
        outcomes = [run.wait(step) for step in ([ranked[city]] if ranked else fitted)]
        for failure in [outcome for outcome in outcomes if outcome.status == "failed"][:1]:
            for week in weeks:
                record_failure(Lake(run.settings.lake), city, week, as_of, failure.notes[0])
    return fitted[0]
