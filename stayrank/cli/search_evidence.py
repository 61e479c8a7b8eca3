"""Printing what `evaluate` finds in a search log."""

from collections.abc import Mapping

import pandas as pd

from stayrank.cli.common import Format, say, show
from stayrank.schemas import Table
from stayrank.schemas.evaluation import EVALUATION_NOTES, EXPERIMENT_ARMS, ORDER_SCORES, REWARDS


def with_interval(rows: pd.DataFrame, name: str, spec: str = "{:.3f}") -> pd.Series:
    """A column of estimates as text, each with its interval beside it."""
    mean, low, high = (
        rows[name + end].map(spec.format, na_action="ignore").astype("str")
        for end in ("", "_low", "_high")
    )
    return mean + (" (" + low + " to " + high + ")").fillna("")


def as_one_table(found: Mapping[Table, pd.DataFrame]) -> pd.DataFrame:
    """The orders, then any A/B test's arms, which have a `variant` and no `method`."""
    orders, arms = found[ORDER_SCORES], found[EXPERIMENT_ARMS]
    return pd.concat([orders, arms], ignore_index=True) if len(arms) else orders


def say_notes(found: Mapping[Table, pd.DataFrame], *topics: str) -> None:
    """Say the evaluation's notes on these topics."""
    notes = found[EVALUATION_NOTES]
    for topic, note in notes.loc[notes["topic"].isin(topics), ["topic", "note"]].to_numpy():
        say({"rates": "Not estimated per search: ", "arms": "Warning: "}.get(topic, "") + note)


def _show_rates(rows: pd.DataFrame, keys: list[str], title: str) -> None:
    if names := [name for name in REWARDS if rows[name].count()]:
        parts = [
            rows[keys].assign(
                measure=name,
                per_search=with_interval(rows, name, "{:,.2f}" if name == "revenue" else "{:.4f}"),
                change=with_interval(rows, f"{name}_gain", "{:+.1%}"),
            )
            for name in names
        ]
        table = pd.concat(parts).rename(columns={"per_search": "per search"})
        show(table[["measure", *keys, "per search", "change"]], Format.table, f"\n{title}")


def show_evidence(found: Mapping[Table, pd.DataFrame], label: str) -> None:
    """Print the orders' scores, their rates per search and any A/B test, for a terminal."""
    orders = found[ORDER_SCORES]
    titles = {"corrected": "corrected", "lead": "our lead", "ndcg": "raw", "shuffled": "shuffled"}
    table = orders[["method"]].assign(**{t: with_interval(orders, n) for n, t in titles.items()})
    title = f"NDCG@38 on held-out searches{label}, with 90% intervals"
    show(table.dropna(axis="columns", how="all"), Format.table, title)
    say_notes(found, "sample")
    say(
        "corrected: with the effect of position taken out of the clicks. our lead: stayrank's "
        "corrected score less this order's (for `as shown`, without the shuffled searches).\n"
        "raw flatters the order shown, which caused the clicks. "
        "shuffled: raw, on the searches shown in random order."
    )
    _show_rates(orders, ["method"], "Estimated from random-order traffic, against the order shown")
    say_notes(found, "rates")
    _show_rates(found[EXPERIMENT_ARMS], ["variant", "searches"], "A/B test, against the control")
    say_notes(found, "arms")
