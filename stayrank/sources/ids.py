"""When two ids are one hotel."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stayrank.errors import InputError


def loose_id(given: str) -> str:
    """An id without what spreadsheets add or drop: zeros, an apostrophe, `.0`, letter case."""
    return given.casefold().removeprefix("'").removesuffix(".0").lstrip("0")


def is_among(ids: pd.Series | pd.Index, known: pd.Series) -> np.ndarray:
    """Tell which ids are known. Unlike `isin` on text, it does not loop over those in Python."""
    ours, theirs = (pa.array(some.astype("str").array) for some in (ids, known))
    return np.asarray(pc.is_in(ours, theirs))


def restore_ids(given: pd.Series, known: pd.Series) -> pd.Series:
    """Respell ids as the known ones that they stand for; null if none or several fit."""
    originals = pd.Series(known.unique(), pd.Index(known.unique()).map(loose_id))
    restored = given.map(loose_id).map(originals[~originals.index.duplicated(keep=False)])
    return given.where(is_among(given, known), restored.astype("str"))


def require_same_ids(ids: set[str], booked: set[str], source: str) -> None:
    """Refuse ids that cannot be the bookings' own, which would rank each hotel twice."""
    unmatched = {loose_id(id): id for id in booked - ids}
    pairs = [(id, unmatched[loose_id(id)]) for id in ids - booked if loose_id(id) in unmatched]
    if ids and booked and not pairs and not ids & booked:
        pairs = [(min(ids), min(booked))]
    if pairs:
        raise InputError(
            "A spreadsheet may have dropped leading zeros.",
            f"Write hotel_id in sources.{source} as the bookings do.",
            cell="it has {!r}, and they have {!r}".format(*min(pairs)),
        )


def ambiguous_ids(listed: pd.DataFrame) -> pd.Index:
    """Ids found in several cities, unless one name or one position shows that it is one hotel."""
    if not (is_twin := listed["hotel_id"].duplicated(keep=False)).any():
        return pd.Index([], "str")
    twins = listed[is_twin].groupby("hotel_id")
    facts = twins[["name", "latitude", "longitude"]]
    same = facts.nunique().eq(1) & facts.count().eq(twins.size(), axis="index")
    return same.index[~(same["name"] | (same["latitude"] & same["longitude"]))]
