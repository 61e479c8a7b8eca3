"""One city for each hotel, where the bookings and the other sources disagree."""

import pandas as pd

from stayrank.errors import InputError
from stayrank.markets.hotels import HOTEL
from stayrank.sources.cells import unify_labels


def _sole_cities(pairs: pd.DataFrame) -> pd.Series:
    """The city of each id that has exactly one, by id."""
    distinct = pairs[HOTEL].dropna().drop_duplicates()
    return distinct.drop_duplicates("hotel_id", keep=False).set_index("hotel_id")["city"]


def _other_names(frame: pd.DataFrame, homes: pd.DataFrame) -> pd.Series:
    """For each id that a file puts in a city of its own, such as Roma for Rome, its home.

    A city whose hotels are booked in several cities each is no other name for any of them.
    """
    theirs, ours = _sole_cities(frame), _sole_cities(homes)
    theirs = theirs[~theirs.isin(homes["city"])]
    booked = theirs[theirs.index.isin(homes["hotel_id"])]
    is_settled = pd.Series(booked.index.isin(ours.index), booked.index).groupby(booked).mean() > 0.5
    theirs = theirs[theirs.isin(is_settled.index[is_settled])]
    home = ours.reindex(theirs.index)
    usual = home.groupby(theirs).agg(lambda cities: cities.mode().iloc[0]) if len(home) else home
    return home.fillna(theirs.map(usual).astype("str"))


def with_city(frame: pd.DataFrame, homes: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Give each row the city in which `homes` has its hotel, and say what was renamed.

    Rows with no city, of a hotel that no city has, are left out.
    """
    cities, notes = list(homes["city"].unique()), []
    frame = frame.assign(city=unify_labels(frame["city"], cities))
    if not frame["city"].dropna().isin(cities).all() and len(names := _other_names(frame, homes)):
        renamed = frame["hotel_id"].map(names).astype("str")
        at = renamed.first_valid_index()
        notes.append(
            f"{len(names):,} hotels are in a city that the bookings do not have, such as "
            f"{frame['city'][at]!r}, and were matched by id to theirs, such as {renamed[at]!r}."
        )
        frame = frame.assign(city=renamed.fillna(frame["city"]))
    if not (absent := frame["city"].isna()).any():
        return frame, notes
    placed = frame[absent].drop(columns="city").merge(homes, on="hotel_id", how="left")
    if len(cities) == 1:
        placed["city"] = placed["city"].fillna(cities[0])
    return pd.concat([frame[~absent], placed.dropna(subset="city")], ignore_index=True), notes


def _refuse_merging_cities(bookings: pd.DataFrame, stated: pd.Series) -> None:
    """Refuse to move most of a city's hotels into another: the two may only share their ids.

    A few stray bookings, such as those under a misspelt city, are no such sign.
    """
    pairs = bookings.groupby(HOTEL).size().reset_index(name="bookings")
    belongs = pairs["hotel_id"].map(stated).astype("str")
    share = pairs["bookings"] / pairs.groupby("hotel_id")["bookings"].transform("sum")
    leaves = belongs.isin(pairs["city"]) & (belongs != pairs["city"]) & (share >= 0.1)
    emptied = pairs[leaves & (leaves.groupby(pairs["city"]).transform("mean") > 0.5)]
    if len(emptied):
        raise InputError(
            "The hotels source puts most hotels of one of the bookings' cities in another.",
            'If it is the guest\'s city, set city = "" under [sources.bookings.columns]. '
            "If cities share hotel ids, list each city's hotels in sources.hotels.",
            cell=f"such as hotel {emptied['hotel_id'].iloc[0]!r}",
        )


def moves(
    hotels: pd.DataFrame, homes: pd.DataFrame, bookings: pd.DataFrame
) -> tuple[pd.Series, list[str]]:
    """Find the hotels that are booked elsewhere than the hotels source has them, with that city."""
    stated = _sole_cities(hotels)
    belongs = homes["hotel_id"].map(stated).astype("str")
    is_astray = belongs.notna() & (belongs != homes["city"])
    if not is_astray.any():
        return stated[:0], []
    _refuse_merging_cities(bookings, stated)
    moved = stated[homes["hotel_id"][is_astray].unique()].sort_index()
    return moved, [
        f"{len(moved):,} hotels have bookings in another city than sources.hotels gives them, and "
        f"are ranked only in that one: for example {moved.index[0]!r} in {moved.iloc[0]!r}."
    ]


def move(frame: pd.DataFrame, moved: pd.Series) -> pd.DataFrame:
    """Put the rows of hotels that `moves` found in their city."""
    if moved.empty:
        return frame
    return frame.assign(city=frame["hotel_id"].map(moved).astype("str").fillna(frame["city"]))
