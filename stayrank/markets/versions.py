"""Hotels' attributes over time: as the source dates them, or as runs have seen them change."""

from collections.abc import Sequence
from datetime import date

import pandas as pd

from stayrank.checks.screening import Screen
from stayrank.identity import hotel_ids
from stayrank.markets.hotels import HOTEL
from stayrank.schemas.sources import HOTELS

_CHANGING = ("stars", "rooms", "amenities", "price")


def _values(hotels: pd.DataFrame) -> list[str]:
    return [name for name in hotels if name in _CHANGING or name not in HOTELS.names]


def _undated(hotels: pd.DataFrame) -> pd.Series:
    return hotels.groupby(HOTEL, dropna=False)["valid_from"].transform("count") == 0


def _comparable(changes: pd.DataFrame, hotels: pd.DataFrame) -> pd.DataFrame:
    """Keep the recorded values that the hotels still have, with the same type."""
    kept = [n for n in _values(hotels) if n in changes and changes[n].dtype == hotels[n].dtype]
    names = [*HOTEL, "valid_from", *_values(hotels)]
    rows = (
        changes[[*HOTEL, "valid_from", *kept]].reindex(columns=names).astype(hotels.dtypes[names])
    )
    return rows.sort_values("valid_from", na_position="first", kind="stable", ignore_index=True)


def note_changes(
    changes: pd.DataFrame, hotels: pd.DataFrame, seen_on: date
) -> tuple[pd.DataFrame, int]:
    """Bring `hotel_changes` up to date with `hotels`, and count the hotels that changed.

    A value that was not known before counts as always having held, and so does a new hotel's.
    """
    names, rows = _values(hotels), _comparable(changes, hotels)
    now = hotels.loc[_undated(hotels), [*HOTEL, *names]].reset_index(drop=True)
    is_last = ~rows.duplicated(HOTEL, keep="last")
    last = now[HOTEL].merge(rows[is_last], on=HOTEL, how="left", validate="1:1")
    differs = (last[names].notna() & (last[names] != now[names])).any(axis="columns")
    since = last["valid_from"].clip(lower=pd.Timestamp(seen_on)).fillna(pd.Timestamp(seen_on))
    now["valid_from"] = last["valid_from"].mask(differs, since).astype("M8[us]")
    rows = pd.concat([rows, now], ignore_index=True).drop_duplicates(
        [*HOTEL, "valid_from"], keep="last"
    )
    rows[names] = rows.groupby(HOTEL, dropna=False)[names].bfill()
    return rows, int(differs.sum())


def with_recalled(
    hotels: pd.DataFrame, changes: pd.DataFrame, screen: Screen, in_use: Sequence[pd.Series]
) -> pd.DataFrame:
    """Add the last trusted values of the hotels whose rows are set aside.

    Their searches and bookings stay in the fit, where blanks would move the weights of all cities.

    Args:
        in_use: The ids in other sources' trusted rows. Other hotels may have left long ago.
    """
    if not (is_aside := screen.covers(HOTELS, changes)).any():
        return hotels
    last = _comparable(changes[is_aside], hotels).drop_duplicates(HOTEL, keep="last")
    is_used = hotel_ids(pd.concat(in_use).unique()).respell(last["hotel_id"]).notna()
    recalled = last[is_used].drop(columns=["valid_from", "price"])  # its currency is not recorded
    recalled = recalled.reindex(columns=hotels.columns)
    return pd.concat([hotels, recalled.astype(hotels.dtypes)], ignore_index=True)


def with_changes(hotels: pd.DataFrame, changes: pd.DataFrame) -> pd.DataFrame:
    """Give each undated hotel a row for each of its recorded versions. The last is today's."""
    if not changes["valid_from"].count():
        return hotels
    rows, is_undated = _comparable(changes, hotels), _undated(hotels)
    is_last = ~rows.duplicated(HOTEL, keep="last")
    undated = hotels[is_undated].drop(columns="valid_from")
    current = undated.merge(rows.loc[is_last, [*HOTEL, "valid_from"]], on=HOTEL, how="left")
    earlier = undated.drop(columns=_values(hotels)).merge(rows[~is_last], on=HOTEL)
    return pd.concat([hotels[~is_undated], earlier, current], ignore_index=True)[list(hotels)]


def valid_on(hotels: pd.DataFrame, day: date) -> pd.DataFrame:
    """Leave out the rows that hold only after a day. A hotel's first row also holds before."""
    if not (is_later := hotels["valid_from"] > pd.Timestamp(day)).any():
        return hotels
    is_first = ~hotels.sort_values("valid_from", na_position="first").duplicated(HOTEL)
    return hotels[~is_later | is_first]
