"""Fitted demand models."""

from stayrank.schemas.common import AS_OF, CITY, HOTEL_ID, MODEL_ID, MONEY, WEEK
from stayrank.schemas.table import Column, Table

PER_PRICE = "utility per relative price"
PRICE_BASIS = Column(
    "price_basis",
    "id",
    "Whether the response to price is `estimated`, `set` by demand.elasticity, or `assumed`.",
    nullable=True,
)

MODELS = Table(
    "models",
    "One row for each fitted demand model. Only models that converged are stored.",
    (
        MODEL_ID,
        AS_OF,
        Column("kind", "id", "Which model of the family."),
        Column("n_markets", "integer", "City-weeks it was fitted on."),
        Column("n_hotels", "integer", "Hotels it was fitted on."),
        Column("is_price_identified", "flag", "Whether values can be given in money."),
        PRICE_BASIS,
        Column(
            "price_form",
            "id",
            "`log`, or `scaled` for price over its city's median. It is null for an older model, "
            "whose coefficient is per unit of currency.",
            nullable=True,
        ),
        Column("price_coefficient", "number", "Mean over travellers.", PER_PRICE),
        Column("first_stage_f", "number", "Strength of the instruments.", nullable=True),
        Column(
            "ar_low",
            "number",
            "95% Anderson–Rubin interval for a logit's price slope.",
            nullable=True,
        ),
        Column("ar_high", "number", "Its upper end. Null when the set is empty.", nullable=True),
        Column("hansen_j", "number", "Test that the instruments agree.", nullable=True),
        Column("hansen_p", "number", "Its p-value. Null without spare instruments.", nullable=True),
        Column("verdict", "text", "What is known about price, in plain words."),
        Column("parameters", "text", "The whole model, as JSON."),
    ),
    key=("model_id",),
    partition=("model_id",),
)

COEFFICIENTS = Table(
    "coefficients",
    "Each model's estimates.",
    (
        MODEL_ID,
        Column("term", "text", "Price, a characteristic, or a parameter of taste variation."),
        Column(
            "group",
            "id",
            "price, location, service, reviews, review_text, size, sales, tastes or purposes.",
        ),
        Column("estimate", "number", "The coefficient.", "utility per unit"),
        Column("standard_error", "number", "Clustered by hotel.", nullable=True),
    ),
    key=("model_id", "term"),
    partition=("model_id",),
)


def _of_model(name: str, about: str, key: tuple[str, ...], *columns: Column) -> Table:
    return Table(name, about, (MODEL_ID, *columns), ("model_id", *key), ("model_id",))


def _figure(name: str, about: str, unit: str = "") -> Column:
    return Column(name, "number", about, unit, nullable=True)


_SCORES = (
    _figure("rmse_in", "Root mean square error of shares in the weeks fitted."),
    _figure("rmse_out", "The same in the held-out weeks."),
    _figure("mad_in", "Mean absolute deviation of shares in the weeks fitted."),
    _figure("mad_out", "The same in the held-out weeks."),
)
_ELASTICITY = Column("elasticity", "number", "Per cent more room-nights for 1% more price.")
_DIVERSION = _figure("diversion", "The part of the room-nights lost that goes to the one affected.")

WILLINGNESS_TO_PAY = _of_model(
    "willingness_to_pay",
    "What a unit of each characteristic is worth. Empty where the elasticity is assumed.",
    ("purpose", "term"),
    Column("purpose", "text", "The travellers' trip purpose; empty text for all travellers."),
    Column("term", "text", "The characteristic."),
    Column("group", "id", "location, service, reviews or review_text."),
    Column("value", "number", "Its worth in a night that costs `at_price`.", MONEY),
    _figure("standard_error", "By the delta method.", MONEY),
    _figure("percent", "Its worth as a part of any city's median price.", "%"),
    _figure("at_price", "The median of the cities' median prices.", MONEY),
    PRICE_BASIS,
)

MODEL_COMPARISON = _of_model(
    "model_comparison",
    "The models that `auto` tried, each fitted on the earlier weeks and scored on the later ones.",
    ("kind",),
    Column("kind", "id", "Which model of the family."),
    Column("is_chosen", "flag", "Whether the ranking uses this kind."),
    *_SCORES,
    Column("note", "text", "Why it was not fitted, or was set aside."),
)

ELASTICITIES = _of_model(
    "elasticities",
    "The effect of each hotel's price on itself and on its ten closest rivals, in each city's "
    "latest week. Empty where the elasticity is assumed.",
    ("city", "hotel_id", "affected_hotel_id"),
    CITY,
    WEEK,
    HOTEL_ID,
    Column("affected_hotel_id", "id", "The same hotel, for the own-price elasticity, or a rival."),
    _ELASTICITY,
    _DIVERSION,
    PRICE_BASIS,
)

CLASS_SUBSTITUTION = _of_model(
    "class_substitution",
    "Where travellers go when a whole class of hotels raises its prices, in each city's latest "
    "week. Empty where the elasticity is assumed.",
    ("city", "hotel_class", "affected_class"),
    CITY,
    WEEK,
    Column("hotel_class", "id", "The stars of the hotels that raise prices, or `unknown`."),
    Column("affected_class", "id", "A class, or `no listed hotel`."),
    _ELASTICITY,
    _DIVERSION,
    PRICE_BASIS,
)

MARKET_CONVERGENCE = _of_model(
    "market_convergence",
    "Each market's inversion of shares at the estimates, from a cold start.",
    ("city", "week"),
    CITY,
    WEEK,
    Column("n_hotels", "integer", "Hotels on offer."),
    Column("steps", "integer", "Steps taken. Zero where a formula gives the answer."),
    Column("share_gap", "number", "Largest relative gap between predicted and given shares."),
    Column("is_converged", "flag", "Whether that gap is within tolerance."),
    _figure("pyblp_gap", "The same gap when pyblp computes the shares. Only a few are checked."),
)

SENSITIVITY = _of_model(
    "sensitivity",
    "The chosen kind of model, fitted again under other definitions of a market and its size.",
    ("variant",),
    Column("variant", "text", "The definition. `as fitted` is the baseline."),
    Column("n_rows", "integer", "Hotel-markets.", nullable=True),
    _figure("price_coefficient", "Mean over travellers.", PER_PRICE),
    _figure("standard_error", "Clustered by hotel."),
    _figure("rank_correlation", "Spearman's, of hotels' mean utilities with the baseline's."),
    Column("note", "text", "Why it could not be fitted."),
)

DIAGNOSTICS = (MARKET_CONVERGENCE, ELASTICITIES, CLASS_SUBSTITUTION, SENSITIVITY)
