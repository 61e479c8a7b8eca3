"""A simulated search log of any size, made by repeating one week under new dates and ids."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import pandas as pd

from stayrank.simulate.loop import ATTRIBUTES
from stayrank.simulate.searches import search_log
from stayrank.simulate.site import Site

WEEKS = 13
ROWS_A_TRAVELLER = 119  # of the first city, with those of the nine others
AS_OF = Site.start + timedelta(weeks=WEEKS)


def log_weeks(millions: float) -> Iterator[pd.DataFrame]:
    """Give each week of a log of ten cities with 100 hotels each."""
    travellers = round(millions * 1e6 / (7 * WEEKS * ROWS_A_TRAVELLER))
    week = search_log(Site(cities=10, hotels=100, travellers=travellers), days=7)
    for number in range(WEEKS):
        later = {name: week[name] + timedelta(weeks=number) for name in ("searched_at", "check_in")}
        yield week.assign(
            **later, **{n: week[n] + f"-{number}" for n in ("search_id", "visitor_id")}
        )


def write_log(folder: Path, millions: float) -> None:
    """Write the log as Parquet files, with the settings that name them."""
    (folder / "log").mkdir()
    for number, week in enumerate(log_weeks(millions)):
        week.to_parquet(folder / "log" / f"{number:02}.parquet")
    settings = f'[sources.searches]\npath = "log"\nattributes = {[*ATTRIBUTES]}'
    (folder / "stayrank.toml").write_text(settings)
