"""Finding the city or hotel that somebody named."""

from collections.abc import Collection, Sequence

from stayrank.errors import StayrankError, nearest
from stayrank.identity import city_names, id_text, name_key
from stayrank.model import CityModel, unranked_table
from stayrank.schemas.city_models import FORMER, UNAVAILABLE

MAX_LISTED = 5
Place = tuple[CityModel, int]  # a model, and a row among its hotels


def find_city(city: str | int, cities: Collection[str]) -> str:
    """Find the known city that was meant, however it was typed."""
    if not (name := city_names(cities).find(city)):
        problem = f"There is no city {str(city)!r}. The nearest: {nearest(str(city), cities)}."
        raise StayrankError(problem, "Check the city's name.")
    return name


def _by_id(hotel: str | int, models: Sequence[CityModel]) -> list[Place]:
    found = [(model, id) for model in models for id in model.ids.candidates(hotel)]
    exact = [(model, id) for model, id in found if id == id_text(hotel)]
    return [(model, model.ids.known.index(id)) for model, id in exact or found]


def _by_name(hotel: str | int, models: Sequence[CityModel]) -> list[Place]:
    typed = name_key(hotel)
    return [
        (model, row)
        for model in models
        for row, name in enumerate(model.hotels.name)
        if name and name_key(name) == typed
    ]


def find_hotel(hotel: str | int, models: Sequence[CityModel]) -> Place:
    """Find the hotel with this id, or else with this name. One that is for sale goes first."""
    found = _by_id(hotel, models) or _by_name(hotel, models)
    found = [(model, row) for model, row in found if row in model.for_sale] or found
    if len(found) == 1:
        return found[0]
    if found:
        meant = [f"{model.hotels.hotel_id[row]} in {model.city}" for model, row in found]
        problem = f"{hotel!r} could be {', '.join(meant[: 2 * MAX_LISTED])}."
        raise StayrankError(problem, "Give its id and --city.")
    cities = ", ".join(model.city for model in models[:MAX_LISTED])
    if len(models) > MAX_LISTED:
        cities += " and others"
    names = {n for m in models for n in (*m.hotels.hotel_id, *m.hotels.name) if n}
    raise StayrankError(
        f"No hotel {hotel!r} is ranked in {cities} for {models[0].week}. "
        f"The nearest: {nearest(str(hotel), names)}.",
        "Give a hotel's id or its whole name.",
    )


def id_for_sale(place: Place) -> str:
    """Give a hotel's id, or say why it is not ranked in its model's week."""
    model, row = place
    hotel_id, status = model.hotels.hotel_id[row], model.hotels.status[row]
    if status == FORMER:
        problem = f"Hotel {hotel_id} has closed or left the site, so it is not ranked."
        raise StayrankError(problem, "Ask about another hotel.")
    if status == UNAVAILABLE:
        rank = unranked_table(model).set_index("hotel_id").at[hotel_id, "rank"]
        raise StayrankError(
            f"Hotel {hotel_id} is sold out or not yet open in {model.week}, so it is not "
            f"ranked. On offer, it would be number {rank!s}.",
            "Ask about another week.",
        )
    return hotel_id
