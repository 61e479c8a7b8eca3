"""The interest network: the paper's definitions 6 to 11.

A pattern is one user's distinct path through the layers. Its interest is

    Σ over its edges of (edge value × the pattern's part of the edge's connect coefficient),

where an edge's value is its coefficient over the user's total in that layer. That shrinks as a
user does more, so the `visit` scale divides by a typical visit's weight instead, and averages
over the edges: a pattern of one typical visit has interest 1, whatever else its user did.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from stayrank.config.patterns import PatternSettings
from stayrank.errors import InputError, nearest
from stayrank.patterns.log import AMOUNTS, codes_of

LAYERS = ("user", "device", "place", "hour", "service")
CLASSES = ("low", "common", "high")
BATCH_ROWS = 100_000
_ROUNDING = 1e-7  # so that 0.1 + 0.7 is not below 0.8


@dataclass(frozen=True)
class Network:
    """Some users' networks.

    Attributes:
        patterns: The layers, the summed amounts, `outright` (has an interesting place or
            service), `cut` (crosses a deleted edge), `degree` and its class, `interest`.
        edges: `user`, the `layer` that it leads to, `source` and `target` as codes,
            `coefficient`, `value`, `patterns` (several for a repeated edge) and `deleted`.
        pattern_of: Each log row's position in `patterns`.
    """

    layers: Sequence[str]
    patterns: pd.DataFrame
    edges: pd.DataFrame
    pattern_of: np.ndarray


def _groups(log: pd.DataFrame, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, numbered by first appearance, and each group's first row."""
    key, size = np.zeros(len(log), np.int64), 1
    for name in names:
        width = len(log[name].cat.categories) + 1
        if size * width > 2**62:
            key, size = pd.factorize(key)[0], len(log)
        key, size = key * width + codes_of(log, name) + 1, size * width
    groups = pd.factorize(key)[0]
    return groups, np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))


def _amount_of(layer: str, layers: Sequence[str], log: pd.DataFrame) -> str:
    """What weighs the edges that lead to a layer."""
    timed = {"hour" if "hour" in layers else "place": "stay_seconds", "service": "service_seconds"}
    return timed[layer] if timed.get(layer) in log else "count"


def _limits(settings: PatternSettings) -> dict[str, float]:
    return dict.fromkeys(AMOUNTS, settings.interesting_seconds) | {
        "count": settings.interesting_count
    }


def typical_visit(log: pd.DataFrame, settings: PatternSettings) -> dict[str, float]:
    """Return each amount's median, among rows where it is neither zero nor interesting."""
    typical = dict.fromkeys(AMOUNTS, 1.0)
    for name, limit in _limits(settings).items():
        if name in log and len(usual := log[name][(log[name] > 0) & (log[name] <= limit)]):
            typical[name] = float(usual.median())
    return typical


def build_network(
    log: pd.DataFrame,
    layers: Sequence[str],
    settings: PatternSettings,
    typical: dict[str, float],
    *,
    all_edges: bool = True,
) -> Network:
    """Build the networks of a log's users.

    Args:
        typical: The whole log's `typical_visit`.
        all_edges: False is faster, and lists no edges. An edge is worth at least any one pattern
            on it, so only a weak pattern's edges need adding up to see whether they go.
    """
    pattern_of, first = _groups(log, layers)
    patterns = log[list(layers)].take(first).reset_index(drop=True)
    visits = np.bincount(pattern_of)
    patterns["count"] = visits.astype(float)
    outright = np.zeros(len(patterns), bool)
    for name, limit in _limits(settings).items():
        if name in log:
            patterns[name] = np.bincount(pattern_of, log[name])
        if name in patterns:
            outright |= patterns[name].to_numpy() > limit

    rest, visits = patterns[~outright], visits[~outright]
    user = np.cumsum(np.diff(codes_of(rest, "user"), prepend=-1) != 0) - 1  # they are in order
    degree, cut, edges = np.zeros(len(rest)), np.zeros(len(rest), bool), []
    for source, target in pairwise(layers):
        amount = _amount_of(target, layers, log)
        weight = rest[amount].to_numpy()
        if settings.scale == "visit":  # a zero is a duration that was not measured
            weight = np.where(weight > 0, weight, typical[amount] * visits)
            unit = np.full(len(rest), typical[amount])
        else:  # a user whose amounts are all zero is weighed by rows
            weight = np.where(np.bincount(user, weight)[user] > 0, weight, visits)
            unit = np.bincount(user, weight)[user]
        share = weight / unit  # value × weight / coefficient, also where the coefficient is 0
        degree += share
        among = np.arange(len(rest))
        if not all_edges:
            ends = user * 32 + codes_of(rest, target) % 32  # equal for patterns on one edge
            among = among[np.isin(ends, ends[share < settings.min_edge], kind="table")]
        names = list(dict.fromkeys(["user", source, target]))
        edge, start = _groups(rest[names].take(among), names)
        coefficient = np.bincount(edge, weight[among])
        value = coefficient / unit[among[start]]
        deleted = value < settings.min_edge - _ROUNDING
        cut[among] |= deleted[edge]
        if not all_edges:
            continue
        columns = {
            "user": rest["user"].array[start],
            "layer": pd.Categorical([target], layers).repeat(len(start)),
            "source": codes_of(rest, source)[start],
            "target": codes_of(rest, target)[start],
            "coefficient": coefficient,
            "value": value,
            "patterns": np.bincount(edge),
            "deleted": deleted,
        }
        edges.append(pd.DataFrame(columns))
    if settings.scale == "visit":
        degree /= len(layers) - 1

    degree[cut] = np.nan
    classes = np.full(len(patterns), CLASSES.index("high"))
    classes[~outright] = (degree >= settings.low_interest - _ROUNDING).astype(int) + (
        degree > settings.high_interest + _ROUNDING
    )
    degrees = np.full(len(patterns), np.nan)
    degrees[~outright] = degree
    patterns = patterns.assign(
        outright=outright,
        cut=np.isnan(degrees) & ~outright,
        degree=degrees,
        interest=pd.Categorical.from_codes(classes, CLASSES),
    )
    return Network(
        layers, patterns, pd.concat(edges or [pd.DataFrame()], ignore_index=True), pattern_of
    )


def classify(
    log: pd.DataFrame, layers: Sequence[str], settings: PatternSettings
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return whether each row is to be mined, and the table `pattern_interest`."""
    typical, user = typical_visit(log, settings), codes_of(log, "user")
    starts = np.unique(np.searchsorted(user, user[::BATCH_ROWS]))  # whole users, a batch at a time
    classes, patterns = np.empty(len(log), np.int8), np.zeros(len(CLASSES), int)
    for start, end in pairwise([*starts, len(log)]):
        network = build_network(log.iloc[start:end], layers, settings, typical, all_edges=False)
        of_pattern = codes_of(network.patterns, "interest")
        classes[start:end] = of_pattern[network.pattern_of]
        patterns += np.bincount(of_pattern, minlength=len(CLASSES))
    rows = np.bincount(classes, minlength=len(CLASSES))
    summary = pd.DataFrame({"interest": CLASSES, "patterns": patterns, "rows": rows})
    return (classes > 0) | (not settings.prune), summary


def network_of(
    log: pd.DataFrame, user: str, layers: Sequence[str], settings: PatternSettings
) -> Network:
    """Build one user's network."""
    rows = log[log["user"] == user]
    if not len(rows):
        active = log["user"].value_counts().index[:1000]
        raise InputError("The log has no such user.", "Name another.", cell=nearest(user, active))
    return build_network(rows, layers, settings, typical_visit(log, settings))
