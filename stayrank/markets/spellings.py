"""Sources that write one hotel's id in two ways, such as `007` and `7`."""

import pandas as pd

from stayrank.errors import InputError
from stayrank.identity import hotel_ids, id_key, is_among
from stayrank.markets.hotels import HOTEL


def require_same_ids(ids: set[str], booked: set[str], source: str) -> None:
    """Refuse ids that cannot be the bookings' own, which would rank each hotel twice."""
    if not (ids and booked):
        return
    unmatched = {id_key(id): id for id in booked - ids}
    pairs = [(id, unmatched[id_key(id)]) for id in ids - booked if id_key(id) in unmatched]
    if not pairs and not ids & booked:
        pairs = [(min(ids), min(booked))]
    if pairs:
        raise InputError(
            "A spreadsheet may have dropped leading zeros.",
            f"Write hotel_id in sources.{source} as the bookings do.",
            cell="it has {!r}, and they have {!r}".format(*min(pairs)),
        )


def shown_respellings(shown: pd.DataFrame, stated: pd.Series) -> tuple[pd.Series, list[str]]:
    """Find the numbers in a search log that stand for another id, and give it by city and number.

    That is the id as the other sources have `stated` it. Where they have not, it is the log's
    longest spelling, since programs drop leading zeros and never add them.
    """
    hotels = shown[HOTEL].drop_duplicates(ignore_index=True)
    keys = hotels["hotel_id"].map(id_key).astype("str")
    hotels = hotels[keys.str.isdecimal() & ~is_among(hotels["hotel_id"], stated)]
    longest_first = hotels.sort_values("hotel_id", key=lambda ids: -ids.str.len(), kind="stable")
    longest = longest_first.groupby(["city", keys])["hotel_id"].transform("first")
    meant, known = longest.reindex(hotels.index), hotel_ids(stated.unique().tolist())
    if known.known:
        meant = hotels["hotel_id"].map(known.find).astype("str").fillna(longest)
    respelt = hotels.assign(meant=meant)[meant != hotels["hotel_id"]]
    notes = []
    if len(respelt):
        first = respelt.iloc[0]
        notes.append(
            f"{len(respelt):,} ids in the searches differ from another only in zeros, and were "
            f"taken as that hotel, such as {first['hotel_id']!r} for {first['meant']!r}. If they "
            "are two hotels, list both in sources.hotels."
        )
    return respelt.set_index(HOTEL)["meant"], notes


def respell(rows: pd.DataFrame, respellings: pd.Series) -> pd.DataFrame:
    """Write the ids that `shown_respellings` found as they were meant."""
    if respellings.empty:
        return rows
    meant = rows[HOTEL].join(respellings, on=HOTEL)["meant"]
    return rows.assign(hotel_id=meant.fillna(rows["hotel_id"]))


def check_spellings(bookings: pd.DataFrame, homes: pd.DataFrame, listed: pd.Series) -> list[str]:
    """Refuse ids such as `007` and `7` if one takes over from the other; else say they are two."""
    same_hotel = ["city", "key"]
    keyed = homes.assign(key=homes["hotel_id"].map(id_key))
    twins = keyed[keyed.duplicated(same_hotel, keep=False)]
    unlisted = twins[~is_among(twins["hotel_id"], listed)]
    if unlisted.empty:
        return []
    twins = twins.merge(unlisted[same_hotel].drop_duplicates())
    days = bookings.merge(twins, on=HOTEL).groupby([*same_hotel, "hotel_id"])["booked_on"]
    for _, spans in days.agg(first="min", last="max").reset_index().groupby(same_hotel):
        never_overlap = spans["last"].min() <= spans["first"].max()
        if len(spans) > 1 and never_overlap and spans["first"].min() < spans["last"].max():
            raise InputError(
                "The bookings seem to spell one hotel's id in two ways; a spreadsheet may have "
                "dropped leading zeros.",
                "Write hotel_id alike in every file, or list both in sources.hotels.",
                cell=" and ".join(map(repr, spans["hotel_id"][:2])),
            )
    pair = twins.merge(twins[same_hotel][:1])["hotel_id"][:2]
    example = " and ".join(map(repr, pair))
    return [
        f"Ids that differ only in zeros or letter case, such as {example}, are taken as two hotels."
    ]
