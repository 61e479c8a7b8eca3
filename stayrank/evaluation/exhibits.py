"""Evidence as tables of text. The command and the report show these same ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from stayrank.evaluation.baselines import OURS
from stayrank.evaluation.intervals import ENDS
from stayrank.schemas import Table
from stayrank.schemas import evaluation as tables

SCORE, CHANGE = "{:z.3f}", "{:+z.1%}"


@dataclass(frozen=True)
class Exhibit:
    """A table whose first column names its rows. A figure has its 90% interval after it.

    Attributes:
        legend: How to read the table.
        notes: What holds for these figures, in whatever form they are given.
    """

    title: str
    table: pd.DataFrame
    legend: str
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


def _formatted(values: pd.Series, spec: str) -> pd.Series:
    return values.map(spec.format, na_action="ignore").astype("str")


def _with_interval(rows: pd.DataFrame, name: str, spec: str = SCORE) -> pd.Series:
    mean, low, high = (_formatted(rows[name + end], spec) for end in ENDS)
    return mean + (" (" + low + " to " + high + ")").fillna("")


def _table(columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Put columns side by side, but for those that are empty."""
    return pd.DataFrame(columns).dropna(axis="columns", how="all").fillna("")


def _level_spec(measure: str) -> str:
    return "{:.4f}" if measure in ("clicks", "bookings") else "{:,.2f}"


def _notes(found: Mapping[Table, pd.DataFrame], topic: str) -> list[str]:
    notes = found[tables.EVALUATION_NOTES]
    return notes["note"][notes["topic"] == topic].tolist()


def orders_exhibit(found: Mapping[Table, pd.DataFrame]) -> Exhibit:
    orders = found[tables.ORDER_SCORES]
    titles = {"corrected": "corrected", "lead": "our lead", "ndcg": "raw", "shuffled": "shuffled"}
    columns = {title: _with_interval(orders, name) for name, title in titles.items()}
    legend = (
        "NDCG@38, with 90% intervals: 1 puts every clicked and booked hotel on top. Corrected "
        "takes out the clicks that came from being shown high, which flatter the site's own order. "
        "Our lead is stayrank's corrected score less that order's."
    )
    if orders["shuffled"].count():
        legend += " Shuffled is the raw score on the searches shown in random order."
    table = _table({"order": orders["method"], **columns})
    return Exhibit("Does it put the chosen hotels first?", table, legend, _notes(found, "sample"))


def forecast_exhibit(found: Mapping[Table, pd.DataFrame]) -> Exhibit:
    """Its table is empty, and its note says why, where the log allows no forecast."""
    orders, title = found[tables.ORDER_SCORES], "What each order would bring"
    if why_not := _notes(found, "rates"):
        return Exhibit(title, pd.DataFrame(), "", [f"There is no forecast. {why_not[0]}"])
    changed = orders[orders.filter(like="_gain").notna().any(axis="columns")]
    names = (*tables.REWARDS, "surplus")
    columns = {name: _with_interval(changed, f"{name}_gain", CHANGE) for name in names}
    legend, notes = "The change for a visitor from the site's own order, with a 90% interval.", []
    if changed["surplus_gain"].count():
        legend += " Surplus is what travellers gain over going elsewhere."
    if not changed["bookings_gain"].count():
        notes.append("Bookings are too few to forecast. Clicks are searches with a click.")
    elif not changed["revenue_gain"].count():
        notes.append("Money is left out, since the cities' currencies differ.")
    return Exhibit(title, _table({"order": changed["method"], **columns}), legend, notes)


def trade_exhibit(found: Mapping[Table, pd.DataFrame]) -> Exhibit:
    trade = found[tables.COMMISSION_TRADE]
    trade = trade[trade["commission_weight"] > 0]
    columns = {name: _with_interval(trade, f"{name}_gain", CHANGE) for name in tables.TRADED}
    table = _table({"commission_weight": _formatted(trade["commission_weight"], "{:g}"), **columns})
    legend = "The change from stayrank's order at weight 0, with a 90% interval."
    return Exhibit("The trade between value and commission", table, legend)


def _conclusion(arm: pd.Series, measure: str) -> str | None:
    verdict, days = arm[f"{measure}_verdict"], arm[f"{measure}_days_needed"]
    if pd.isna(verdict):
        return None
    if pd.notna(arm["warning"]):
        return "see the warning"
    if pd.isna(arm[f"{measure}_gain"]):
        return "too few to tell"
    if pd.isna(days):
        return f"{verdict}, nor within a year at this pace"
    return f"{verdict}: about {days} more day{'s' * (days != 1)}" if days else verdict


def arms_exhibit(arms: pd.DataFrame) -> Exhibit:
    """Its table has a row for each measure and arm, and none without a test."""
    measures = [name for name in tables.REWARDS if arms[name].count()] or ["bookings"]
    parts = [
        pd.DataFrame(
            {
                "measure": measure,
                "arm": arms["variant"],
                "visitors": _formatted(arms["visitors"], "{:,.0f}"),
                "per visitor": _formatted(arms[measure], _level_spec(measure)),
                "change": _with_interval(arms, f"{measure}_gain", CHANGE),
                "verdict": [_conclusion(arm, measure) for _, arm in arms.iterrows()],
            }
        )
        for measure in sorted(measures, key=lambda name: name == "clicks")
    ]
    legend = (
        "Arms are compared with the first, among visitors who came on the same day, net of the "
        "cancellations logged so far. The 90% intervals and the verdicts hold if read every day."
    )
    warnings = (arms["variant"] + ": " + arms["warning"]).dropna().tolist()
    said = (arms["variant"] + ": ").mask(arms["is_control"], "") + arms["note"]
    table = _table(dict(pd.concat(parts, ignore_index=True).items()))
    return Exhibit("The A/B test", table, legend, said.dropna().tolist(), warnings)


def contributions_exhibit(found: pd.DataFrame) -> Exhibit:
    columns = {
        "added": found["without"].str.replace("review_text", "review text"),
        "judged on": _formatted(found["choices"], "{:,} ") + found["outcome"],
        "ranked from": found["evidence"],
        "as ranked": _with_interval(found, "chance_gain", "{:+z.2%}"),
        "as new hotels": _with_interval(found, "new_hotel_gain", "{:+z.1%}"),
        "NDCG@10": _with_interval(found, "ndcg_gain", "{:+z.4f}"),
        "verdict": found["verdict"],
    }
    legend = (
        "The ranking was learned with and without it, and both were judged on the same later "
        "choices, with 90% intervals. As ranked is how much likelier it makes what was chosen. As "
        "new hotels is the share that it removes of the error about a hotel with no record. The "
        "verdict rests on these two."
    )
    return Exhibit("Does it improve the ranking?", _table(columns), legend)


def backtest_exhibit(summary: pd.DataFrame, weeks: pd.Series) -> Exhibit:
    """Show the `summarise` of those weeks' markets."""
    titles = {"ndcg": "NDCG@10", "lead": "our lead", "true_surplus": "surplus"}
    columns = {title: _with_interval(summary, name) for name, title in titles.items()}
    for name, spec in (("price", "{:,.0f}"), ("stars", "{:.1f}")):
        mean, spread = (_formatted(summary[name + end], spec) for end in ("", "_spread"))
        columns[name] = mean + " ± " + spread
    columns["churn"] = _formatted(summary["churn"], "{:.0%}")
    markets = summary["markets"][summary["method"] == OURS].sum()
    notes = [
        f"NDCG@10 is how well a Monday's top ten foretold that week's bookings, over {markets:,} "
        "city-weeks, with a 90% interval. Our lead is stayrank's less that order's. Price and "
        "stars are the top ten's mean ± standard deviation.",
        "Where room counts are known, stayrank sets size aside, so best-sellers win on NDCG.",
    ]
    if summary["churn"].count():
        notes.append("Churn is how much of the top ten one night replaced in the last week.")
    if summary["true_surplus"].count():
        notes.append("Surplus is the top ten's true utility: 0 for a random ten, 1 for the best.")
    title = f"Backtest, {weeks.min()} to {weeks.max()}"
    return Exhibit(title, _table({"order": summary["method"], **columns}), " ".join(notes))
