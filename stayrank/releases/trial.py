"""Trying a new model of searches against the live one, on searches that both have learned from.

They are the last ones that the live model saw, so whatever spoils the new model is not in them.
"""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from stayrank.identity import city_names
from stayrank.lake import Lake
from stayrank.releases.checks import NEAR_DAYS, SURE, Check, is_yardstick, verdict
from stayrank.releases.choices import days_before, load_choices, read_days
from stayrank.releases.live import Release
from stayrank.releases.versions import SEARCH
from stayrank.schemas.searches import SEARCH_HOTELS
from stayrank.searches.choices import Choices
from stayrank.searches.city_models import SearchedCities
from stayrank.sources.searches import search_numbers

PREDICTION = "prediction"
CITIES, DAYS = 20, 7
LEAST_SEARCHES, MOST_SEARCHES = 100, 2_000
ALLOWED = 0.03  # of the share of a list's other offers that a model puts below the one clicked


def _searches_to_try(lake: Lake, until: date, cities: list[str]) -> pd.DataFrame:
    """Read some cities' last searches with a click before a date, numbered in `search_id`."""
    names, parts, count = city_names(cities), [], 0
    for day in reversed(days_before(lake, until, weeks=1)[-DAYS:]):
        (rows,) = read_days(lake, [day], cities=names)
        rows = rows.assign(city=names.respell(rows["city"])).dropna(subset="city")
        if rows.empty:
            continue
        search = search_numbers(rows)
        has_click = np.bincount(search, rows["clicked"].fillna(False).to_numpy(bool)) > 0
        number = count + has_click.cumsum()
        is_used = has_click & (number <= MOST_SEARCHES)
        parts.append(rows.assign(search_id=number[search])[is_used[search]])
        if (count := number[-1]) >= MOST_SEARCHES:
            break
    return pd.concat(parts, ignore_index=True) if count >= LEAST_SEARCHES else pd.DataFrame()


def _utility(choices: Choices, rows: pd.DataFrame, as_of: date) -> pd.Series:
    """Score offers. Position is left out, since it would predict most clicks whatever the model."""
    cities = SearchedCities(choices.of_cities(rows["city"].unique()), as_of)
    return cities.score(rows.drop(columns="visitor_id", errors="ignore"))["utility"]


def _click_places(rows: pd.DataFrame, utility: pd.Series) -> pd.Series:
    """Give, by search, the share of its other offers that are scored below those clicked."""
    of_search = utility.groupby(rows["search_id"])
    below = (of_search.rank() - 1) / (of_search.transform("size") - 1).clip(lower=1)
    return below[rows["clicked"].to_numpy(bool)].groupby(rows["search_id"]).mean()


def compare_scores(rows: pd.DataFrame, live: pd.Series, new: pd.Series) -> Check:
    """Check that a new model's scores predict some searches' clicks about as well as the live's."""
    before, after = _click_places(rows, live), _click_places(rows, new)
    loss = before - after
    found = (
        f"on {len(loss):,} earlier searches it puts a clicked offer above {after.mean():.1%} of "
        f"the others, and the live model above {before.mean():.1%}"
    )
    is_as_good = loss.mean() <= max(ALLOWED, SURE * loss.sem())
    return verdict(PREDICTION, is_as_good, found, f"{100 * ALLOWED:g} points less")


def try_against_live(lake: Lake, release: Release, model_id: str, as_of: date) -> Check | None:
    """Make that check, unless no recent model of searches is live or too few searches are left."""
    rows = release.record.rows
    is_recent = rows["as_of"].between(str(as_of - timedelta(days=NEAR_DAYS)), str(as_of))
    live = release.record.where(rows["is_live"] & is_recent & (rows["event"] == SEARCH))
    if not (live := [version for version in live if is_yardstick(release, version)]):
        return None
    newest = max(live, key=lambda version: version.order)
    if newest.model_id == model_id or not lake.footer(SEARCH_HOTELS, newest.model_id):
        return None
    new = load_choices(lake, model_id)
    cities = {version.city for version in live if version.model_id == newest.model_id}
    counts = new.searches_by_city
    largest = counts[counts.index.isin(cities)].nlargest(CITIES).index.tolist()
    searches = _searches_to_try(lake, newest.as_of, largest)
    if searches.empty:
        return None
    models = load_choices(lake, newest.model_id), new
    return compare_scores(searches, *(_utility(model, searches, as_of) for model in models))
