import pandas as pd

from stayrank.geo.location import join_location, known_values, training_labels
from stayrank.schemas.location import COUNTED, NEARBY

NO_VOTES = pd.DataFrame({"feature": [], "hotel": [], "label": pd.array([], "boolean")})


def geotags(answers, sources):
    columns = {"hotel": range(len(answers)), **dict.fromkeys(COUNTED, 0)}
    for feature in NEARBY:
        columns |= {feature: pd.array(answers, "boolean"), f"{feature}_source": sources}
    return pd.DataFrame(columns)


def test_the_classifier_outranks_a_no_from_geonames_and_nothing_else():
    tagged = geotags([False, True, False, False], ["geonames", "geonames", "osm", "geonames"])
    predictions = pd.DataFrame({"hotel": [0, 1, 2], "beach": [0.9, 0.1, 0.9]})
    crime = pd.DataFrame({"hotel": [], "week": []})
    table = join_location(tagged["hotel"], NO_VOTES, tagged, predictions, crime)
    assert table["beach"].tolist() == [0.9, 1, 0, 0]
    assert table["beach_source"].tolist() == ["classifier", "geonames", "osm", "geonames"]


def test_the_classifier_learns_from_a_weak_no_only_for_want_of_firm_ones():
    def labels(firm):
        tagged = geotags([False] * (firm + 5), ["osm"] * firm + ["geonames"] * 5)
        return training_labels(known_values(tagged["hotel"], "beach", NO_VOTES, tagged))

    assert labels(firm=3)["value"].count() == 8
    assert labels(firm=30)["value"].count() == 30
