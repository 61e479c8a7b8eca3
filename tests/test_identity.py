import unicodedata

import pandas as pd
import pytest

import stayrank
from stayrank.errors import InputError
from stayrank.identity import UNKNOWN, city_names, hotel_ids
from stayrank.simulate.searches import search_log
from stayrank.simulate.site import Site


@pytest.mark.parametrize("given", [16, "16", "00016", 16.0, "16.0", "'016", " 16 "])
def test_an_id_is_found_however_a_spreadsheet_wrote_it(given):
    assert hotel_ids(["00007", "00016"]).rows([given, "160"]).tolist() == [1, UNKNOWN]


def test_an_exact_id_wins_and_an_ambiguous_one_is_never_guessed():
    ids = hotel_ids(["007", "07", "8", "08"])
    assert ids.rows(["07", 8, "08"]).tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="7 could be '007' or '07'"):
        ids.rows([7])
    respelt = ids.respell(pd.Series(["7", "007", None, "9", "8.0"]))
    assert respelt.fillna("").tolist() == ["", "007", "", "", ""]


def test_a_city_is_found_in_any_case_spacing_and_unicode_form():
    cities = city_names(["São Paulo", "Lisbon", "8250"])
    assert cities.find(unicodedata.normalize("NFD", " são  PAULO")) == "São Paulo"
    assert cities.find(8250) == "8250"
    assert cities.find("Sao Paulo") is None
    assert cities.near("Sao Paulo") == ["São Paulo"]
    assert cities.near("Oslo") == []


def test_an_id_that_lost_its_zeros_in_a_search_log_is_the_same_hotel():
    searches = search_log(Site(hotels=12, travellers=120, shown=6), days=2)
    city, hotel = searches.loc[0, ["city", "hotel_id"]]
    clean = stayrank.fit(searches=searches).rank(city)
    searches.loc[0, "hotel_id"] = bare = str(int(hotel))
    with pytest.warns(UserWarning, match=f"{bare!r} for {hotel!r}"):
        ranking = stayrank.fit(searches=searches).rank(city)
    pd.testing.assert_frame_equal(ranking, clean)
