import pandas as pd

from stayrank.identity import city_names
from stayrank.lake import Lake
from stayrank.releases.choices import read_days
from stayrank.schemas.searches import SEARCHES


def test_some_cities_searches_are_read_in_any_spelling_also_past_a_day_without_them(tmp_path):
    lake = Lake(tmp_path)
    rows = pd.DataFrame({"city": ["Paris", "Rome", "Rome", "PARIS"], "search_id": [*"abcd"]})
    times = pd.to_datetime([f"2025-01-0{day}" for day in (1, 1, 2, 3)], utc=True)
    lake.write(SEARCHES, rows.assign(hotel_id="1", position=1, price=9, searched_at=times))
    days, paris = lake.footers(SEARCHES), city_names(["Paris"])

    assert pd.concat(read_days(lake, days, cities=paris))["search_id"].tolist() == ["a", "d"]
    assert next(read_days(lake, days[1:2], cities=paris)).empty
