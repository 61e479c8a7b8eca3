"""Lakes of formats 1 and 2. No other module knows how they were laid out.

They kept a file for each city, week and version, with its verdict in the footer of its checks.
`read_old_lake` presents that as a release, in memory, and `migrate` stores what it presents.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa

from stayrank.lake import FORMAT_VERSION, Footer, Lake, fingerprint
from stayrank.model import CityModel, Hotels, Tastes, ranking_table, score, stored_offers
from stayrank.model.city import Arrays, purpose_effect
from stayrank.model.storage import to_rows
from stayrank.model.terms import as_array
from stayrank.releases.archive import BATCH_TABLES, Archive, VersionedRows, write_batch
from stayrank.releases.models import parse_model
from stayrank.releases.record_files import (
    LOCK,
    derive_tables,
    read_record,
    restore_record,
    write_record,
)
from stayrank.releases.versions import BOOKING, NEW_CITY, PASSED, SEARCH, Record, Version
from stayrank.schemas import Table, all_tables
from stayrank.schemas.city_models import CITY_MODELS, FOR_SALE, FORMER, UNAVAILABLE
from stayrank.schemas.demand import MODELS
from stayrank.schemas.facts import ReleaseFacts
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.releases import (
    CHECKS,
    FAILURES,
    OF_VERSION,
    RANKING_HISTORY,
    UNRANKED_HOTELS,
    WITHDRAWALS,
)
from stayrank.schemas.searches import SEARCH_DAYS, SEARCH_HOTELS, SEARCH_NIGHTS, SEARCHES
from stayrank.schemas.sources import REJECTS
from stayrank.searches.choices import Choices
from stayrank.searches.city_models import SearchedCities
from stayrank.searches.model import ChoiceModel
from stayrank.weeks import week_of

MARK = ".columns"  # a fingerprint of the format, and of the columns that every file has
MIGRATED = "-migrated"  # ends the name of a batch that an earlier format held

OLD_CHECKS = replace(CHECKS, partition=OF_VERSION)
OLD_HISTORY = replace(RANKING_HISTORY, partition=OF_VERSION)
OLD_UNRANKED = replace(UNRANKED_HOTELS, partition=("as_of", "city", "week"))
OLD_FAILURES = replace(FAILURES, partition=("city", "week"))
OLD_WITHDRAWALS = replace(WITHDRAWALS, partition=("city",))
OLD_RANKINGS = replace(RANKINGS, partition=("city", "week"))
OLD_TABLES = (OLD_RANKINGS, OLD_CHECKS, OLD_HISTORY, OLD_UNRANKED, OLD_FAILURES, OLD_WITHDRAWALS)
# Format 2 may hold a user's further column under one of these names, and ids without their hash.
SEARCH_COLUMNS_OF_FORMAT_3 = (
    *("visitor_id", "offer_id", "sorted_by", "is_sponsored", "page"),
    *("device", "country", "commission", "total_price"),
    *("clicked_at", "booked_at", "cancelled_at", "is_click_assumed"),
)


def _old_files(lake: Lake, table: Table) -> list[Footer]:
    return [footer for footer in lake.footers(table) if footer.format_version < 3]


def _parameters(stored: str) -> str:
    """Add to a model's JSON what an earlier format left unsaid."""
    model = json.loads(stored)
    if "basis" not in (price := model["price"]):  # format 1 states it only in its verdict
        is_set = "demand.elasticity sets it" in price["verdict"]
        known = "set" if is_set else "estimated"
        price["basis"] = known if price["is_identified"] else "assumed"
    if model["kind"] == "choice":
        for term in model["terms"]:
            if term["form"] == "unknown":
                term["is_seen"] = True
    return stored if model == json.loads(stored) else json.dumps(model, ensure_ascii=False)


def _version(lake: Lake, footer: Footer) -> Version:
    facts = footer.facts
    as_of, is_nightly = date.fromisoformat(facts["as_of"]), facts.get("is_live", True)
    detail = ""
    if facts["verdict"] != PASSED:
        checks = lake.read(OLD_CHECKS, *footer.key, columns=["passed", "detail"])
        detail = " ".join(checks["detail"][~checks["passed"]])
    city, week, name = footer.key
    return Version(
        city=city,
        week=week,
        name=name,
        as_of=as_of,
        verdict=facts["verdict"],
        detail=detail,
        is_thin=False,
        is_nightly=is_nightly,
        event=facts.get("event", BOOKING),
        events=facts["bookings"],
        hotels=facts["hotels"],
        model_id=facts["model_id"],
        sources=facts["sources"],
        batch=f"{as_of}-{fingerprint(facts['sources'], is_nightly)[:8]}{MIGRATED}",
        computed_at=datetime.fromisoformat(facts["computed_at"]),
    )


def _thin_versions(lake: Lake, ranked: Record) -> list[Version]:
    """Make versions for the thin and new cities, from the model that answered for them."""
    searched = ranked.where(ranked.rows["is_live"] & (ranked.rows["event"] == SEARCH))
    if searched:
        newest = max(searched, key=lambda version: version.order)
        as_of, model_id, sources = newest.as_of, newest.model_id, newest.sources
    elif nights := _old_files(lake, SEARCH_NIGHTS):
        night = max(footer.key[0] for footer in nights)
        as_of, sources = date.fromisoformat(night), ""
        model_id = lake.read(SEARCH_NIGHTS, night)["model_id"].item()
    else:
        return []
    if not (stored := lake.footer(SEARCH_HOTELS, model_id)):
        return []
    counts = lake.read(SEARCH_DAYS, model_id).groupby("city")["searches"].sum()
    hotels = lake.read(SEARCH_HOTELS, model_id, columns=["city"])["city"].value_counts()
    new = Version(
        city=NEW_CITY,
        week=week_of(as_of),
        name=f"{as_of}-{model_id[:8]}",
        as_of=as_of,
        verdict=PASSED,
        detail="",
        is_thin=True,
        is_nightly=True,
        event=SEARCH,
        events=0,
        hotels=0,
        model_id=model_id,
        sources=sources,
        batch=f"{as_of}-thin{MIGRATED}",
        computed_at=datetime.fromisoformat(stored.written_at),
    )
    thin = counts.drop(ranked.cities, errors="ignore")
    return [new, *(new._replace(city=c, events=n, hotels=hotels[c]) for c, n in thin.items())]


def _json_columns(texts: pd.Series) -> pd.DataFrame:
    return pd.DataFrame([json.loads(text) for text in texts.fillna("{}")])


def _effects(rows: pd.DataFrame) -> dict[str, Arrays]:
    """Unpack `affinities` and `calendar`. A hotel that lacks an entry has zeros."""
    purposes = _json_columns(rows["affinities"]).rename(columns=purpose_effect)
    found: dict[str, Arrays] = {"effects": {}, "effect_errors": {}, "price_shifts": {}}
    for columns, size in ((purposes, 2), (_json_columns(rows["calendar"]), 3)):
        for name, cells in columns.items():
            figures = np.array([c if isinstance(c, list) else [0] * size for c in cells], float)
            for arrays, values in zip(found.values(), figures.T, strict=False):
                arrays[str(name)] = values
    return found


def _city_model(rows: pd.DataFrame, version: Version, tastes: Tastes) -> CityModel:
    """Recover the model that gives these rows their utility. They have a `status`."""
    facts = _json_columns(rows["characteristics"])
    characteristics = {str(name): as_array(column) for name, column in facts.items()}
    columns = rows.assign(
        appeal=0.0,
        error_below=rows["quality_error"],
        error_above=rows["quality_error"],
        price_source=rows["price_source"].replace(FORMER, "recent"),
    )
    currency, usual = rows["currency"].iloc[0], rows["usual_price"].median()
    model = CityModel(
        tastes,
        version.city,
        version.week,
        version.as_of,
        rows["evidence"].iloc[0],
        Hotels.of(columns, characteristics=characteristics, **_effects(rows)),
        currency=None if pd.isna(currency) else currency,
        typical_price=tastes.typical_prices.get(version.city, usual),
        price_level=getattr(tastes, "price_levels", {}).get(version.city, np.nan),
        searches=version.events if version.event == SEARCH else 0,
    )
    explained = score(model, stored_offers(model, np.arange(len(rows)))).utility
    return replace(
        model, hotels=replace(model.hotels, appeal=rows["utility"].to_numpy() - explained)
    )


class OldArchive(Archive):
    """Makes each batch's rows from the old files, when they are first asked for."""

    def __init__(self, lake: Lake, versions: Sequence[Version]) -> None:
        super().__init__(lake)
        self._versions = sorted(versions, key=lambda version: version.key)
        self._of_searches: dict[str, pd.DataFrame] = {}

    def load(self, versions: Iterable[Version]) -> None:
        """Leave the hotels on disk, since converting them all would delay a service's start."""

    def has(self, version: Version) -> bool:
        return True

    def failures(self) -> pd.DataFrame:
        return self.lake.read(OLD_FAILURES)

    def read_fit(self, model_id: str) -> Tastes:
        rows = self.lake.read_arrow(MODELS, model_id).to_pylist()
        if not rows:
            return super().read_fit(model_id)
        return parse_model(rows[0]["kind"], _parameters(rows[0]["parameters"]))

    @cached_property
    def _thin_models(self) -> dict[str, CityModel]:
        thin = [version for version in self._versions if version.is_thin and not version.is_new]
        model_id, as_of = thin[0].model_id, thin[0].as_of
        hotels, days = (self.lake.read(table, model_id) for table in (SEARCH_HOTELS, SEARCH_DAYS))
        fit = cast(ChoiceModel, self.fitted(model_id))
        cities = SearchedCities(Choices(fit, hotels, days), as_of)
        return {version.city: cities.model(version.city) for version in thin}

    def _ranking(self, version: Version) -> pd.DataFrame:
        if version.is_thin:
            return ranking_table(self._thin_models[version.city])
        rows = self.lake.read(OLD_HISTORY, *version.key, columns=RANKINGS.names)
        if rows["evidence"].isna().any():  # format 1
            has_rooms = rows["characteristics"].str.contains('"rooms":', regex=False).mean() >= 0.5
            rows["evidence"] = "occupancy" if has_rooms else "sales"
            rows["price_basis"] = self.fitted(version.model_id).price.basis
        if version.event == SEARCH and (attention := self.fitted(version.model_id).attention):
            rows["position_basis"] = attention.basis
        return rows

    def _unranked(self, version: Version, ranking: pd.DataFrame) -> pd.DataFrame:
        key = version.as_of, version.city, version.week
        rows = self.lake.read(OLD_UNRANKED, *key, columns=RANKINGS.names)
        is_own = (rows["model_id"] == version.model_id) & ~rows["hotel_id"].isin(
            ranking["hotel_id"]
        )
        return rows[is_own]

    def _showings(self, version: Version) -> pd.DataFrame:
        if version.model_id not in self._of_searches:
            columns = ["city", "hotel_id", "shown", "clicks"]
            rows = self.lake.read(SEARCH_HOTELS, version.model_id, columns=columns)
            self._of_searches[version.model_id] = rows
        rows = self._of_searches[version.model_id]
        return rows[rows["city"] == version.city].drop(columns="city")

    def _model(self, version: Version) -> CityModel:
        if version.is_thin:
            return self._thin_models[version.city]
        ranking = self._ranking(version)
        unranked = self._unranked(version, ranking)
        status = np.where(unranked["price_source"] == FORMER, FORMER, UNAVAILABLE)
        rows = pd.concat([ranking.assign(status=FOR_SALE), unranked.assign(status=status)])
        rows = rows.merge(self._showings(version), on="hotel_id", how="left")
        return _city_model(rows, version, self.fitted(version.model_id))

    def _frame(self, table: Table, version: Version) -> pd.DataFrame:
        if table is CITY_MODELS:
            return to_rows([self._model(version)])
        if table is RANKING_HISTORY:
            return self._ranking(version)
        if table is UNRANKED_HOTELS:
            return self._unranked(version, self._ranking(version))
        return self.lake.read(OLD_CHECKS, *version.key, columns=CHECKS.names[:-1])

    def _converted(self, table: Table, version: Version) -> pa.Table:
        frame = table.empty() if version.is_new else self._frame(table, version)
        return table.to_arrow(frame, version=version.name, batch=version.batch)

    def _holding(self, table: Table, version: Version, columns: Sequence[str]) -> VersionedRows:
        return VersionedRows(self._converted(table, version))

    def read_batch(self, table: Table, batch: str, columns: Sequence[str]) -> pa.Table:
        own = [version for version in self._versions if version.batch == batch]
        return pa.concat_tables(self.rows(table, version) for version in own).select(columns)


def read_old_lake(lake: Lake) -> tuple[Record | None, Archive]:
    """Present an earlier format's versions as a release. A lake that has none gives no record."""
    lake = Lake(lake.store.location)  # a stage does not declare the tables of earlier formats
    stored = {tuple(footer.key) for footer in _old_files(lake, OLD_HISTORY)}
    versions = [_version(lake, f) for f in _old_files(lake, OLD_CHECKS) if tuple(f.key) in stored]
    withdrawn = {
        footer.key[0]: lake.read(OLD_WITHDRAWALS, *footer.key)["withdrawn_at"].item()
        for footer in _old_files(lake, OLD_WITHDRAWALS)
    }
    versions += _thin_versions(lake, Record().changed(versions))
    if not (versions or withdrawn or _old_files(lake, OLD_FAILURES)):
        return None, Archive(lake)
    night = max((version.as_of for version in versions if version.is_nightly), default=None)
    record = Record().changed(versions, ReleaseFacts(night=night, withdrawn=withdrawn))
    return record, OldArchive(lake, versions)


def _store_release(lake: Lake) -> None:
    """Write the record after its rows, and delete the old files only after the record."""
    if (record := read_record(lake)) is None:
        record, old = read_old_lake(lake)
        if record is None:
            return
        for batch in record.rows["batch"].unique():
            write_batch(lake, batch, {t: old.read_batch(t, batch, t.names) for t in BATCH_TABLES})
        Archive(lake).save_failures(old.failures().drop_duplicates(["city", "week"]))
        write_record(lake, record)
    for table in OLD_TABLES:
        for footer in _old_files(lake, table):
            lake.delete(table, *footer.key)
    derive_tables(lake, record, Archive(lake))


def _amend_searches(rows: pa.Table, footer: Footer) -> pa.Table:
    return rows.drop_columns([n for n in SEARCH_COLUMNS_OF_FORMAT_3 if n in rows.column_names])


def _amend_models(rows: pa.Table, footer: Footer) -> pa.Table:
    texts = [*map(_parameters, rows["parameters"].to_pylist())]
    bases = [json.loads(text)["price"]["basis"] for text in texts]
    columns = dict(zip(rows.column_names, rows.columns, strict=True))
    return pa.table(columns | {"parameters": texts, "price_basis": bases})


def _amend_rejects(rows: pa.Table, footer: Footer) -> pa.Table:
    """Move the reasons of format 1, which quote users' cells, to where no report shows them."""
    reason = "An earlier stayrank left it out, for the reason in `cell`."
    if footer.format_version > 1 or not len(rows) or rows["reason"][0].as_py() == reason:
        return rows
    columns = dict(zip(rows.column_names, rows.columns, strict=True))
    return pa.table(columns | {"cell": rows["reason"], "reason": pa.repeat(reason, len(rows))})


_AMENDMENTS = {SEARCHES: _amend_searches, MODELS: _amend_models, REJECTS: _amend_rejects}


def migrate(lake: Lake) -> None:
    """Bring a lake up to this format. A migration that is cut short is finished by the next.

    Older files also get, as nulls, the columns that their tables have gained, since pandas and
    DuckDB need one set of columns in a folder.
    """
    lake, tables = Lake(lake.store.location), all_tables()
    restore_record(lake)
    mark = fingerprint(FORMAT_VERSION, {table.name: table.names for table in tables}).encode()
    if lake.store.get(MARK) == mark:
        return
    with lake.store.lock(LOCK):
        _store_release(lake)
        for table in tables:
            lake.update_old_files(table, _AMENDMENTS.get(table))
        lake.store.put(MARK, mark)
