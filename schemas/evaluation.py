"""Evidence on the ranking: held-out searches, backtests and the blind comparison."""

from stayrank.schemas.common import AS_OF, CITY, HOTEL_ID, MONEY, WEEK
from stayrank.schemas.table import Column, Table

REWARDS = ("clicks", "bookings", "revenue", "commission")
TRADED = ("bookings", "revenue", "commission", "surplus")
METHOD = Column("method", "id", "`stayrank`, or the order that it is compared with.")


def _measure(name: str, about: str, unit: str = "") -> Column:
    return Column(name, "number", about, unit, nullable=True)


def _estimate(name: str, about: str) -> tuple[Column, ...]:
    return (
        _measure(name, about),
        _measure(f"{name}_low", "Lower end of its 90% interval."),
        _measure(f"{name}_high", "Its upper end."),
    )


def _gains(names: tuple[str, ...], against: str) -> list[Column]:
    about = "The {} of a visitor over that under {}, less one."
    return [c for name in names for c in _estimate(f"{name}_gain", about.format(name, against))]


_PER_VISITOR = [
    column
    for name in REWARDS
    for column in _estimate(name, f"The {name} of a visitor. Null where the log cannot tell.")
]

ORDER_SCORES = Table(
    "order_scores",
    "How each order of hotels does on later searches than those it learned from, and the forecast "
    "of what it would bring.",
    (
        METHOD,
        Column("searches", "integer", "Those compared: each has a click or a booking."),
        *_estimate("ndcg", "NDCG@38, with a gain of 31 for a booking and 1 for a click."),
        *_estimate("corrected", "The same, corrected for the position that each was shown in."),
        *_estimate("shuffled", "`ndcg` on the searches that were shown in random order."),
        *_estimate("lead", "stayrank's `corrected` less this order's."),
        *_PER_VISITOR,
        *_gains((*REWARDS, "surplus"), "the site's own order"),
    ),
)

COMMISSION_TRADE = Table(
    "commission_trade",
    "The forecast for stayrank's order at several values of `ranking.commission_weight`.",
    (
        Column("commission_weight", "number", "The value tried."),
        *_gains(TRADED, "weight 0"),
    ),
    key=("commission_weight",),
)

EXPERIMENT_ARMS = Table(
    "experiment_arms",
    "The read-out of an A/B test, from the searches' `variant`. The control's own figures are for "
    "the days of the largest other arm.",
    (
        Column("variant", "label", "The arm."),
        Column("is_control", "flag", "Whether the others are compared with it."),
        Column("searches", "integer", "In the arm."),
        Column("visitors", "integer", "Those compared, whose first arm it was.", nullable=True),
        Column("days", "integer", "On which it and the control had new visitors.", nullable=True),
        *_PER_VISITOR,
        *_gains(REWARDS, "the control"),
        *(
            column
            for name in REWARDS
            for column in (
                Column(
                    f"{name}_verdict", "id", "`better`, `worse`, `level` or `not yet`.", "", True
                ),
                Column(f"{name}_days_needed", "integer", "Null if unknown or over 365.", "", True),
            )
        ),
        Column("warning", "text", "Why the comparison cannot be trusted.", nullable=True),
        Column("note", "text", "What else a reader should know.", nullable=True),
    ),
)

CONTRIBUTIONS = Table(
    "contributions",
    "What review text, tiles, geotags and votes each add to the ranking, on later choices.",
    (
        Column("evidence", "id", "`searches` or `bookings`: what the ranking rests on."),
        Column("without", "id", "What was left out of a second ranking."),
        Column(
            "verdict",
            "id",
            "`helps`, `helps new hotels`, `hurts`, `no clear effect` or `not used`.",
        ),
        Column("outcome", "id", "What the choices are: `bookings` or `clicks`."),
        Column("choices", "integer", "How many were foretold."),
        *_estimate("chance_gain", "A choice's chance with it over its chance without, less one."),
        *_estimate("new_hotel_gain", "The share that it removes of the error about a new hotel."),
        *_estimate("ndcg_gain", "NDCG@10 with it, less that without."),
    ),
    key=("evidence", "without"),
    partition=("evidence", "without"),
)

POSITION_ATTENTION = Table(
    "position_attention",
    "How much attention each position in a list of results gets.",
    (
        Column("position", "integer", "1 is the top."),
        Column("shown", "integer", "Hotels shown there."),
        Column("attention", "number", "The same hotel's pull there, over its pull at the top."),
        _measure("ranked_rate", "The share of them that were clicked, in the site's own order."),
        _measure("shuffled_rate", "The same in random order."),
    ),
    key=("position",),
)

BURIED_HOTELS = Table(
    "buried_hotels",
    "Hotels that stayrank puts in a list's first quarter and the site shows in its second half.",
    (
        CITY,
        HOTEL_ID,
        Column("searches", "integer", "Those in the site's own order that showed it."),
        Column("shown_place", "number", "Its mean place in them."),
        Column("our_place", "number", "Its mean place in stayrank's order of the same hotels."),
    ),
)

EVALUATION_NOTES = Table(
    "evaluation_notes",
    "What the evaluation of searches covered, and what it could not tell.",
    (
        Column("number", "integer", "Its place among the notes."),
        Column("topic", "id", "`sample`, or `rates` for the forecast."),
        Column("note", "text", "In plain words."),
    ),
    key=("number",),
)

SEARCH_EVIDENCE = (
    ORDER_SCORES,
    COMMISSION_TRADE,
    POSITION_ATTENTION,
    BURIED_HOTELS,
    EVALUATION_NOTES,
)

BACKTEST = Table(
    "backtest",
    "Past weeks, each ranked from what was known on its Monday and scored on its bookings.",
    (
        CITY,
        WEEK,
        METHOD,
        _measure("ndcg", "NDCG@10. Null for a week with no booking."),
        _measure("true_surplus", "Of the attainable, where `ranking.truth` is set."),
        _measure("price", "The top ten's mean price.", MONEY),
        _measure("price_spread", "Its standard deviation.", MONEY),
        _measure("stars", "The top ten's mean class."),
        _measure("stars_spread", "Its standard deviation."),
        _measure("churn", "The share of the top ten that the next night replaced."),
    ),
    key=("week", "city", "method"),
    partition=("week",),
)

PAIR_ID = Column("pair_id", "id", "Names a pair of lists without telling what made them.")
JUDGE = Column("judge", "label", "Who judges the pair.")

STUDY_PAIRS = Table(
    "study_pairs",
    "The key to each exported ballot, which judges must not see.",
    (
        Column("study_id", "id", "One export."),
        PAIR_ID,
        JUDGE,
        CITY,
        WEEK,
        AS_OF,
        Column("baseline", "id", "What made the other list."),
        Column("our_side", "id", "`A` or `B`: the list that stayrank made."),
    ),
    key=("pair_id",),
    partition=("study_id",),
)

STUDY_VOTES = Table(
    "study_votes",
    "Judges' votes, as imported.",
    (PAIR_ID, JUDGE, Column("choice", "id", "`A`, `B` or `tie`.")),
    key=("pair_id", "judge"),
)
