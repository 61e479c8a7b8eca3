"""Which group each characteristic belongs to, and which ones only reflect sales."""

import re

import pandas as pd

from stayrank.demand.panel import Panel
from stayrank.markets import HOTEL, characteristic_groups
from stayrank.model.terms import is_rating, known_values, words_of
from stayrank.schemas.sources import HOTELS

MIN_SALES_CORRELATION = 0.5
MIN_DISTINCT_COUNTS = 10
_TALLIED = "(review|rating|comment|opinion|booking|reservation|stay|vote|visit)"
_NUMBER = "(n|no|nr|num|number|count|cnt|total|volume|times)"
_SALES = re.compile(
    rf"\b{_NUMBER}( of)? {_TALLIED}s?\b|\b{_TALLIED}s? {_NUMBER}\b|^(log )?{_TALLIED}s( per|$)"
    r"|\b(sales|sold|booked|bookings|occupancy|popularity|availability|wishlists?|clicks)\b"
)
_PLACE = re.compile(
    r"neighbou?rhood|\b(district|borough|quarter|suburb|region|zone|zip|zipcode|postcode|postal"
    r"|location|distance|dist|km|miles|near|downtown|beach|beachfront|centre|metro|airport)\b"
)


def group_by_name(column: str, group: str) -> str:
    """Refine a declared group. Users' own columns all come as `service`."""
    words = words_of(column)
    if group in ("service", "reviews") and _SALES.search(words):
        return "sales"
    if group != "service":
        return group
    return "reviews" if is_rating(column) else "location" if _PLACE.search(words) else group


def _follows_sales(values: pd.Series, sales: pd.Series) -> bool:
    """Tell whether a column is a count that orders each city's hotels much as their sales do."""
    if values.dtype == "str" or values.nunique() < MIN_DISTINCT_COUNTS:
        return False
    both = pd.DataFrame({"values": values.astype(float), "sales": sales}).dropna()
    if not ((both["values"] >= 0) & (both["values"] % 1 == 0)).all():
        return False
    ranks = both.groupby(level="city").rank(pct=True)
    return bool(ranks.corr().iloc[0, 1] >= MIN_SALES_CORRELATION)


def group_characteristics(panel: Panel, stated: dict[str, str]) -> dict[str, str]:
    """File each characteristic under a group: as stated, else by its name, else by its values."""
    latest = panel.hotels.drop_duplicates(HOTEL, keep="last").set_index(HOTEL)
    sales = panel.markets.groupby(HOTEL)["room_nights"].mean()
    groups = {}
    for column, declared in characteristic_groups(panel.hotels).items():
        group = group_by_name(column, declared)
        is_users_own = group == "service" and column not in HOTELS.names
        if is_users_own and _follows_sales(known_values(latest, column), sales):
            group = "sales"
        groups[column] = stated.get(column, group)
    return groups
