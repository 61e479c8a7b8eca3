"""What a fit leaves on record of each hotel and each city."""

import json

import numpy as np
import pandas as pd

from stayrank.model.terms import known_values
from stayrank.searches.log import SearchLog


def latest_characteristics(log: SearchLog) -> pd.DataFrame:
    """Give each hotel's last known value of each characteristic."""
    last = np.full(len(log.profiles), np.iinfo(np.int64).min)
    np.maximum.at(
        last, log.rows["profile"], log.per_row(log.searches["searched_at"].astype("int64"))
    )
    known = pd.DataFrame({name: known_values(log.profiles, name) for name in log.characteristics})
    order = np.argsort(last, kind="stable")
    known = known.reindex(log.profiles.index).take(order)
    return known.groupby(log.profiles["hotel"].take(order)).last().reset_index(drop=True)


def as_json(characteristics: pd.DataFrame) -> list[str]:
    """Write each row's known values as a JSON object."""
    names, rows = (
        [*characteristics],
        characteristics.astype(object).where(characteristics.notna(), None),
    )
    return [
        json.dumps(
            {n: v for n, v in zip(names, row, strict=True) if v is not None}, ensure_ascii=False
        )
        for row in rows.to_numpy().tolist()
    ]


def hotel_rows(log: SearchLog, characteristics: pd.DataFrame) -> pd.DataFrame:
    """Make the rows of `search_hotels`, but for what the fit estimates."""
    hotel, size, span = log.hotel, len(log.hotels), np.int64(log.ages.max() + 1)
    last = np.zeros(size, np.int32)
    days = log.searches["searched_at"].to_numpy("datetime64[D]").astype(np.int32)
    np.maximum.at(last, hotel, log.per_row(days))
    is_ranked = log.per_row(~log.searches["random_order"] & log.searches["sorted_by"].isna())
    ranked = np.bincount(hotel[is_ranked], minlength=size)
    places = np.bincount(hotel[is_ranked], log.rows["position"][is_ranked], size)
    return log.hotels[["city", "hotel_id"]].assign(
        last_shown=last.astype("datetime64[D]").astype("datetime64[us]"),
        median_price=np.exp(log.rows["log_price"].groupby(hotel).median().astype(float)),
        price_days=np.bincount(pd.unique(hotel * span + log.per_row(log.ages)) // span, None, size),
        shown=np.bincount(hotel, minlength=size),
        mean_position=places / np.where(ranked, ranked, np.nan),
        clicks=np.bincount(hotel[log.rows["clicked"]], minlength=size),
        bookings=np.bincount(hotel[log.rows["booked"]], minlength=size),
        characteristics=as_json(characteristics),
    )


def searches_by_day(log: SearchLog) -> pd.DataFrame:
    """Make the rows of `search_days`."""
    searches = log.searches[log.clicks > 0]
    names = log.hotels.groupby("city_code")["city"].first()
    keys = [searches["city"].map(names), searches["searched_at"].dt.normalize().rename("date")]
    return searches.groupby(keys).size().reset_index(name="searches")
