"""A number for each known hotel, for the stages that work on reviews and location.

Their sources name a hotel by its id, and need its city only where cities share the id.
"""

import numpy as np
import pandas as pd

from stayrank.identity import UNKNOWN, city_names, hotel_ids
from stayrank.markets.hotels import HOTEL


class HotelRegister:
    """Numbers the rows of a frame that has each hotel once. A hotel's city may be null.

    Attributes:
        hotels: That frame, with each row's number as its index and as the column `hotel`.
    """

    def __init__(self, hotels: pd.DataFrame) -> None:
        self.hotels = hotels.reset_index(drop=True).assign(hotel=np.arange(len(hotels)))
        self._ids = hotel_ids(hotels["hotel_id"].unique().tolist())
        self._cities = city_names(hotels["city"].dropna().unique().tolist())
        self._is_shared = self.hotels["hotel_id"].duplicated(keep=False)

    def numbers(self, rows: pd.DataFrame) -> np.ndarray:
        """Give the number of each row's hotel, or `UNKNOWN`.

        A city in which no hotel is known is passed over. A row from a known city in which its id
        is not known is of some other hotel.
        """
        ids, cities = self._ids.respell(rows["hotel_id"]), self._cities.respell(rows["city"])
        asked = pd.DataFrame({"city": cities.array, "hotel_id": ids.array})
        known = self.hotels[[*HOTEL, "hotel"]]
        in_its_city = asked.merge(known.dropna(), on=HOTEL, how="left")["hotel"]
        sole = asked[["hotel_id"]].merge(known[~self._is_shared], on="hotel_id", how="left")
        by_id_alone = sole["hotel"].where(asked["city"].isna() | sole["city"].isna())
        return in_its_city.fillna(by_id_alone).fillna(UNKNOWN).to_numpy(int)

    def numbered(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Keep the rows of known hotels, with the column `hotel` in place of id and city."""
        numbers = self.numbers(rows)
        return rows.drop(columns=HOTEL).assign(hotel=numbers)[numbers != UNKNOWN]

    def named(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Turn the column `hotel` back into an id, with a city where the id is shared."""
        names = self.hotels[["hotel_id"]].assign(city=self.hotels["city"].where(self._is_shared))
        names = names.take(rows["hotel"].to_numpy(int)).set_axis(rows.index)
        return pd.concat([names, rows.drop(columns=["hotel", *HOTEL], errors="ignore")], axis=1)


def hotel_label(hotel_id: str, city: object) -> str:
    """Name a hotel in a message, with its city if that is given."""
    return f"{hotel_id} in {city}" if isinstance(city, str) else hotel_id
