"""The ranking's stages, shared by the nightly flow and the backfill."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from prefect import get_run_logger

from stayrank.errors import InputError
from stayrank.flows.running import Run, Step, log
from stayrank.lake import Lake
from stayrank.releases.choices import published_from_searches, search_inputs
from stayrank.releases.publish import TOO_THIN, record_failure
from stayrank.releases.versions import withdrawn_cities
from stayrank.schemas.rankings import RANKINGS
from stayrank.tasks import searches
from stayrank.tasks.demand import fit_model
from stayrank.tasks.markets import write_markets
from stayrank.tasks.patterns import mine_patterns
from stayrank.tasks.rankings import cities_to_rank, collect_rates, rank_markets, weigh_history
from stayrank.tasks.sources import SOURCE_STAGES
from stayrank.tasks.stage import Stage, all_stages
from stayrank.tasks.surveys import learn_motives
from stayrank.weeks import week_of

Markets = Mapping[str, list[str]]
MAX_LISTED = 10


def submit_sources(run: Run) -> list[Step]:
    """Read the users' tables, and give the steps without which nothing is ranked."""
    run.settings.sources.require_evidence()
    return [*run.submit_all(SOURCE_STAGES.values()).values()]


def prepare_history(run: Run) -> Step:
    """Make features and markets, and give the markets' step.

    That is the work of every stage that takes no parameters, but for the sources and the two that
    have flows of their own. Where a feature fails, the ranking uses its last good table.
    """
    elsewhere = {*SOURCE_STAGES.values(), learn_motives, mine_patterns}
    stages = [s for s in all_stages() if not s.parameters.parameters and s not in elsewhere]
    return run.submit_all(stages)[write_markets]


def _rank(run: Run, fitted: list[Step], stage: Stage, markets: Markets, **shared: Any) -> None:
    """Rank each city with the model of the first of `fitted`, and note the markets that fail."""
    ranked = {}
    if run.succeeded(fitted) and (model_id := run.wait(fitted[0]).key):
        ranked = {
            city: run.submit(stage, city=city, weeks=weeks, model_id=model_id, **shared)
            for city, weeks in markets.items()
        }
    for city, weeks in markets.items():
        outcomes = [run.wait(step) for step in ([ranked[city]] if ranked else fitted)]
        for failure in [outcome for outcome in outcomes if outcome.status == "failed"][:1]:
            for week in weeks:
                record_failure(Lake(run.settings.lake), city, week, shared["as_of"], failure)


def rank_as_of(
    run: Run, as_of: date, markets: Markets, *, is_live: bool, others: Sequence[str] = ()
) -> str:
    """Fit the models, and rank each city: from searches if it has enough, else from bookings.

    Args:
        markets: The weeks to rank of each city.
        others: The weeks to rank of any further city with enough searches.

    Returns:
        The id of the model of bookings, if there is one.
    """
    settings, lake, searched = run.settings, Lake(run.settings.lake), set[str]()
    rates, shared = run.submit(collect_rates, as_of=as_of), {"as_of": as_of, "is_live": is_live}
    of_bookings = [fit_model, weigh_history] if settings.sources.bookings else []
    fitted = [run.submit(stage, as_of=as_of) for stage in of_bookings]
    if settings.sources.searches:
        fit = run.submit(searches.fit_choice_model, as_of=as_of)
        if model_id := run.wait(fit).key:
            searched = searches.searched_cities(settings, model_id, week_of(as_of), as_of)
        elif not run.succeeded([fit]):  # its cities keep their rankings, and do not fall back
            searched = {*published_from_searches(lake, week_of(as_of))}
        searched -= withdrawn_cities(lake)
        own = {city: weeks for city in sorted(searched) if (weeks := markets.get(city, [*others]))}
        inputs = search_inputs(lake, settings, as_of)
        _rank(run, [fit, rates], searches.rank_from_searches, own, inputs=inputs, **shared)
        if fitted and not is_live:  # a backfill may name a city that had no evidence yet
            booked = cities_to_rank(settings, as_of)
            markets = {city: weeks for city, weeks in markets.items() if city in booked}
    if not fitted:
        return ""
    rest = {city: weeks for city, weeks in markets.items() if city not in searched}
    _rank(run, [*fitted, rates], rank_markets, rest, **shared)
    return run.wait(fitted[0]).key


def require_enough_data(run: Run, *, is_live: bool) -> None:
    """List the cities that were too thin to rank, and fail the run if there were no others."""
    outcomes = [run.wait(step) for step in run.steps if "city" in step.given]
    if not (thin := [outcome.notes[0] for outcome in outcomes if outcome.key == TOO_THIN]):
        return
    listed = " ".join(thin[:MAX_LISTED])
    listed += f" And {len(thin) - MAX_LISTED:,} more." * (len(thin) > MAX_LISTED)
    if (
        len(thin) == len(outcomes)
        and not run.settings.sources.searches
        and (is_live or not Lake(run.settings.lake).footers(RANKINGS))
    ):
        remedy = "Supply a longer history, or lower checks.min_bookings_per_hotel."
        raise InputError(f"There are too few bookings to rank any city. {listed}", remedy)
    for logger in (log, get_run_logger()):
        logger.warning(f"Left out, as too thin to rank: {listed}")
