"""Context logs, and the behaviour rules learned from them."""

from stayrank.schemas.table import Column, Table

LONGEST_SECONDS = 366 * 86_400

LOG_COLUMNS = (
    Column("user", "id", "The tourist's id.", aliases=("user_id", "visitor_id", "tourist_id")),
    Column("device", "label", "The kind of device used.", nullable=True),
    Column("place", "label", "Where the user was.", aliases=("place_id", "location", "poi_id")),
    Column(
        "time",
        "time",
        "When, as a Unix or ISO time.",
        nullable=True,
        aliases=("timestamp", "datetime", "start_time"),
    ),
    Column(
        "hour",
        "integer",
        "The hour of the day, for a log without times.",
        nullable=True,
        lenient=True,
        minimum=0,
        maximum=23,
    ),
    Column("service", "text", "One or several services.", nullable=True, aliases=("services",)),
    *(
        Column(name, "number", about, "seconds", nullable=True, minimum=0, maximum=LONGEST_SECONDS)
        for name, about in (
            ("stay_seconds", "Time at the place."),
            ("service_seconds", "Time using the service."),
        )
    ),
    Column("count", "integer", "Connections made; one if empty.", nullable=True, minimum=0),
)

_MEASURES = (
    Column("rows", "integer", "Mined log rows that have both sides of the rule."),
    Column("support", "number", "`rows` as a share of the mined rows."),
    Column("confidence", "number", "Share of the rows with the condition that have the outcome."),
    Column("base_rate", "number", "Share of all mined rows that have the outcome."),
    Column("lift", "number", "Confidence over the base rate."),
)

PATTERN_RULES = Table(
    "pattern_rules",
    "Behaviour rules, by falling lift.",
    (
        Column("rank", "integer", "1 for the highest lift."),
        Column("condition", "text", "Such as `place = Harbour and hour = 19`."),
        Column("outcome", "text", "Such as `service = dinner`."),
        *_MEASURES,
        Column("users", "integer", "Distinct users behind `rows`, if filtered.", nullable=True),
        Column("p_value", "number", "Of doing no better than a simpler rule.", nullable=True),
        Column("restates", "flag", "Another rule says this of the same items. Hide it in lists."),
        Column("antecedent", "text", "The condition as JSON, attribute to value."),
        Column("consequent", "text", "The outcome as JSON, attribute to value."),
    ),
    key=("rank",),
)

PATTERN_INTEREST = Table(
    "pattern_interest",
    "How the interest network classed the log. Low patterns are not mined.",
    (
        Column("interest", "id", "low, common or high."),
        Column("patterns", "integer", "Distinct behaviours of single users."),
        Column("rows", "integer", "Log rows."),
    ),
)

PATTERN_OMISSIONS = Table(
    "pattern_omissions",
    "Rules that met support and confidence but were left out.",
    (
        Column("reason", "text", "The first reason that applied."),
        Column("rules", "integer", "Rules left out for it."),
    ),
)

PATTERN_COVERAGE = Table(
    "pattern_coverage",
    "How many of the rules that other methods find in the whole log survive.",
    (
        Column("baseline", "text", "Apriori, J-measure or Predictive Apriori."),
        Column("rules", "integer", "The baseline's rules."),
        Column("covered", "integer", "Those also found after the network has pruned the log."),
        Column("coverage", "number", "`covered` over `rules`.", nullable=True),
        Column("passes", "flag", "Whether coverage reaches the paper's 80%.", nullable=True),
        Column("published", "integer", "Those that also pass the filters, into `pattern_rules`."),
    ),
)

PATTERN_HIT_RATES = Table(
    "pattern_hit_rates",
    "How often suggestions were right for users who were left out of the learning.",
    (
        Column("method", "text", "suggestions, most popular here, or most popular overall."),
        Column("events", "integer", "Events scored."),
        Column("hit_at_1", "number", "Share that used the first suggestion."),
        Column("hit_at_3", "number", "Share that used one of the first three."),
        Column("task", "text", "service or next place.", nullable=True),
        Column("gain", "number", "`hit_at_1` less that of most popular here.", nullable=True),
        Column("gain_low", "number", "The gain's 95% interval, by user: from.", nullable=True),
        Column("gain_high", "number", "And to.", nullable=True),
        Column("verdict", "text", "The gain in a sentence.", nullable=True),
    ),
)

_MOVE_COUNTS = (
    Column("rows", "integer", "Times that it happened."),
    Column("users", "integer", "Distinct users behind `rows`: at least `min_users`."),
    Column("confidence", "number", "`rows` as a share of all such rows of the place."),
)

PATTERN_MOVES = Table(
    "pattern_moves",
    "Where visitors go next on an outing. A null place or previous place matches any.",
    (
        Column("place", "label", "Where they are.", nullable=True),
        Column("previous_place", "label", "Where they were before.", nullable=True),
        Column("next_place", "label", "Where they go."),
        *_MOVE_COUNTS,
        Column("lift", "number", "Confidence over the next place's share of all moves."),
    ),
)

PATTERN_PLACE_PAIRS = Table(
    "pattern_place_pairs",
    "Places that go together, in either order. They inform next places where moves are few.",
    (
        Column("relation", "text", "`either way` for a direct move, or `same outing`."),
        Column("place", "label", "One place."),
        Column("next_place", "label", "The other."),
        *_MOVE_COUNTS,
    ),
)

PATTERN_WEIGHTS = Table(
    "pattern_weights",
    "How much each term counts in the chance of a next place or of a service.",
    (
        Column("term", "text", "Such as `seen on this outing`."),
        Column("weight", "number", "Its coefficient, in log odds."),
    ),
    key=("term",),
)

PATTERN_OFFERS = Table(
    "pattern_offers",
    "The rules from which services are suggested. A null part of the context matches any.",
    (
        Column("place", "label", "The place that the rule needs.", nullable=True),
        Column("hour", "id", "The hour that it needs, 0 to 23.", nullable=True),
        Column("device", "label", "The device that it needs.", nullable=True),
        Column("service", "text", "The service to offer."),
        *_MEASURES,
        Column("previous_place", "label", "The previous place that it needs.", nullable=True),
    ),
)

PATTERN_CONTEXTS = Table(
    "pattern_contexts",
    "The places and devices in the log.",
    (
        Column("attribute", "id", "place or device."),
        Column("value", "label", "Its name in the log."),
        Column("rows", "integer", "Log rows."),
    ),
    key=("attribute", "value"),
)

PATTERN_FACTORS = Table(
    "pattern_factors",
    "Context factors as the questionnaire scores them, best first.",
    (
        Column("factor", "text", "The log's attribute, or the question if the log has none."),
        Column("answers", "integer", "Answers given."),
        Column("score", "number", "Their mean, from 1 (strongly disagree) to 5."),
        Column("standard_error", "number", "Of that mean.", nullable=True),
        Column("chosen", "flag", "Whether it became a layer of the network."),
    ),
)

RULES_CHART = "pattern_charts/rules.png"
NETWORK_CHART = "pattern_charts/network.png"
