"""Searches and choice models in the lake."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stayrank.checks.screening import Screen
from stayrank.config import Settings
from stayrank.identity import Spellings
from stayrank.lake import Footer, Lake, code_digest, fingerprint
from stayrank.markets.history import history_tables
from stayrank.progress import counted
from stayrank.releases.models import id_of, load_model, save_model
from stayrank.schemas.checks import SET_ASIDE
from stayrank.schemas.facts import SearchedFacts
from stayrank.schemas.searches import SEARCH_DAYS, SEARCH_HOTELS, SEARCHES
from stayrank.searches.choices import Choices
from stayrank.searches.model import ChoiceModel

PART_ROWS = 500_000


def days_before(lake: Lake, as_of: date, weeks: int) -> list[Footer]:
    """List the stored days of searches that a model as of that date learns from."""
    start = as_of - timedelta(days=as_of.weekday(), weeks=weeks)
    return [day for day in lake.footers(SEARCHES) if str(start) <= day.key[0] < str(as_of)]


def trusted_digests(lake: Lake, days: Sequence[Footer]) -> list[str]:
    """Give a digest of each day of searches that also changes with what is set aside of it."""
    spans = [span for span in Screen.of(lake.read(SET_ASIDE)).spans if span.source == SEARCHES.name]
    digests = []
    for day in days:
        when = date.fromisoformat(day.key[0])
        own = [(s.city, s.factor) for s in spans if s.first_day <= when <= s.last_day]
        digests.append(fingerprint(day.digest, own) if own else day.digest)
    return digests


def read_days(
    lake: Lake,
    days: Sequence[Footer],
    columns: Sequence[str] | None = None,
    cities: Spellings | None = None,
) -> Iterator[pd.DataFrame]:
    """Read days of searches, in parts of about `PART_ROWS` rows, but for what is set aside.

    Args:
        columns: They must include `city` and `searched_at`.
        cities: Keep only their rows, however those spell them.
    """
    screen = Screen.of(lake.read(SET_ASIDE))
    part: list[pa.Table] = []
    for day in counted(days, "days"):
        stored = lake.read_arrow(SEARCHES, *day.key, columns=columns)
        if cities:
            wanted = [*filter(cities.candidates, stored["city"].unique().to_pylist())]
            stored = stored.filter(pc.is_in(stored["city"], pa.array(wanted, pa.string())))
        part.append(stored)
        if day is days[-1] or sum(map(len, part)) >= PART_ROWS:
            rows = SEARCHES.from_arrow(pa.concat_tables(part, promote_options="default"))
            yield screen(SEARCHES, rows)
            part = []


def search_inputs(lake: Lake, settings: Settings, as_of: date) -> str:
    """Fingerprint what a date's rankings from searches rest on: `<searches>-<other sources>`."""
    days = trusted_digests(lake, days_before(lake, as_of, settings.markets.history_weeks))
    code = code_digest(
        "stayrank.searches.fit", "stayrank.searches.city_models", "stayrank.model.tables"
    )
    chosen = settings.searches, settings.demand
    return f"{fingerprint(code, days, chosen)}-{fingerprint(lake.digest(*history_tables()))}"


def save_choices(lake: Lake, choices: Choices, as_of: date) -> str:
    """Store a fit under an id that its content gives, and return the id."""
    made = fingerprint(choices.model.model_dump_json(), choices.hotels, choices.days)
    model_id, cities = id_of(made), choices.hotels["city"].unique()
    counts = choices.searches_by_city.reindex(cities, fill_value=0).to_dict()
    lake.write(SEARCH_HOTELS, choices.hotels, model_id, facts=SearchedFacts(searches=counts))
    lake.write(SEARCH_DAYS, choices.days, model_id)
    save_model(lake, choices.model.model_copy(update={"model_id": model_id}), as_of, made)
    return model_id


def load_choices(lake: Lake, model_id: str) -> Choices:
    """Read a stored choice model with its hotels."""
    model = load_model(lake, model_id)
    assert isinstance(model, ChoiceModel)
    return Choices(model, lake.read(SEARCH_HOTELS, model_id), lake.read(SEARCH_DAYS, model_id))


def enough_from(lake: Lake, least: int) -> pd.Series:
    """By city, the day on which it reached that many searches with a click."""
    columns, counts = ["city", "search_id", "searched_at", "clicked"], []
    for part in read_days(lake, lake.footers(SEARCHES), columns):
        day = part["searched_at"].dt.tz_localize(None).dt.normalize()
        counts.append(part[part["clicked"]].groupby(["city", day])["search_id"].nunique())
    if not counts:
        return pd.Series(dtype="datetime64[us]")
    so_far = pd.concat(counts).sort_index().groupby("city").cumsum()
    return so_far[so_far >= least].reset_index().groupby("city")["searched_at"].min()
