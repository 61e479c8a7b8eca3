"""Swapping the record in one write, and keeping the tables that follow from it in step."""

import pandas as pd
import pyarrow as pa

from stayrank.lake import Lake, fingerprint
from stayrank.releases.archive import Archive
from stayrank.releases.versions import Record
from stayrank.schemas.facts import ReleaseFacts
from stayrank.schemas.rankings import RANKINGS
from stayrank.schemas.releases import OF_VERSION, RANKING_HISTORY, RELEASES, WITHDRAWALS

LOCK = "release"  # held by whoever changes the record
RECORD, SPARE = f"{RELEASES.name}/all.parquet", "releases.spare"


def read_record(lake: Lake) -> Record | None:
    """Read the record, if the lake has one."""
    if not (found := lake.read_with_footer(RELEASES)):
        return None
    rows, footer = found
    return Record(RELEASES.from_arrow(rows), footer.read(ReleaseFacts))


def write_record(lake: Lake, record: Record) -> None:
    """Make a record the live one. This single write is the release."""
    columns = {
        column.name: column.to_arrow(record.rows[column.name]) for column in RELEASES.columns
    }
    lake.write_rows(RELEASES, pa.table(columns), facts=record.facts)
    lake.store.put(SPARE, lake.store.get(RECORD) or b"")


def restore_record(lake: Lake) -> None:
    """Put back a lost record from its spare copy, since no run can work out operators' choices."""
    if not lake.has(RELEASES):
        with lake.store.lock(LOCK):
            if not lake.has(RELEASES) and (spare := lake.store.get(SPARE)):
                lake.store.put(RECORD, spare)


def _rankings(archive: Archive, versions: pd.DataFrame) -> pa.Table:
    """Gather the rows of one week's versions, a batch at a time."""
    keys = {*zip(*(versions[name].tolist() for name in OF_VERSION), strict=True)}
    parts = [archive.batch(RANKING_HISTORY, name).only(keys) for name in versions["batch"].unique()]
    order = [("city", "ascending"), ("rank", "ascending")]
    return pa.concat_tables(parts).select(RANKINGS.names).sort_by(order)


def derive_tables(lake: Lake, record: Record, archive: Archive) -> None:
    """Bring `rankings` and `withdrawals` into line with the record.

    They are for other programs, and no reader here trusts them. So if a writer is killed before
    this, or their files are lost, nothing is served wrongly and the next writer mends them.
    """
    by_week = record.rows[record.is_published].groupby("week")
    for week, own in by_week:
        made = fingerprint(own["city"].tolist(), own["version"].tolist())
        if not lake.is_fresh(made, [RANKINGS], week):
            lake.write_rows(RANKINGS, _rankings(archive, own), week, fingerprint=made)
    lake.keep_only(RANKINGS, [*by_week.groups])

    if withdrawn := record.facts.withdrawn:
        times = pd.DataFrame(withdrawn.items(), columns=WITHDRAWALS.names)
        lake.write(WITHDRAWALS, times, unless_same=True)
    else:
        lake.delete(WITHDRAWALS)
