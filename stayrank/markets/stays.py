"""The rates and closures that a stay is priced from."""

import pandas as pd

from stayrank.markets.history import History
from stayrank.markets.hotels import HOTEL
from stayrank.schemas.rankings import FOREVER
from stayrank.weeks import monday_of, week_of


def stay_rates(known: History) -> pd.DataFrame:
    """Make the rows of that table, for every city."""
    assert known.as_of
    monday, hotels = pd.Timestamp(monday_of(week_of(known.as_of))), known.listed
    quotes = known.quotes.rename(columns={"date": "check_in"})
    early = hotels[HOTEL].assign(check_in=monday, nights=(hotels["opened_on"] - monday).dt.days)
    if known.left_on is not None:  # a hotel without rates may still be shown in searches
        hotels = hotels[~pd.MultiIndex.from_frame(hotels[HOTEL]).isin(known.left_on.index)]
    closed = hotels[HOTEL].assign(check_in=hotels["closed_on"].clip(lower=monday), nights=FOREVER)
    rows = pd.concat([quotes[[*early, "price"]], early, closed], ignore_index=True)
    return rows[(rows["check_in"] >= monday) & (rows["nights"] > 0)]
