"""What was learned from the survey. No table holds a respondent's row, id or free text."""

from stayrank.schemas.table import Column, Table

MOTIVE_RULES = Table(
    "motive_rules",
    "The delivered rules, in order: the first that a respondent meets gives the motive. The last "
    "is the default. Figures are of the real respondents, whom the rules were learned from, and "
    "shares are weighted.",
    (
        Column("number", "integer", "The rule's place in the order, from 1."),
        Column("rule", "text", "The whole rule in the survey's words: IF … THEN …."),
        Column("motive", "id", "The answer that it predicts."),
        Column("respondents", "integer", "Respondents for whom it is the first rule met."),
        Column("coverage", "number", "Their share of all respondents.", "0 to 1"),
        Column("accuracy", "number", "The share of them with that motive.", "0 to 1", True),
        Column("matched", "integer", "Respondents who meet it, whatever earlier rules say."),
        Column("matched_accuracy", "number", "The share of those with it.", "0 to 1", True),
        Column("share_low", "number", "The 95% interval of `coverage`: from.", "0 to 1", True),
        Column("share_high", "number", "And to.", "0 to 1", True),
        Column("lift", "number", "`accuracy` over the motive's share of everyone.", nullable=True),
        Column("conditions", "text", "The rule's conditions, as a JSON list.", nullable=True),
        Column("scales", "text", "A line for each ordered question that it cuts.", nullable=True),
        Column("target", "text", "The question that `motive` answers.", nullable=True),
        Column("matched_share", "number", "The share of all who meet it.", "0 to 1", True),
        Column("matched_low", "number", "Its 95% interval: from.", "0 to 1", True),
        Column("matched_high", "number", "And to.", "0 to 1", True),
        Column("base_rate", "number", "The motive's share of everyone.", "0 to 1", True),
    ),
    key=("number",),
)

MOTIVE_SEGMENT_MEANS = Table(
    "motive_segment_means",
    "The weighted mean of each column in `sources.surveys.describe`, among those whom a rule "
    "decides. A segment with fewer than `min_respondents` values has no row.",
    (
        Column("number", "integer", "The rule's number."),
        Column("measure", "text", "The column's name."),
        Column("mean", "number", "Its mean in the segment."),
        Column("low", "number", "The mean's 95% interval: from."),
        Column("high", "number", "And to."),
        Column("overall", "number", "Its mean among all respondents."),
        Column("matched_mean", "number", "Its mean among all who meet the rule.", nullable=True),
    ),
    key=("number", "measure"),
)

MOTIVE_ERRORS = Table(
    "motive_errors",
    "Each method's cross-validated error. The last row, `delivered rules`, is what to expect: it "
    "allows for choosing between the two kinds of rules.",
    (
        Column("number", "integer", "The order in which to show the methods."),
        Column("method", "text", "The majority class, a method compared, or `delivered rules`."),
        Column("error", "number", "The share of held-out respondents it got wrong.", "0 to 1"),
        Column("standard_error", "number", "Corrected for overlapping folds.", "0 to 1"),
        Column("rules", "number", "Mean number of rules besides the default.", nullable=True),
        Column("is_delivered", "flag", "Whether `motive_rules` comes from this method."),
    ),
    key=("number",),
)

MOTIVE_P_VALUES = Table(
    "motive_p_values",
    "Two-tailed paired t-tests between methods, corrected for overlapping folds.",
    (
        Column("method", "text", "One method."),
        Column("other", "text", "The method that it is compared with."),
        Column("difference", "number", "Its error less the other's.", "-1 to 1"),
        Column("p_value", "number", "The chance of so large a gap between equal methods."),
    ),
    key=("method", "other"),
)

MOTIVE_IMPORTANCE = Table(
    "motive_importance",
    "How well each question alone tells motives apart.",
    (
        Column("rank", "integer", "1 is the most important after twice-learning."),
        Column("question", "text", "The question, as the rules name it."),
        Column("before", "number", "Gain ratio on the real respondents."),
        Column("after", "number", "Gain ratio on the rows that the teacher labelled."),
    ),
    key=("rank",),
)

MOTIVE_NOTES = Table(
    "motive_notes",
    "The analysis in sentences.",
    (
        Column("number", "integer", "The order in which to read them."),
        Column("topic", "id", "verdict, giveaway or input."),
        Column("note", "text", "The sentence."),
    ),
    key=("number",),
)

MOTIVE_TABLES = (
    MOTIVE_NOTES,
    MOTIVE_ERRORS,
    MOTIVE_P_VALUES,
    MOTIVE_IMPORTANCE,
    MOTIVE_SEGMENT_MEANS,
    MOTIVE_RULES,
)
CHART_FOLDER = "motive_charts"  # errors.png, p_values.png, importance.png and rules.png
