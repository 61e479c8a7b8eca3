"""Search logs from a simulated site under its old ranker, as for the demo."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from stayrank.simulate.loop import HOTEL_ATTRIBUTES, Loop, old_ranker
from stayrank.simulate.site import Site
from stayrank.simulate.travellers import OFFER_WEIGHTS
from stayrank.simulate.world import World

DEMO_DAYS = 21
DEMO_TRAVELLERS = 3  # a day, for each hotel of the first city


def search_log(site: Site, days: int) -> pd.DataFrame:
    """Log a site's first days."""
    return Loop(site).run(range(days), old_ranker).searches


def world_searches(world: World, days: int, travellers: int, cities: int = 1) -> pd.DataFrame:
    """Log the last days before a world's as-of date, in its first cities."""
    scenario = world.scenario
    site = Site(
        seed=scenario.seed,
        travellers=travellers,
        shown=15,
        start=scenario.start,
        shuffled_share=0.25,
        business_share=scenario.business_share,
    )
    loop, end = Loop(site, world), 7 * scenario.weeks
    loop.hotels = loop.hotels[loop.hotels["city"].isin(world.cities["city"][:cities])]
    return loop.run(range(max(0, end - days), end), old_ranker).searches


@contextmanager
def provide(world: World, folder: Path) -> Iterator[tuple[str, str]]:
    """Save the demo's log, which leaves the hotels' own attributes to the other sources.

    The last of several cities has no searches, so that it is ranked from its bookings.
    """
    scenario = world.scenario
    travellers, cities = DEMO_TRAVELLERS * scenario.hotels, max(1, scenario.cities - 1)
    log = world_searches(world, DEMO_DAYS, travellers, cities)
    unused = [*HOTEL_ATTRIBUTES, "currency", "lead_days", "review_rating"]
    log.drop(columns=unused).to_parquet(folder / "searches.parquet", index=False)
    settings = f'[sources.searches]\npath = "searches.parquet"\nattributes = {[*OFFER_WEIGHTS]}\n'
    yield settings, settings
