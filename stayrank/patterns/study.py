"""The whole method, from a log to its tables."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pandas as pd

from stayrank.config.patterns import PatternSettings
from stayrank.patterns.coverage import ENOUGH, coverage
from stayrank.patterns.filters import REASONS
from stayrank.patterns.itemsets import Baskets
from stayrank.patterns.log import attributes_of, derive_context
from stayrank.patterns.mining import advise, mine, rule_table
from stayrank.patterns.network import Network, classify, network_of
from stayrank.patterns.offers import hit_rates, learn_offers
from stayrank.patterns.questionnaire import choose_layers, score_factors
from stayrank.schemas.patterns import PATTERN_FACTORS


@dataclass(frozen=True)
class MinedLog:
    """Each frame is the table `pattern_<its name>`.

    Attributes:
        support: The minimum support that was used.
        network: That of `draw_user`, if one is set.
    """

    rules: pd.DataFrame
    interest: pd.DataFrame
    omissions: pd.DataFrame
    coverage: pd.DataFrame
    hit_rates: pd.DataFrame
    offers: pd.DataFrame
    contexts: pd.DataFrame
    factors: pd.DataFrame
    layers: list[str]
    support: float
    network: Network | None
    notes: list[str]


def _contexts(log: pd.DataFrame) -> pd.DataFrame:
    counts = {name: log[name].value_counts() for name in ("place", "device") if name in log}
    return pd.concat(counts, names=["attribute", "value"]).rename("rows").reset_index()


def _coverage_note(table: pd.DataFrame) -> list[str]:
    return [
        f"Coverage of {row.baseline}: {row.coverage:.1%} of its {row.rules:,} rules survive the "
        f"network, which {'meets' if row.passes else 'misses'} the paper's {ENOUGH:.0%}."
        for row in table.dropna().itertuples()
    ]


def study(
    log: pd.DataFrame, settings: PatternSettings, answers: pd.DataFrame | None = None
) -> MinedLog:
    """Mine the rows of `read_log`, with the layers that a questionnaire's answers choose."""
    factors = PATTERN_FACTORS.empty()
    if answers is not None:
        factors = score_factors(answers, attributes_of(log), settings.layers)
    contexts = _contexts(log)
    log, layers = choose_layers(log, factors)
    user = settings.draw_user
    network = None if user is None else network_of(log, user, layers, settings)

    with ThreadPoolExecutor(1) as beside:
        evaluation = beside.submit(hit_rates, log.copy(deep=False), layers, settings)
        mined, interest = classify(log, layers, settings)
        suggestions = beside.submit(learn_offers, log.copy(deep=False), mined, settings)
        wide = derive_context(log, settings.derive, settings.interesting_seconds)
        baskets = Baskets(wide, list(dict.fromkeys([*layers, *attributes_of(wide)])), mined)
        mining = mine(baskets, settings)
        rules, covered = rule_table(mining.good, baskets), coverage(mining, settings.min_confidence)
    rates, offers = evaluation.result(), suggestions.result()
    left_out = mining.rules["reason"].value_counts().reindex(REASONS, fill_value=0)
    omissions = pd.DataFrame({"reason": REASONS, "rules": left_out.to_numpy()})

    notes = [
        f"Mined {mined.sum():,} of {len(log):,} rows on {', '.join(baskets.attributes)}.",
        f"{len(rules):,} rules at support {mining.support:.3g} and confidence "
        f"{settings.min_confidence:g}."
        if len(rules)
        else advise(baskets, settings, mining),
    ]
    if "hour" in log and "time" in log:
        notes.insert(1, f"Hours are in the time zone {log['time'].dt.tz}.")
    if settings.filters:
        notes.append(f"Left out: {'; '.join(f'{n:,} {why}' for why, n in left_out.items())}.")
    if settings.prune:
        notes += _coverage_note(covered)
    if len(rates):
        scores = "; ".join(f"{row.method} {row.hit_at_1:.1%}" for row in rates.itertuples())
        notes.append(f"Hit rate of the first suggestion on later events: {scores}.")
        if rates.set_index("method").loc["most popular here", "hit_at_1"] == 1:
            notes[-1] += " The place gives the service away, so there is nothing to predict."
    tables = (rules, interest, omissions, covered, rates, offers, contexts, factors)
    return MinedLog(*tables, layers, mining.support, network, notes)
