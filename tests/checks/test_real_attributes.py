"""The Expedia log with the further columns that a site might declare."""

import pytest
from broken_exports import faults, readings
from support import real

from benchmarks.expedia import EXPEDIA_COLUMNS
from stayrank.config import Settings
from stayrank.sources.trade import READERS

CHECKS = Settings().checks


def log_with(*attributes):
    path = str(real("searches/expedia.csv.gz"))
    source = {"path": path, "columns": EXPEDIA_COLUMNS, "attributes": attributes}
    settings = Settings.model_validate({"sources": {"searches": source}})
    return READERS["searches"](settings.sources.searches).rows.dropna(axis=1, how="all")


@pytest.mark.parametrize("markets", [0, 5], ids=["its destinations", "five markets"])
def test_facts_of_a_search_are_not_taken_for_facts_of_its_hotels(markets):
    log = log_with("site_id", "visitor_hist_adr_usd", "srch_query_affinity_score")
    if markets:
        log["city"] = (log["city"].astype(int) % markets).astype("str")
    assert faults(readings(searches=log), CHECKS) == []


def test_the_day_on_which_its_historical_prices_turn_to_zero_is_found():
    log = log_with("prop_log_historical_price")
    given = (log["prop_log_historical_price"] > 0).groupby(log["searched_at"].dt.date).mean()
    found = faults(readings(searches=log), CHECKS)
    assert {one.column for one in found} == {"prop_log_historical_price"}
    assert min(one.first_day for one in found) == given.index[given == 0].min()
