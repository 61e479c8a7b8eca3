"""The rows behind versions. A run stores one batch: a file in each table, for all its cities."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stayrank.errors import LakeError
from stayrank.lake import Lake
from stayrank.model import CityModel, Tastes
from stayrank.model.storage import from_rows
from stayrank.model.tables import Columns
from stayrank.releases.models import load_model
from stayrank.releases.versions import NEW_CITY, Version
from stayrank.schemas import Table
from stayrank.schemas.city_models import CITY_MODELS
from stayrank.schemas.releases import (
    CHECKS,
    FAILURES,
    OF_VERSION,
    RANKING_HISTORY,
    UNRANKED_HOTELS,
)

BATCH_TABLES = (CITY_MODELS, RANKING_HISTORY, UNRANKED_HOTELS, CHECKS)
Key = tuple[str, str, str]
_RESTORE = "Restore it, or `stayrank run` again, or `stayrank backfill` its weeks."


class VersionedRows:
    """Rows in which each version's lie together, to be taken by version without a copy."""

    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows
        self._arrays: Columns = {}
        is_start = np.arange(len(rows)) == 0
        for name in OF_VERSION if len(rows) > 1 else ():
            is_start[1:] |= pc.not_equal(rows[name][1:], rows[name][:-1]).to_numpy()
        starts = np.flatnonzero(is_start)
        keys = zip(*(rows[name].take(starts).to_pylist() for name in OF_VERSION), strict=True)
        self.spans = dict(zip(keys, pairwise([*starts.tolist(), len(rows)]), strict=True))

    def of(self, key: Key) -> pa.Table:
        """Give a version's rows, of which there may be none."""
        start, end = self.spans.get(key, (0, 0))
        return self._rows.slice(start, end - start)

    def arrays(self, key: Key, columns: Sequence[str]) -> Columns:
        """Give some of their columns as arrays. Each is converted once, for all versions."""
        for name in columns:
            if name not in self._arrays:
                self._arrays[name] = self._rows[name].to_numpy()
        own = slice(*self.spans.get(key, (0, 0)))
        return {name: self._arrays[name][own] for name in columns}

    def only(self, keys: Collection[Key]) -> pa.Table:
        """Give these versions' rows. They are a copy if others are left out, which frees those."""
        wanted = [np.arange(*span) for key, span in self.spans.items() if key in keys]
        if len(wanted) == len(self.spans):
            return self._rows
        return self._rows.take(np.concatenate([np.empty(0, int), *wanted]))


def write_batch(lake: Lake, batch: str, tables: Mapping[Table, pa.Table]) -> None:
    """Store checked rows as a batch. Only the record makes them part of a release."""
    for table, rows in tables.items():
        column = pa.repeat(pa.scalar(batch), len(rows))
        named = rows.set_column(rows.column_names.index("batch"), "batch", column)
        lake.write_rows(table, named, batch, fingerprint="" if table is CHECKS else batch)


class Archive:
    """Reads what versions refer to. Each file is read once, and then kept in memory."""

    def __init__(self, lake: Lake) -> None:
        self.lake = lake
        self._files: dict[tuple[str, str, tuple[str, ...]], VersionedRows] = {}
        self._loaded: dict[Key, VersionedRows] = {}
        self._fits: dict[str, Tastes] = {}
        self._is_whole: dict[str, bool] = {}

    def read_batch(self, table: Table, batch: str, columns: Sequence[str]) -> pa.Table:
        if not (found := self.lake.read_with_footer(table, batch, columns=columns)):
            raise LakeError(f"The table {table.name} has lost the file of {batch}.", _RESTORE)
        return found[0]

    def batch(self, table: Table, batch: str, columns: Sequence[str] = ()) -> VersionedRows:
        """Read a batch's rows of one of the `BATCH_TABLES`, once."""
        file = table.name, batch, tuple(columns)
        if file not in self._files:
            wanted = [*dict.fromkeys([*(columns or table.names), *OF_VERSION])]
            self._files[file] = VersionedRows(self.read_batch(table, batch, wanted))
        return self._files[file]

    def _holding(self, table: Table, version: Version, columns: Sequence[str]) -> VersionedRows:
        return self.batch(table, version.batch, columns)

    def rows(self, table: Table, version: Version) -> pa.Table:
        """Read a version's own rows."""
        return self._holding(table, version, ()).of(version.key)

    def ranking(self, version: Version, columns: Sequence[str]) -> Columns:
        """Read some columns of the ranking that a version was stored with, best first."""
        return self._holding(RANKING_HISTORY, version, columns).arrays(version.key, columns)

    def load(self, versions: Iterable[Version]) -> None:
        """Keep these versions' hotels in memory, and no others of their batches."""
        by_batch: dict[str, set[Key]] = {}
        for version in versions:
            by_batch.setdefault(version.batch, set()).add(version.key)
        for batch, keys in by_batch.items():
            stored = VersionedRows(self.read_batch(CITY_MODELS, batch, CITY_MODELS.names))
            self._loaded |= dict.fromkeys(keys, VersionedRows(stored.only(keys)))

    def has(self, version: Version) -> bool:
        """Tell whether the files of a version's batch are all there."""
        if (batch := version.batch) not in self._is_whole:
            self._is_whole[batch] = all(self.lake.has(table, batch) for table in BATCH_TABLES)
        return self._is_whole[batch]

    def require(self, version: Version) -> None:
        """Refuse a version that could not be served."""
        if not self.has(version):
            raise LakeError(f"The lake has lost files of version {version.name}.", _RESTORE)

    def read_fit(self, model_id: str) -> Tastes:
        return load_model(self.lake, model_id)

    def fitted(self, model_id: str) -> Tastes:
        """Read a fit, once."""
        if model_id not in self._fits:
            self._fits[model_id] = self.read_fit(model_id)
        return self._fits[model_id]

    def city_model(self, version: Version) -> CityModel:
        """Build a version's model from its rows and its fit."""
        tastes, loaded = self.fitted(version.model_id), self._loaded.get(version.key)
        rows = loaded.of(version.key) if loaded else self.rows(CITY_MODELS, version)
        if version.is_new:
            return CityModel.of_new_city(tastes, NEW_CITY, version.as_of)
        if not len(rows):
            raise LakeError(f"The model of {version.city} has lost its hotels.", _RESTORE)
        return from_rows(rows, tastes)

    def failures(self) -> pd.DataFrame:
        return self.lake.read(FAILURES)

    def save_failures(self, failures: pd.DataFrame) -> None:
        if len(failures):
            self.lake.write(FAILURES, failures, unless_same=True)
        else:
            self.lake.delete(FAILURES)
