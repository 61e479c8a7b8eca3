"""The ranking's stages, shared by the nightly flow and the backfill."""

from collections.abc import Mapping
from datetime import date

from stayrank.errors import SettingsError
from stayrank.flows.running import Run, Step
from stayrank.sources.trade import READERS
from stayrank.tasks.demand import fit_model
from stayrank.tasks.rankings import rank_markets, weigh_history
from stayrank.tasks.sources import read_source


def submit_sources(run: Run) -> dict[str, Step]:
    if run.settings.sources.bookings is None:
        raise SettingsError("Add [sources.bookings] to the settings, with the file's `path`.")
    return {name: run.submit(read_source, name=name) for name in READERS}


def submit_rankings(
    run: Run, as_of: date, markets: Mapping[str, list[str]], after: list[Step]
) -> list[Step]:
    """Fit a model as of a date, and rank each city's weeks with it."""
    fitted = [run.submit(task, after, as_of=as_of) for task in (fit_model, weigh_history)]
    if not run.succeeded(fitted):
        return fitted
    model_id = run.wait(fitted[0]).key
    return [
        run.submit(
            rank_markets,
            fitted,
            city=city,
            weeks=weeks,
            as_of=as_of,
            model_id=model_id,
        )
        for city, weeks in markets.items()
    ]
