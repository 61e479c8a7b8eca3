"""The ranking's stages, shared by the nightly flow and the backfill."""

from collections.abc import Mapping
from datetime import date

from prefect import get_run_logger

from stayrank.errors import InputError
from stayrank.flows.running import Run, Step, log
from stayrank.lake import Lake
from stayrank.publishing.publish import TOO_THIN, record_failure
from stayrank.schemas.rankings import RANKINGS
from stayrank.tasks import geotags, location, pages, review_text, reviews, tiles
from stayrank.tasks.demand import fit_model
from stayrank.tasks.hotels import list_hotels
from stayrank.tasks.markets import write_markets
from stayrank.tasks.rankings import collect_rates, rank_markets, weigh_history
from stayrank.tasks.sources import SOURCE_STAGES

MAX_LISTED = 10


def submit_sources(run: Run) -> list[Step]:
    run.settings.sources.require_bookings()
    return [run.submit(stage) for stage in SOURCE_STAGES.values()]


def prepare_history(run: Run, as_of: date) -> Step:
    """Make features, then markets. Where a feature fails, the ranking uses its last good table."""
    run.submit(list_hotels)
    run.submit(pages.crawl_pages)
    run.submit(pages.parse_pages)
    run.submit(pages.expire_pages)
    run.submit(reviews.read_review_table)
    run.submit(reviews.merge_page_reviews)
    run.submit(review_text.train_subjectivity)
    run.submit(review_text.score_reviews)
    run.submit(review_text.write_review_features)

    run.submit(location.code_opening_survey)
    for read in (*geotags.GEOTAG_STAGES.values(), location.ingest_votes, location.ingest_crime):
        run.submit(read)
    run.submit(location.locate_hotels)
    run.submit(tiles.describe_tiles)
    run.submit(location.label_hotels)
    run.submit(geotags.measure_geotags)
    run.submit(tiles.classify_tiles)
    run.submit(location.write_location)
    return run.submit(write_markets)


def rank_as_of(run: Run, as_of: date, markets: Mapping[str, list[str]], *, is_live: bool) -> Step:
    """Fit a model, and rank each city's weeks with it. Returns the fit's step."""
    fitted = [run.submit(stage, as_of=as_of) for stage in (fit_model, weigh_history, collect_rates)]
    ranked = {}
    if run.succeeded(fitted):
        shared = {"as_of": as_of, "model_id": run.wait(fitted[0]).key, "is_live": is_live}
        ranked = {
            city: run.submit(rank_markets, city=city, weeks=weeks, **shared)
            for city, weeks in markets.items()
        }
    for city, weeks in markets.items():
        outcomes = [run.wait(step) for step in ([ranked[city]] if ranked else fitted)]
        for failure in [outcome for outcome in outcomes if outcome.status == "failed"][:1]:
            for week in weeks:
                record_failure(Lake(run.settings.lake), city, week, as_of, failure)
    return fitted[0]


def require_enough_data(run: Run, *, is_live: bool) -> None:
    """List the cities that were too thin to rank, and fail the run if there were no others."""
    outcomes = [run.wait(step) for step in run.steps if "city" in step.given]
    if not (thin := [outcome.notes[0] for outcome in outcomes if outcome.key == TOO_THIN]):
        return
    listed = " ".join(thin[:MAX_LISTED])
    listed += f" And {len(thin) - MAX_LISTED:,} more." * (len(thin) > MAX_LISTED)
    if len(thin) == len(outcomes) and (is_live or not Lake(run.settings.lake).footers(RANKINGS)):
        remedy = "Supply a longer history, or lower checks.min_bookings_per_hotel."
        raise InputError(f"There are too few bookings to rank any city. {listed}", remedy)
    for logger in (log, get_run_logger()):
        logger.warning(f"Left out, with too few bookings to rank: {listed}")
