"""A simulated year of searches in daily files, for any number of cities. It is quick to write."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

DAYS, HOTELS, SHOWN = 364, 30, 10
FIRST_NIGHT = date(2025, 6, 4)  # a Wednesday, so the next night ends no week
DAY = timedelta(days=1)
SETTINGS = '[sources.searches]\npath = "log"\n[searches]\nmin_searches = 20\n'


@dataclass(frozen=True)
class DailyLog:
    """A project whose log holds `millions` of rows before the `FIRST_NIGHT`."""

    folder: Path
    cities: int
    millions: float

    def write_day(self, day: date) -> None:
        """Write a day's searches. Each traveller clicks the best of what they notice, or leaves."""
        fixed, random = np.random.default_rng(0), np.random.default_rng(day.toordinal())
        stars = fixed.integers(2, 6, (self.cities, HOTELS))
        usual = 40 * np.exp(0.3 * stars + fixed.normal(0, 0.2, stars.shape))
        quality = 0.9 * stars + fixed.normal(0, 0.5, stars.shape)

        count = round(self.millions * 1e6 / (DAYS * SHOWN))
        city = random.integers(self.cities, size=(count, 1))
        hotel = random.random((count, HOTELS)).argsort(axis=1)[:, :SHOWN]
        price = (usual[city, hotel] * random.lognormal(0, 0.2, hotel.shape)).round()
        position = np.tile(np.arange(1, SHOWN + 1), (count, 1))
        pull = quality[city, hotel] - 2.5 * np.log(price / 100) - 0.6 * np.log(position)
        pull += random.gumbel(size=hotel.shape)
        leaving = 3.5 + random.gumbel(size=(count, 1))
        clicked = (pull == pull.max(axis=1, keepdims=True)) & (pull > leaving)

        search, names = np.arange(count), [f"City {number}" for number in range(self.cities)]
        of_search = {
            "search_id": day.toordinal() * 10**7 + search,
            "searched_at": pd.Timestamp(day) + pd.to_timedelta(search * 86_000 // count, "s"),
            "city": pd.Categorical.from_codes(city[:, 0], names),
            "check_in": pd.Timestamp(day) + pd.to_timedelta(random.integers(60, size=count), "D"),
            "random_order": True,
        }
        rows = (
            pd.DataFrame(of_search)
            .take(search.repeat(SHOWN))
            .assign(
                hotel_id=(city * HOTELS + hotel).ravel(),
                position=position.ravel(),
                price=price.ravel(),
                stars=stars[city, hotel].ravel(),
                clicked=clicked.ravel(),
                booked=(clicked & (random.random(hotel.shape) < 0.3)).ravel(),
            )
        )
        rows.to_parquet(self.folder / "log" / f"{day}.parquet", index=False)

    def write(self) -> "DailyLog":
        """Write the year, and the settings that name it."""
        (self.folder / "log").mkdir(parents=True)
        (self.folder / "stayrank.toml").write_text(SETTINGS)
        for age in range(1, DAYS + 1):
            self.write_day(FIRST_NIGHT - age * DAY)
        return self
