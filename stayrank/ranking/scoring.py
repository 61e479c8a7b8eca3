"""Ordering a table of new searches."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cache

import numpy as np
import pandas as pd

from stayrank.config import Settings
from stayrank.identity import Spellings, id_key
from stayrank.lake import Lake
from stayrank.model import CityModel
from stayrank.model.frames import score_frame
from stayrank.releases.live import open_release
from stayrank.sources.searches import search_numbers

MAX_LISTED = 5
ModelOf = Callable[[str, date | None], CityModel]  # of a city as typed, and a check-in


@dataclass(frozen=True)
class Ordered:
    """Searches with their offers in order.

    Attributes:
        claims: What the orders rest on.
        warnings: What was left out, and which cities were not known.
    """

    rows: pd.DataFrame
    claims: list[str]
    warnings: list[str]


def _repeats(rows: pd.DataFrame, searches: np.ndarray, model_of: ModelOf) -> np.ndarray:
    """Mark the offers that a search has already made under another spelling of the hotel's id."""
    keys = rows.filter(["offer_id"]).assign(
        search=searches, hotel=rows["hotel_id"].map(cache(id_key))
    )
    for place in np.flatnonzero(keys.duplicated(keep=False)):
        known = model_of(rows.at[place, "city"], None).ids.find(rows.at[place, "hotel_id"])
        keys.loc[place, "hotel"] = known or keys.at[place, "hotel"]
    return keys.duplicated().to_numpy()


def _new_cities_note(cities: list[str], known: Spellings) -> str:
    named = [
        f"{city} (did you mean {' or '.join(near)}?)" if (near := known.near(city)) else city
        for city in cities[:MAX_LISTED]
    ]
    more = f", and {len(cities) - MAX_LISTED:,} more" if len(cities) > MAX_LISTED else ""
    return f"New cities, whose offers were scored by characteristics: {', '.join(named)}{more}."


def order_searches(rows: pd.DataFrame, model_of: ModelOf, cities: Spellings) -> Ordered:
    """Order each search, best first, and say what the orders rest on.

    Args:
        cities: The known ones, among which a new city's near spellings are looked for.
    """
    rows, notes = rows.reset_index(drop=True), []
    searches, model_of = search_numbers(rows), cache(model_of)
    if (is_repeat := _repeats(rows, searches, model_of)).any():
        example = rows[is_repeat].iloc[0]
        notes.append(
            f"Left out {is_repeat.sum():,} offers of a hotel that their search already has, such "
            f"as {example['hotel_id']} in search {example['search_id']}."
        )
        rows, searches = rows[~is_repeat], searches[~is_repeat]
    used: dict[str, CityModel] = {}

    def model_for(city: str, check_in: date | None) -> CityModel:
        used[city] = model_of(city, check_in)
        return used[city]

    scores = score_frame(rows, searches, lambda city, trip: model_for(city, trip.check_in))
    claims = [*dict.fromkeys(model.claims.statement for model in used.values())]
    if new_cities := [city for city, model in used.items() if model.is_new]:
        notes.append(_new_cities_note(new_cities, cities))
    if count := (~scores["is_known"]).sum():
        claims.append(
            f"{count:,} of {len(rows):,} offers are of new hotels, scored by characteristics."
        )
    keys = ["search_id", "hotel_id"]
    if "offer_id" in rows and rows["offer_id"].count():
        keys.append("offer_id")
    if rows["search_id"].nunique() < len(np.unique(searches)):
        notes.append("Some ids stand for several searches, told apart by city and searched_at.")
        keys += ["city", "searched_at"]
    table = rows[keys].join(scores[["rank", "utility", "value", "fair_price"]])
    table = table.take(np.lexsort((scores["rank"], searches))).reset_index(drop=True)
    return Ordered(table, claims, notes)


def score_searches(settings: Settings, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Order searches as the service would: each by the live model of the week nearest its stay."""
    release, today = open_release(Lake(settings.lake)), settings.schedule.today()

    def model_of(city: str, check_in: date | None) -> CityModel:
        return release.model(release.version(city, check_in=check_in, today=today))

    found = order_searches(rows, model_of, release.names)
    return found.rows, found.claims + found.warnings
