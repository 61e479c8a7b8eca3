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
    closed = hotels[HOTEL].assign(check_in=hotels["closed_on"].clip(lower=monday), nights=FOREVER)
    rows = pd.concat([quotes[[*early, "price"]], early, closed], ignore_index=True)
    return rows[(rows["check_in"] >= monday) & (rows["nights"] > 0)]
