"""What a request and an answer hold. The OpenAPI page is made from these."""

from datetime import date
from typing import Annotated, Any, Literal, NotRequired

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from stayrank.config.ranking import Rules
from stayrank.model.offers import LARGEST, LEAST_PRICE

MAX_BODY_BYTES = 2 * 1024**2
MAX_SEARCHES = 100
MAX_OFFERS = 2_000
MAX_CHARACTERISTICS = 100
MAX_NIGHTS = 365
MAX_TEXT = 200


def _whole(given: object) -> object:
    """Take 2.0 for 2, as JSON Schema does."""
    return int(given) if isinstance(given, float) and given.is_integer() else given


_STRICT = ConfigDict(
    strict=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
)
_WHOLE = BeforeValidator(_whole)
Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]
Id = Annotated[
    Text
    | Annotated[int, Field(ge=0, lt=2**64)]
    | Annotated[float, Field(ge=0, lt=2**53, multiple_of=1)],
    Field(union_mode="left_to_right"),
]
Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Price = Annotated[float, Field(ge=LEAST_PRICE, le=LARGEST)]
Count = Annotated[int, Field(ge=0, le=1_000), _WHOLE]
CountFromOne = Annotated[int, Field(ge=1, le=1_000), _WHOLE]


@with_config(_STRICT)
class Offer(TypedDict):  # a dictionary is checked in half the time of a model
    """A room that is for sale."""

    hotel_id: Id
    """As in your sources. 12 and `"12"` also stand for the id `00012`."""
    price: Price
    """Per room per night, in the sources' currency."""
    offer_id: NotRequired[Id | None]
    """Tells apart several offers of one hotel."""
    usual_price: NotRequired[Annotated[float, Field(ge=0, le=LARGEST)] | None]
    """What it usually costs. 0 means unknown. It may also stand among the characteristics."""
    characteristics: NotRequired[
        Annotated[dict[str, Number | bool | Text | None], Field(max_length=MAX_CHARACTERISTICS)]
    ]
    """Such as `stars` or `free_cancellation`. They replace those that are stored."""
    commission: NotRequired[Annotated[float, Field(ge=0, le=1)] | None]
    """What the site earns, as a share of the price."""
    pinned_at: NotRequired[Annotated[int, Field(ge=1, le=MAX_OFFERS), _WHOLE] | None]
    """The place, from 1, at which it must stand."""
    is_sponsored: NotRequired[bool | None]
    """Its hotel pays for a place: the pinned one, or one of the `sponsored_places`."""


@with_config(_STRICT)
class EarlierOffer(TypedDict):
    """An offer that this visitor was shown in an earlier search."""

    hotel_id: Id
    price: Price
    clicked: bool


class Traveller(BaseModel):
    """What is known of the traveller. All of it is optional."""

    model_config = _STRICT
    id: Id | None = None
    """Your id of the visitor. It decides their arm of a test."""
    purpose: Text | None = None
    income: float | None = Field(None, ge=1, le=LARGEST)
    adults: CountFromOne | None = None
    children: Count | None = None
    rooms: CountFromOne | None = None
    device: Text | None = None
    country: Text | None = None
    history: list[EarlierOffer] = Field([], max_length=MAX_OFFERS, fail_fast=True)
    """The service keeps no state, so send it with each request."""


class Search(BaseModel):
    """The hotels on offer for one stay."""

    model_config = _STRICT
    city: Id
    check_in: date
    """Up to a year ahead."""
    nights: Annotated[int, Field(ge=1, le=MAX_NIGHTS), _WHOLE] | None = None
    lead_days: Count | None = None
    """Days from the search to check-in. By default counted from today."""
    traveller: Traveller | None = None
    request_id: Id | None = None
    """Your id of the search. It decides whether the order is random, and which."""
    rules: Rules | None = None
    """For this search, in place of those of the settings."""
    offers: list[Offer] = Field(min_length=1, max_length=MAX_OFFERS, fail_fast=True)


class Batch(BaseModel):
    """Several searches. A bad one is refused alone."""

    model_config = _STRICT
    searches: list[Any] = Field(
        min_length=1,
        max_length=MAX_SEARCHES,
        json_schema_extra={"items": {"$ref": "#/components/schemas/Search"}},
    )


class ReasonDetail(BaseModel, extra="allow"):
    """A reason's stable code, with the figures and labels that its words are made from."""

    code: str


class RankedOffer(BaseModel, use_attribute_docstrings=True):
    hotel_id: str
    offer_id: str | None
    rank: int
    """Its place in this answer, from 1."""
    advantage: float
    """Utility above its typical rival's, which is the median of the other offers."""
    fair_price: float | None
    """At which it would be chosen as often as that rival. Null where price is only assumed."""
    value: float | None
    """The fair price less the price."""
    reasons: list[str]
    """Up to three facts to print."""
    reason_details: list[ReasonDetail]
    """One for each of `reasons`."""
    is_known: bool
    """False if it was scored only from what was sent."""
    is_best_offer: bool
    """Whether it is its hotel's highest in this answer."""
    is_pinned: bool
    """Whether it stands in a pinned or a sponsored place."""
    is_sponsored: bool


class Ranking(BaseModel, use_attribute_docstrings=True):
    """Exactly the offers sent, in the order in which to show them."""

    model_id: str
    as_of: date
    """The model knows nothing from this date on."""
    week: str
    """The published week that was used: the nearest to check-in."""
    evidence: Literal["searches", "occupancy", "sales"]
    price_basis: Literal["estimated", "set", "assumed"]
    claim: str
    """What this order may be called."""
    currency: str | None
    """Of prices and values, if the sources say."""
    simulated: bool
    """Whether the project's data is simulated."""
    is_new_city: bool
    """Whether the city has no model of its own, so that only what was sent counts."""
    request_id: str | None
    """As sent. While exploration, a test or the log is on, a request without one is given one."""
    variant: str | None
    """The visitor's arm, while a test is on."""
    random_order: bool
    shaped_by: list[str]
    """What had a part in the order besides value, such as `commission` or `pins`."""
    notes: list[str]
    """What the request stated that could not be used."""
    hotels: list[RankedOffer]


class Fault(BaseModel):
    field: str
    message: str


class Refusal(BaseModel):
    errors: list[Fault]


class RefusedSearch(Refusal):
    status: int


class Rankings(BaseModel, use_attribute_docstrings=True):
    answers: list[Ranking | RefusedSearch]
    """One for each search, in their order."""


class Health(BaseModel, use_attribute_docstrings=True):
    status: Literal["ok", "stale", "loading", "draining"]
    """`stale` while the lake cannot be followed, and the last good release answers."""
    cities: int
    stale_cities: dict[str, date]
    """Those that the last night did not renew, each with the date of its model."""
    as_of: date | None
    """Of the newest model."""
    age_days: int | None
    """Days since then."""
    seconds_since_lake_read: float
    """Since the lake was last read without a problem."""
    problem: str | None


class PublishedWeek(BaseModel):
    city: str
    week: str
    as_of: date
    model_id: str
    purposes: list[str]
    characteristics: list[str]
