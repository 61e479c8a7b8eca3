"""Which periods hold rows of one identity, such as a list and its booking two days later."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from stayrank.hashing import number_for
from stayrank.sources.pieces import Manifest, Piece, PieceStore
from stayrank.spreading import spread

MAX_REUSED = 10  # days with a list under one id, beyond which it says nothing across days


class Link(NamedTuple):
    """What a period shares: each `_key` with the other `period` that has it, and their pieces."""

    keys: pd.DataFrame
    pieces: list[int]


def identity_columns(rows: pd.DataFrame, identity: Sequence[str]) -> dict[str, np.ndarray]:
    """Give `_seeks`, and `_key`: a hash of the identity, or 0. A collision only costs time."""
    keys = np.zeros(len(rows), np.uint64)
    if identity and (is_named := rows[identity[0]].notna().to_numpy()).any():
        keys = pd.util.hash_pandas_object(rows[list(identity)], index=False).to_numpy() * is_named
    return {"_key": keys, "_seeks": (keys > 0) & np.asarray(rows.get("_seeks", True))}


def _entries(store: PieceStore, piece: Piece) -> pd.DataFrame:
    entries = store.get(piece.name).select(["_key", "_seeks"]).replace_schema_metadata().to_pandas()
    entries["period"] = np.repeat([*map(number_for, piece.periods)], [*piece.periods.values()])
    return entries[entries["_key"] > 0].drop_duplicates().assign(piece=number_for(piece.name))


def _update_index(store: PieceStore, manifest: Manifest) -> pd.DataFrame:
    """List the identities of each piece and period. Only new pieces are opened."""
    pieces = [piece for piece in manifest.all_pieces() if piece.periods]
    new = [piece for piece in pieces if not piece.is_indexed]
    parts = list(spread(partial(_entries, store), new))
    if manifest.index:
        old = store.get(manifest.index).to_pandas()
        parts.append(old[old["piece"].isin([number_for(piece.name) for piece in pieces])])
    index = pd.concat(parts, ignore_index=True)
    if new:
        manifest.index = store.put(pa.table(index))
    for piece in new:
        piece.is_indexed = True
    return index


def find_links(store: PieceStore, manifest: Manifest) -> dict[str, Link]:
    """Link the periods that share an identity for which some row seeks."""
    pieces = manifest.all_pieces()
    if not any(piece.seeks for piece in pieces):
        return {}
    index = _update_index(store, manifest)
    index = index[index["_key"].duplicated(keep=False)]
    uses = index[~index["_seeks"]].drop_duplicates(["_key", "period"])["_key"].value_counts()
    is_sought = index["_key"].isin(index["_key"][index["_seeks"]])
    index = index[is_sought & ~index["_key"].isin(uses.index[uses > MAX_REUSED])]
    hosts = index[["_key", "period"]].drop_duplicates().rename(columns={"period": "host"})
    pairs = hosts.merge(index, on="_key")
    names = {number_for(period): period for piece in pieces for period in piece.periods}
    pairs = pairs[pairs["host"] != pairs["period"]]
    pairs["period"] = pairs["period"].astype("category").map(names)
    return {
        names[host]: Link(
            shared[["_key", "period"]].drop_duplicates(), np.unique(shared["piece"]).tolist()
        )
        for host, shared in pairs.groupby("host")
    }
