"""An analysis as PNG charts: the paper's figures 2 to 4 and tables 3 and 4."""

from typing import cast

import numpy as np

from stayrank.charts import BLUE, GREY, Axes, Figure, PercentFormatter, render, text_style, wrap
from stayrank.twice_learning.analysis import SIGNIFICANCE, Analysis
from stayrank.twice_learning.evaluation import METHODS

TOP_QUESTIONS = 15
TOP_RULES = 25


def _rows(title: str, labels: list[str], width: float = 8, pitch: float = 0.34) -> Axes:
    """Axes with a row for each label, from the top down."""
    lines = max(label.count("\n") + 1 for label in labels)
    height = 1.3 + len(labels) * max(pitch, 0.17 * lines + 0.08)
    figure = Figure((width, height), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", fontsize=11)
    axes = figure.subplots()
    axes.set_yticks(range(len(labels)), labels, **text_style())
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    return axes


def _errors(analysis: Analysis) -> Axes:
    table = analysis.errors.iloc[: len(METHODS)]
    labels = [f"{m} (delivered)" if m == analysis.method else m for m in table["method"]]
    axes = _rows("Cross-validated error, with one standard error", labels)
    colours = np.where(table["is_delivered"], BLUE, GREY)
    bars = axes.barh(table.index, table["error"], 0.6, xerr=table["standard_error"], color=colours)
    axes.bar_label(bars, [f"{error:.1%}" for error in table["error"]], padding=4, fontsize=9)
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.set_xlim(0, max(1.15 * (table["error"] + table["standard_error"]).max(), 0.1))
    return axes


def _p_values(analysis: Analysis) -> Axes:
    methods = list(METHODS)
    axes = _rows(
        f"p-values of paired t-tests; blue is under {SIGNIFICANCE}", methods[1:], pitch=0.45
    )
    for method, other, p in analysis.p_values[["method", "other", "p_value"]].to_numpy():
        x, y, low = methods.index(other), methods.index(method) - 1, p < SIGNIFICANCE
        axes.barh(y, 0.96, 0.92, x - 0.48, color=BLUE if low else "#e8ebef")
        shown = f"{p:.3f}" if p >= 0.001 else "< 0.001"
        axes.text(x, y, shown, ha="center", va="center", color="white" if low else "black")
    axes.set_xticks(range(len(methods) - 1), methods[:-1], fontsize=9)
    return axes


def _importance(analysis: Analysis) -> Axes:
    table = analysis.importance.head(TOP_QUESTIONS)
    axes = _rows("Gain ratio of the leading questions", [wrap(q, 48) for q in table["question"]])
    axes.barh(table.index - 0.2, table["before"], 0.38, color=GREY, label="real respondents")
    axes.barh(table.index + 0.2, table["after"], 0.38, color=BLUE, label="after twice-learning")
    axes.set_xlim(left=0)
    axes.legend(frameon=False, loc="lower right", fontsize=9)
    return axes


def _rules(analysis: Analysis) -> Axes:
    table = analysis.rules.nlargest(TOP_RULES, "respondents").sort_index()
    labels = [wrap(f"{n}. {rule}", 80, 4) for n, rule in table[["number", "rule"]].to_numpy()]
    axes = _rows("Real respondents whom each rule decides", labels, width=10)
    right, places = (table["respondents"] * table["accuracy"].fillna(0)).round(), range(len(table))
    bars = axes.barh(places, table["respondents"], 0.6, color=GREY, label="wrong")
    axes.barh(places, right, 0.6, color=BLUE, label="right")
    counts = zip(right, table["respondents"], strict=True)
    axes.bar_label(bars, [f"{r:.0f} of {n}" for r, n in counts], padding=4, fontsize=9)
    axes.margins(x=0.3)
    axes.figure.legend(frameon=False, loc="outside lower right", ncols=2, fontsize=9)
    return axes


def draw_charts(analysis: Analysis, simulated: bool = False) -> dict[str, bytes]:
    """Return each chart's PNG, by file name."""
    charts = {}
    for draw in (_errors, _p_values, _importance, _rules):
        figure = cast(Figure, draw(analysis).figure)
        if simulated:
            figure.text(0.99, 0.98, "Simulated data", ha="right", va="top", color="dimgrey")
        charts[f"{draw.__name__.lstrip('_')}.png"] = render(figure)
    return charts
