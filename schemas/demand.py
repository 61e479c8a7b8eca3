"""Fitted demand models."""

from stayrank.schemas.common import AS_OF, MODEL_ID
from stayrank.schemas.table import Column, Table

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
        Column("price_coefficient", "number", "Mean over travellers.", "utility per currency"),
        Column("first_stage_f", "number", "Strength of the instruments.", nullable=True),
        Column("ar_low", "number", "95% Anderson–Rubin interval for price.", nullable=True),
        Column("ar_high", "number", "Its upper end. Null when the set is empty.", nullable=True),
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
        Column("group", "id", "price, location, service, reviews, review_text, size or tastes."),
        Column("estimate", "number", "The coefficient.", "utility per unit"),
        Column("standard_error", "number", "Clustered by hotel.", nullable=True),
    ),
    key=("model_id", "term"),
    partition=("model_id",),
)
