import pandas as pd

from stayrank.identity import UNKNOWN
from stayrank.markets.register import HotelRegister

HOTELS = pd.DataFrame({"hotel_id": ["1", "1", "007", "x"], "city": ["Ulm", "Bath", "Ulm", None]})


def test_a_row_needs_its_city_only_where_cities_share_its_id():
    wanted = {
        ("1", " bath"): 1,
        ("1", None): UNKNOWN,
        ("7", None): 2,
        ("007", "Atlantis"): 2,
        ("007", "Bath"): UNKNOWN,
        ("x", "Ulm"): 3,
        ("y", None): UNKNOWN,
    }
    rows = pd.DataFrame(list(wanted), columns=["hotel_id", "city"])
    register = HotelRegister(HOTELS)
    assert register.numbers(rows).tolist() == list(wanted.values())
    named = register.named(register.numbered(rows)).fillna("")
    assert named.to_numpy().tolist() == [["1", "Bath"], ["007", ""], ["007", ""], ["x", ""]]
