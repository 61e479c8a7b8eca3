"""Which hotels exist, and what is known about each in a given week."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from stayrank.schemas import Table, all_tables
from stayrank.schemas.sources import BOOKINGS, HOTELS
from stayrank.weeks import week_starts

HOTEL = ["city", "hotel_id"]
FROM_BOOKINGS = {
    "hotel_name": "name",
    "hotel_rooms": "rooms",
    "stars": "stars",
    "latitude": "latitude",
    "longitude": "longitude",
}


@cache
def feature_tables() -> tuple[Table, ...]:
    """The tables, other than users' own, that declare characteristics for the demand model."""
    return tuple(
        table
        for table in all_tables()
        if table not in (BOOKINGS, HOTELS) and any(column.group for column in table.columns)
    )


def characteristic_groups(hotels: pd.DataFrame) -> dict[str, str]:
    """The columns of a frame from `describe_hotels` that are characteristics, with their group."""
    declared = {c.name: c.group for t in [HOTELS, *feature_tables()] for c in t.columns if c.group}
    others = {*HOTELS.names, "list_price", "listed_from", "week"}
    return {n: declared.get(n, "service") for n in hotels if n in declared or n not in others}


def list_hotels(bookings: pd.DataFrame, hotels: pd.DataFrame, rates: pd.DataFrame) -> pd.DataFrame:
    """List each hotel once, by its last row in `hotels` and then by its latest booking.

    `listed_from` is the first sign of the hotel, and null for one that was always there.
    `opened_on` is the stated date, or else that of its first rate if no booking is older.
    """
    further = {name: name for name in bookings if name not in BOOKINGS.names}
    latest = hotels.sort_values("valid_from", na_position="first").drop_duplicates(
        HOTEL, keep="last"
    )
    listed = latest.set_index(HOTEL).rename(columns={"price": "list_price"})
    always = listed.index[listed["opened_on"].isna()]
    first = bookings[HOTEL].assign(day=np.fmin(bookings["booked_on"], bookings["check_in"]))
    first = first.groupby(HOTEL)["day"].min()
    first_rate = rates.groupby(HOTEL)["date"].min()
    listed = listed.reindex(listed.index.union(first.index).union(first_rate.index))
    for theirs, ours in (FROM_BOOKINGS | further).items():
        if theirs in bookings and bookings[theirs].count():
            dated = bookings[[*HOTEL, "booked_on", theirs]].dropna().drop_duplicates()
            latest = dated.sort_values(["booked_on", theirs]).groupby(HOTEL)[theirs].last()
            listed[ours] = listed[ours].fillna(latest) if ours in listed else latest

    first, first_rate = first.reindex(listed.index), first_rate.reindex(listed.index)
    rates_begin = first_rate.groupby("city").transform("min")
    newly_offered = (first_rate > rates_begin) & ~(first < first_rate)
    listed["opened_on"] = listed["opened_on"].fillna(first_rate.where(newly_offered))
    seen = pd.concat([first, first_rate], axis="columns").min(axis="columns")
    listed["listed_from"] = listed["opened_on"].fillna(seen.mask(listed.index.isin(always)))
    return (
        listed.drop(columns=["url", "description", "valid_from", "currency"], errors="ignore")
        .sort_index()
        .reset_index()
    )


def ambiguous_ids(listed: pd.DataFrame) -> pd.Index:
    """Ids found in several cities, unless one name or one position shows that it is one hotel."""
    if not (is_twin := listed["hotel_id"].duplicated(keep=False)).any():
        return pd.Index([], "str")
    twins = listed[is_twin].groupby("hotel_id")
    facts = twins[["name", "latitude", "longitude"]]
    same = facts.nunique().eq(1) & facts.count().eq(twins.size(), axis="index")
    return same.index[~(same["name"] | (same["latitude"] & same["longitude"]))]


def _owners(rows: pd.DataFrame, ambiguous: pd.Index) -> pd.DataFrame:
    """Give each row's `hotel_id` and `city`. The city is blank where the id names one hotel."""
    return rows[HOTEL].assign(city=rows["city"].where(rows["hotel_id"].isin(ambiguous), ""))


def _by_owner(table: pd.DataFrame, listed: pd.DataFrame, ambiguous: pd.Index) -> pd.DataFrame:
    """Key a feature's rows as `_owners` does. A row that names its hotel's own city wins."""
    table = table if "city" in table else table.assign(city=pd.Series(dtype="str"))
    if not (len(ambiguous) or table["city"].count()):
        return table.assign(city="")
    is_listed = pd.MultiIndex.from_frame(table[HOTEL]).isin(pd.MultiIndex.from_frame(listed[HOTEL]))
    table = table.assign(city=_owners(table, ambiguous)["city"])
    table = table.iloc[np.argsort(is_listed, kind="stable")].dropna(subset="city")
    return table.drop_duplicates(table.columns.intersection([*HOTEL, "week"]), keep="last")


def describe_hotels(
    rows: pd.DataFrame, listed: pd.DataFrame, features: Sequence[pd.DataFrame]
) -> pd.DataFrame:
    """The attributes and features of each (city, hotel_id, week), in the order given.

    A weekly feature holds until its next row. What the user's own files say is never replaced.
    Where hotels of several cities share an id, each gets only the rows that name its city.
    """
    described = rows[[*HOTEL, "week"]].merge(listed, on=HOTEL, how="left", validate="m:1")
    ambiguous = ambiguous_ids(listed)
    owners = _owners(described, ambiguous)
    for whole in features:
        table = _by_owner(whole, listed, ambiguous)
        if "week" in table:
            asked = owners.assign(week=week_starts(described["week"]))
            asked = asked.sort_values("week", kind="stable")
            known = table[HOTEL].assign(week=week_starts(table["week"]), row=range(len(table)))
            at = pd.merge_asof(asked, known.sort_values("week"), on="week", by=HOTEL)["row"]
            at = at.set_axis(asked.index).sort_index().fillna(-1).astype(int)
            found = table.reset_index(drop=True).reindex(at).set_axis(described.index)
        else:
            found = owners.merge(table, on=HOTEL, how="left", validate="m:1")
        for name in table.columns.drop([*HOTEL, "week"], errors="ignore"):
            values = found[name] if found[name].dtype == "str" else found[name].astype("float64")
            if name not in described:
                described[name] = values
            elif described[name].dtype == values.dtype:
                described[name] = described[name].fillna(values)
    return described
