"""Where hotels are, what is around them, and how that is known."""

from dataclasses import replace

from stayrank.schemas.common import CITY, HOTEL_ID, WEEK
from stayrank.schemas.table import Column, Table

NEARBY = {
    "beach": "near a beach",
    "downtown": "in or near a downtown",
    "lake_or_river": "near a lake or river",
    "public_transport": "near public transport",
    "highway": "near a highway",
}
COUNTED = ("restaurants", "shops")
SEEN_FROM_ABOVE = ("beach", "downtown")

ANY_CITY = replace(CITY, nullable=True)
SHARED_ID_CITY = replace(ANY_CITY, about="Set only where hotels of several cities share the id.")
_HOTEL = (HOTEL_ID, SHARED_ID_CITY)
_FEATURE = Column("feature", "id", "A characteristic, such as `beach`.")
_LATITUDE = Column("latitude", "number", "WGS 84.", "degrees", True, minimum=-90, maximum=90)
_LONGITUDE = Column("longitude", "number", "WGS 84.", "degrees", True, minimum=-180, maximum=180)
_COUNTS = tuple(
    Column(name, "integer", f"Geotags of {name} nearby.", nullable=True) for name in COUNTED
)


def _share(name: str, about: str) -> Column:
    return Column(name, "number", about, nullable=True, minimum=0, maximum=1)


HOTEL_MENTIONS = Table(
    "hotel_mentions",
    "What the user's sources say of each hotel. The reviews and location stages start from it.",
    (
        HOTEL_ID,
        replace(ANY_CITY, about="As the rankings have it. Empty unless that is one city."),
        Column("precedence", "integer", "From 0: the hotels source, then the latest bookings."),
        Column("latitude", "number", "As given.", "degrees", True),
        Column("longitude", "number", "As given.", "degrees", True),
        Column("amenities", "number", "Number of amenities.", nullable=True),
        Column("url", "text", "The hotel's page of reviews.", nullable=True),
        Column("description", "text", "The hotel's own description.", nullable=True),
        Column("area", "text", "From the column that `sources.crime.by` names.", nullable=True),
    ),
    key=("hotel_id", "city", "precedence"),
)

HOTEL_PLACES = Table(
    "hotel_places",
    "Each hotel's checked coordinates. They are empty where they cannot be used.",
    (
        HOTEL_ID,
        ANY_CITY,
        _LATITUDE,
        _LONGITUDE,
        Column("problem", "text", "What was wrong with the coordinates given.", nullable=True),
    ),
    key=("hotel_id", "city"),
)

GEOTAGS = Table(
    "geotags",
    "The places of interest in each OpenStreetMap extract and GeoNames dump.",
    (
        Column("source", "id", "`osm` or `geonames`."),
        Column("file", "id", "The file."),
        Column("kind", "id", "Such as `beach`. Points of kind `mapped` mark the file's coverage."),
        _LATITUDE,
        _LONGITUDE,
        Column("shape", "text", "A line or area as WKT, instead of a point.", nullable=True),
    ),
    partition=("source", "file"),
)

GEOTAG_FEATURES = Table(
    "geotag_features",
    "What geotags say of each hotel. A value is empty where no source covers the hotel.",
    (
        *_HOTEL,
        *(
            column
            for name, about in NEARBY.items()
            for column in (
                Column(name, "flag", f"Whether the hotel is {about}.", nullable=True),
                Column(f"{name}_metres", "number", "To the nearest, within 5 km.", "m", True),
                Column(f"{name}_source", "id", "`osm` or `geonames`.", nullable=True),
            )
        ),
        *_COUNTS,
    ),
    key=("hotel_id", "city"),
)

LOCATION_VOTES = Table(
    "location_votes",
    "One row for each answer about a hotel's surroundings.",
    (
        HOTEL_ID,
        ANY_CITY,
        _FEATURE,
        Column("worker", "id", "Who answered.", nullable=True),
        Column("answer", "flag", "Yes or no."),
    ),
)

CROWD_LABELS = Table(
    "crowd_labels",
    "The votes on each hotel, combined.",
    (
        *_HOTEL,
        _FEATURE,
        Column("votes", "integer", "Answers given."),
        _share("share_yes", "Their share that said yes."),
        _share("dawid_skene", "The chance of yes, given how reliable each worker is."),
        Column("label", "flag", "By the rule in the settings. Empty for a tie.", nullable=True),
    ),
    key=("hotel_id", "city", "feature"),
)

CRIME_RATES = Table(
    "crime_rates",
    "The user's crime rates. A row names a hotel, an area or a city.",
    (
        replace(HOTEL_ID, nullable=True),
        Column("area", "label", "Such as a district.", nullable=True),
        ANY_CITY,
        Column("year", "integer", "Used once it has ended.", "", True, minimum=1900, maximum=2200),
        Column("crime_rate", "number", "In any one unit.", minimum=0, aliases=("rate", "crime")),
    ),
)

_CRIME_RATE = Column("crime_rate", "number", "In the user's unit.", nullable=True, group="location")
_CRIME_SOURCE = Column(
    "crime_rate_source", "id", "Matched by `hotel_id`, `area` or `city`.", "", True
)

HOTEL_CRIME = Table(
    "hotel_crime",
    "Each hotel's crime rate, from the first week after the year that it is for.",
    (*_HOTEL, WEEK, _CRIME_RATE, _CRIME_SOURCE),
    key=("hotel_id", "city", "week"),
)

TILE_VIEWS = Table(
    "tile_views",
    "The image centred on each hotel at each zoom level.",
    (
        *_HOTEL,
        Column("zoom", "integer", "Zoom level."),
        Column("view", "id", "Names its stored features. Empty without an image.", nullable=True),
        Column("problem", "text", "What was wrong with its tiles.", nullable=True),
    ),
    key=("hotel_id", "city", "zoom"),
)

TILE_CLASSIFIERS = Table(
    "tile_classifiers",
    "How well each classifier does on labelled hotels that it was not trained on.",
    (
        _FEATURE,
        Column("classifier", "id", "`svm`, or `tree` for comparison."),
        Column("hotels", "integer", "Labelled hotels with an image."),
        Column("positives", "integer", "Those labelled yes."),
        _share("balanced_accuracy", "Mean of the hit rates for yes and for no."),
        _share("p_value", "Of doing this well by chance: Fisher's exact test."),
        Column("used", "flag", "Whether it fills gaps in the `location` table."),
        Column("verdict", "text", "Why, in words."),
    ),
    key=("feature", "classifier"),
)

TILE_PREDICTIONS = Table(
    "tile_predictions",
    "What the classifiers that beat chance see around each hotel.",
    (*_HOTEL, *(_share(name, f"Chance of being {NEARBY[name]}.") for name in SEEN_FROM_ABOVE)),
    key=("hotel_id", "city"),
)

LOCATION = Table(
    "location",
    "Each hotel's location characteristics, and where each value came from. Empty is unknown.",
    (
        *_HOTEL,
        *(
            column
            for name, about in NEARBY.items()
            for column in (
                replace(
                    _share(name, f"1 if {about}, 0 if not; from a classifier, the chance."),
                    group="location",
                ),
                Column(
                    f"{name}_source", "id", "`votes`, `osm`, `geonames` or `classifier`.", "", True
                ),
            )
        ),
        *_COUNTS,
        Column(
            "log_restaurants_and_shops",
            "number",
            "Natural logarithm of one more than their number.",
            nullable=True,
            group="location",
        ),
        Column("restaurants_and_shops_source", "id", "`osm`.", nullable=True),
        replace(_CRIME_RATE, about="The latest of `hotel_crime`.", group=None),
        _CRIME_SOURCE,
    ),
    key=("hotel_id", "city"),
)

CHARACTERISTICS = Table(
    "characteristics",
    "What respondents say matters when they choose a hotel.",
    (
        Column("characteristic", "text", "As the codebook names it."),
        Column("category", "text", "Such as location or service.", nullable=True),
        Column("respondents", "integer", "Those who named it."),
        _share("share", "Their share of all who answered."),
        _share("weighted_share", "The same, weighted to the population's strata."),
    ),
)
