"""What a search asks of a release: its model, its traveller and its offers' facts.

Each function adds to `notes` what the request stated and the model cannot use.
"""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from stayrank.config.ranking import Rules
from stayrank.errors import InputError
from stayrank.model import CityModel, SeenOffer, Traveller, Trip
from stayrank.model.travellers import purpose_name
from stayrank.ranking.stays import MAX_DAYS_AHEAD
from stayrank.releases.live import NotReleased
from stayrank.releases.versions import Version
from stayrank.service import contract
from stayrank.service.catalogue import Served
from stayrank.service.refusals import Refused

GRACE_DAYS = 31  # so that neither a new ranking nor a late one turns good dates into bad ones
# A night's refit may lose a purpose, and that must not turn a site's good requests into bad ones.
COMMON_PURPOSES = (
    *("business", "leisure", "family", "romance"),
    *("tourist", "kids", "seniors", "pets", "disability"),
)
MAX_LISTED = 10


def _version(served: Served, search: contract.Search, notes: list[str]) -> Version:
    try:
        is_unknown = served.release.names.find(search.city) is None
    except InputError as error:
        raise InputError(error.problem, error.remedy, "city", error.cell) from None
    near = served.near(search.city) if is_unknown else []
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    if is_unknown and not served.answers_new_cities:
        raise Refused(404, {"city": f"No model knows it. /v1/cities lists the cities.{hint}"})
    try:
        version = served.release.version(search.city, check_in=search.check_in)
    except NotReleased as error:
        raise Refused(404, {"city": error.summary}) from None
    if version.is_new:
        notes.append(
            "This city has no model of its own, so its offers were ordered by their prices and "
            f"characteristics alone.{hint}"
        )
    return version


def choose_model(
    served: Served, search: contract.Search, today: date, notes: list[str]
) -> CityModel:
    """Take the city's model for the week nearest to the stay, if it can speak for that date."""
    version = _version(served, search, notes)
    as_of, grace = version.as_of, timedelta(GRACE_DAYS)
    first = as_of - grace
    last = min(max(today, as_of), as_of + grace) + timedelta(MAX_DAYS_AHEAD)
    if not first <= search.check_in <= last:
        problem = f"This city is ranked as of {as_of}."
        raise InputError(problem, f"Give a date from {first} to {last}.", where="check_in")
    return served.release.model(version)


def read_traveller(
    search: contract.Search, model: CityModel, today: date, notes: list[str]
) -> Traveller:
    """Describe the traveller and the trip, as far as the model can rank for them."""
    stated, tastes = search.traveller or contract.Traveller(), model.tastes
    purpose, income = stated.purpose, stated.income
    if purpose is not None and purpose_name(purpose) not in tastes.purposes:
        if purpose_name(purpose) not in COMMON_PURPOSES:
            choices = ", ".join(dict.fromkeys([*tastes.purposes, *COMMON_PURPOSES]))
            raise InputError("", f"Give one of: {choices}.", where="traveller.purpose")
        purpose = None
        notes.append("traveller.purpose was not used: the model cannot tell it from the others.")
    if income is not None and tastes.income is None:
        income = None
        notes.append("traveller.income was not used: the model has no incomes.")
    if stated.history and not tastes.is_of_searches:
        notes.append("traveller.history was not used: the model has learned from no searches.")
    lead_days = search.lead_days
    if lead_days is None:
        searched_on = today if model.as_of <= today <= search.check_in else model.as_of
        lead_days = max((search.check_in - searched_on).days, 0)
    party = stated.adults, stated.children, stated.rooms
    trip = Trip(search.check_in, search.nights or 1, lead_days, *party)
    history = [
        SeenOffer(seen["hotel_id"], seen["price"], seen["clicked"]) for seen in stated.history
    ]
    return Traveller(purpose, income, trip, stated.device, stated.country, history)


def read_facts(
    sent: Mapping[str, list[Any]], model: CityModel, rules: Rules, notes: list[str]
) -> dict[str, list[Any]]:
    """Give by name the characteristics that the model or the rules use.

    Args:
        sent: Each field of the offers, with None where an offer lacks it.
    """
    given = [facts or {} for facts in sent.get("characteristics", ())]
    names = set[str]().union(*given)
    used = names & {"usual_price", *model.terms_by_column, *rules.max_in_top_ten}
    if unused := sorted(names - used)[:MAX_LISTED]:
        listed = ", ".join(name[:40] for name in unused)
        notes.append(f"The model does not use these characteristics: {listed}.")
    facts = {name: [one.get(name) for one in given] for name in sorted(used)}
    if "usual_price" in sent:
        among = facts.get("usual_price", sent["usual_price"])
        facts["usual_price"] = [
            own or other for own, other in zip(sent["usual_price"], among, strict=True)
        ]
    return facts
