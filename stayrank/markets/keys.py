"""One key for each hotel, where hotels of different cities share an id.

Reviews and location are worked out by `hotel_id` alone. So for a shared id the city is folded into
that column on the way in, and parted from it again before a table is written.
"""

import pandas as pd

from stayrank.identity import is_among, name_key

_IN = "\u00a0in\u00a0"  # reads well in a message, and no id has it


def fold_city(rows: pd.DataFrame, where: pd.Series | bool = True) -> pd.DataFrame:
    """Add the city to the id of each row that has one, among the rows `where`."""
    if not (is_folded := rows["city"].notna() & where).any():
        return rows
    keys = rows["hotel_id"].mask(is_folded, rows["hotel_id"] + _IN + rows["city"])
    return rows.assign(hotel_id=keys)


def fold_shared(hotels: pd.DataFrame) -> pd.DataFrame:
    """Fold the city into the ids that repeat, in a frame with one row a hotel."""
    return fold_city(hotels, hotels["hotel_id"].duplicated(keep=False))


def unfold_city(rows: pd.DataFrame) -> pd.DataFrame:
    """Part keys into `hotel_id` and `city`, which is null where the id alone names the hotel."""
    codes, keys = rows["hotel_id"].factorize()
    parts = pd.DataFrame([key.partition(_IN) for key in keys], columns=range(3), dtype="str")
    ids, cities = parts[0].array.take(codes), parts[2].replace("", None).array.take(codes)
    return rows.assign(hotel_id=ids, city=cities)


def match_hotels(rows: pd.DataFrame, hotels: pd.DataFrame) -> pd.DataFrame:
    """Key rows of `hotel_id` and an optional `city` as `fold_shared` keys these hotels.

    A city in which no hotel is known is passed over. A row from a known city in which its id is
    not known is of some other hotel, and gets a key that matches none.
    """
    hotels = hotels.dropna(subset="city").drop_duplicates(["hotel_id", "city"])
    spellings = {name_key(city): city for city in hotels["city"].unique()}
    known = {city: spellings.get(name_key(city)) for city in rows["city"].dropna().unique()}
    if not any(known.values()):
        return rows
    cities = rows["city"].map(known).astype("str")
    sole = hotels.drop_duplicates("hotel_id", keep=False).set_index("hotel_id")["city"]
    is_elsewhere = cities != rows["hotel_id"].map(sole).astype("str")
    is_known = is_among(rows["hotel_id"], hotels["hotel_id"])
    keys = fold_city(rows.assign(city=cities), is_elsewhere & is_known)["hotel_id"]
    return rows.assign(hotel_id=keys)
