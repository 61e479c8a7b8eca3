"""A chart of the rules and a drawing of one user's network."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from stayrank.charts import BLUE, GREY, ORANGE, RED, Figure, Line2D, text_style, wrap
from stayrank.patterns.log import codes_of
from stayrank.patterns.network import Network

MOST_RULES = 15
MOST_PATTERNS = 14


def draw_rules(rules: pd.DataFrame) -> Figure:
    """Draw the rules of highest lift: each outcome's share overall, and under the condition."""
    shown = rules[~rules["restates"]].head(MOST_RULES)
    figure = Figure(figsize=(6, 1 + 0.42 * max(len(shown), 2)))
    axes, level, style = figure.subplots(), np.arange(len(shown)), text_style(9)
    before, after = 100 * shown["base_rate"], 100 * shown["confidence"]
    axes.hlines(level, before, after, color=GREY)
    axes.plot(before, level, "o", color=GREY, label="overall", clip_on=False)
    axes.plot(after, level, "o", color=BLUE, label="under the condition", clip_on=False)
    labels = [
        "\n→ ".join(wrap(side, 80).replace("\n", " ") for side in (row.condition, row.outcome))
        for row in shown.itertuples()
    ]
    axes.set_yticks(level, labels, **style)
    for y, row in enumerate(shown.itertuples()):
        axes.text(103, y, f"lift {row.lift:.1f}, {row.rows:,} rows", va="center", **style)
    axes.set(xlim=(0, 100), ylim=(max(len(shown), 1) - 0.5, -0.5))
    axes.set_xlabel("Rows with the outcome, %")
    axes.set_title("Rules of highest lift" if len(shown) else "No rules", loc="left", pad=24)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderpad=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    axes.grid(axis="x", alpha=0.25)
    return figure


def _clearest(start: float, end: float, lines: np.ndarray) -> float:
    """How far along an edge it is furthest from the others, given every edge's two heights."""
    along = np.array([0.5, 0.45, 0.55, 0.4, 0.6, 0.35, 0.65, 0.3, 0.7])
    others = lines[(lines != (start, end)).any(axis=1)] - (start, end)
    return along[np.abs(others @ [1 - along, along]).min(axis=0, initial=0.08).argmax()]


def draw_network(network: Network) -> Figure:
    """Draw a user's layers from left to right, with each edge's value. The user is not named."""
    patterns = network.patterns.sort_values("count", ascending=False, kind="stable")
    patterns, layers = patterns.head(MOST_PATTERNS), list(network.layers)
    nodes = {layer: np.unique(codes_of(patterns, layer)).tolist() for layer in layers}
    figure = Figure(figsize=(2.7 * len(layers), 1.6 + 0.55 * max(map(len, nodes.values()))))
    axes, style, small = figure.subplots(), text_style(9), text_style(7.5)
    height = {
        (layer, code): (n + 0.5) / len(codes)
        for layer, codes in nodes.items()
        for n, code in enumerate(codes)
    }
    looks: dict[str, dict[str, Any]] = {
        "kept edge, with its value": {"color": BLUE, "linewidth": 1.2},
        "repeated edge": {"color": BLUE, "linewidth": 3},
        "deleted edge": {"color": RED, "linewidth": 1, "linestyle": "--"},
        "interesting place or service": {"color": ORANGE, "linewidth": 5, "alpha": 0.45},
    }
    kept, repeated, deleted, interesting = looks.values()
    edges = network.edges.set_index(["layer", "source", "target"]).to_dict("index")
    for x, (source, target) in enumerate(pairwise(layers)):
        ends = zip(codes_of(patterns, source), codes_of(patterns, target), strict=True)
        drawn = sorted(set(zip(ends, patterns["outright"], strict=True)))
        lines = np.array([(height[source, a], height[target, b]) for (a, b), _ in drawn])
        for (a, b), outright in drawn:
            start, end = height[source, a], height[target, b]
            if outright:
                axes.plot([x, x + 1], [start, end], zorder=1, **interesting)
                continue
            edge = edges[target, a, b]
            look = deleted if edge["deleted"] else repeated if edge["patterns"] > 1 else kept
            axes.plot([x, x + 1], [start, end], **look)
            along = _clearest(start, end, lines)
            spot = (x + along, start + along * (end - start))
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            axes.text(
                *spot, f"{edge['value']:.3g}", ha="center", va="center", bbox=backing, **small
            )
    for (layer, code), y in height.items():
        name = "none" if code < 0 else patterns[layer].cat.categories[code].replace("\n", " + ")
        name = {"user": "user", "hour": f"{name}:00" if code >= 0 else name}.get(layer, name)
        box = {"boxstyle": "round,pad=0.35", "facecolor": "#f1f4f8", "edgecolor": GREY}
        axes.text(
            layers.index(layer), y, wrap(name, 20), ha="center", va="center", bbox=box, **style
        )
    axes.set_xticks(range(len(layers)), layers, **text_style(11))
    axes.set(xlim=(-0.3, len(layers) - 0.7), ylim=(1, 0), yticks=[])
    axes.tick_params(bottom=False, labelbottom=False, labeltop=True)
    axes.spines[:].set_visible(False)
    classes = network.patterns["interest"].value_counts(sort=False)
    title = f"One user's patterns by interest: {', '.join(f'{n} {c}' for c, n in classes.items())}"
    if len(patterns) < len(network.patterns):
        title += f" (the {len(patterns)} most frequent are drawn)"
    axes.set_title(title, loc="left", pad=28)
    handles = [Line2D([], [], label=label, **look) for label, look in looks.items()]
    axes.legend(
        handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, frameon=False
    )
    return figure
