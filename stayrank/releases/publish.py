"""Releasing a run's drafts: their rows are stored first, and then one write makes them live."""

from collections.abc import Sequence
from datetime import UTC, date, datetime

import pandas as pd
import pyarrow as pa

from stayrank.lake import Lake, fingerprint
from stayrank.releases.archive import BATCH_TABLES, VersionedRows, write_batch
from stayrank.releases.changing import changing, swap
from stayrank.releases.drafts import CityResult, Draft
from stayrank.releases.live import Release
from stayrank.releases.versions import Version
from stayrank.schemas.releases import CHECKS, FAILURES


def _store(release: Release, drafts: Sequence[Draft], as_of: date) -> list[Version]:
    """Write the drafts' rows, and give their versions as the record is to have them.

    A version that is stored already, as when a held night is run again, only gets its new checks.
    """
    lake, archive, rows = release.archive.lake, release.archive, release.record.rows
    drafted = [version for draft in drafts for version in draft.versions]
    same_date = release.record.where(rows["as_of"] == pd.Timestamp(as_of))
    homes = {version.key: version.batch for version in same_date if archive.has(version)}
    tables = {
        table: pa.concat_tables(draft.tables[table] for draft in drafts) for table in BATCH_TABLES
    }

    new = {version.key for version in drafted} - homes.keys()
    batch = f"{as_of}-{fingerprint(sorted(new))[:8]}"
    if new:
        write_batch(
            lake, batch, {table: VersionedRows(some).only(new) for table, some in tables.items()}
        )
    for home in {homes[version.key] for version in drafted if version.key in homes}:
        again = {version.key for version in drafted if homes.get(version.key) == home}
        others = {key for key in homes if homes[key] == home} - again
        kept = archive.batch(CHECKS, home).only(others)
        write_batch(
            lake,
            home,
            {CHECKS: pa.concat_tables([kept, VersionedRows(tables[CHECKS]).only(again)])},
        )
    now = datetime.now(UTC)
    return [v._replace(batch=homes.get(v.key, batch), computed_at=now) for v in drafted]


def _failures_after(before: pd.DataFrame, results: list[CityResult], as_of: date) -> pd.DataFrame:
    tried = {(result.city, week) for result in results for week in result.weeks}
    cities = {city for city, _ in tried}
    kept = [
        row
        for row in before.itertuples(index=False)
        if (row.city, row.week) not in tried and not (row.is_held and row.city in cities)
    ]
    added = [
        (result.city, week, pd.Timestamp(as_of), result.note, result.summary, result.is_withheld)
        for result in results
        if result.state == "failed" or result.is_withheld
        for week in result.weeks
    ]
    return pd.DataFrame([*map(tuple, kept), *added], columns=FAILURES.names)


def publish(lake: Lake, drafts: Sequence[Draft], as_of: date, *, is_nightly: bool) -> None:
    """Add the drafts' versions to the release, and note which cities failed."""
    with changing(lake) as release:
        record, facts = release.record, release.record.facts
        filled = [draft for draft in drafts if draft.versions]
        versions = _store(release, filled, as_of) if filled else []
        if is_nightly and facts.night != as_of:
            facts = facts.model_copy(update={"night": as_of})
        if versions or facts != record.facts:
            record = record.changed(versions, facts)
        results = [result for draft in drafts for result in draft.results]
        release.archive.save_failures(_failures_after(release.failures, results, as_of))
        swap(lake, release, record)
