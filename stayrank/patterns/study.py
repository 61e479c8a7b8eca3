"""The whole method, from a log to its tables."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stayrank.config.patterns import PatternSettings
from stayrank.patterns.coverage import ENOUGH, coverage
from stayrank.patterns.filters import REASONS
from stayrank.patterns.itemsets import Baskets
from stayrank.patterns.log import attributes_of, derive_context
from stayrank.patterns.mining import advise, mine, rule_table
from stayrank.patterns.moves import Stops, learn_moves, next_place_hit_rates
from stayrank.patterns.network import Network, classify, network_of
from stayrank.patterns.next_place import TERMS
from stayrank.patterns.offers import learn_habits, learn_offers, service_hit_rates
from stayrank.patterns.questionnaire import choose_layers, score_factors
from stayrank.patterns.suggest import Suggester
from stayrank.schemas.patterns import PATTERN_FACTORS


@dataclass(frozen=True)
class MinedLog(Suggester):
    """Each frame is the table `pattern_<its name>`.

    Attributes:
        support: The minimum support that was used.
        network: That of `draw_user`, if one is set.
        findings: Those of the notes that only report what was measured.
    """

    rules: pd.DataFrame
    interest: pd.DataFrame
    omissions: pd.DataFrame
    coverage: pd.DataFrame
    hit_rates: pd.DataFrame
    factors: pd.DataFrame
    layers: list[str]
    support: float
    network: Network | None
    notes: list[str]
    findings: list[str]


def _contexts(log: pd.DataFrame) -> pd.DataFrame:
    counts = {name: log[name].value_counts() for name in ("place", "device") if name in log}
    return pd.concat(counts, names=["attribute", "value"]).rename("rows").reset_index()


def _coverage_note(table: pd.DataFrame) -> list[str]:
    return [
        f"Coverage of {row.baseline}: {row.coverage:.1%} of its {row.rules:,} rules survive the "
        f"network, which {'meets' if row.passes else 'misses'} the paper's {ENOUGH:.0%}."
        for row in table.dropna().itertuples()
    ]


def _suggestions(
    log: pd.DataFrame, mined: np.ndarray, settings: PatternSettings
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Learn the tables of offers, moves, pairs of places and weights."""
    offers, stops = learn_offers(log, mined, settings), Stops.of(log)
    model = learn_moves(stops, stops.moves, settings.min_users)
    weights = pd.concat([pd.Series(model.weights, TERMS), learn_habits(log, offers)])
    return offers, *model.tables(), weights.rename_axis("term").reset_index(name="weight")


def _hit_rates(log: pd.DataFrame, mined: np.ndarray, settings: PatternSettings) -> pd.DataFrame:
    places = next_place_hit_rates(Stops.of(log), settings.min_users)
    return pd.concat([service_hit_rates(log, mined, settings), places], ignore_index=True)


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
        mined, interest = classify(log, layers, settings)
        wide = derive_context(log, settings.derive, settings.interesting_seconds)
        evaluation = beside.submit(_hit_rates, wide.copy(deep=False), mined, settings)
        baskets = Baskets(wide, list(dict.fromkeys([*layers, *attributes_of(wide)])), mined)
        mining = mine(baskets, settings)
        rules, covered = rule_table(mining.good, baskets), coverage(mining, settings.min_confidence)
        suggestions = _suggestions(wide, mined, settings)
    rates = evaluation.result()
    left_out = mining.rules["reason"].value_counts().reindex(REASONS, fill_value=0)
    omissions = pd.DataFrame({"reason": REASONS, "rules": left_out.to_numpy()})

    findings = [f"Mined {mined.sum():,} of {len(log):,} rows on {', '.join(baskets.attributes)}."]
    if len(rules):
        confidence = f"confidence {settings.min_confidence:g}"
        findings.append(f"{len(rules):,} rules at support {mining.support:.3g} and {confidence}.")
    if settings.filters:
        findings.append(f"Left out: {'; '.join(f'{n:,} {why}' for why, n in left_out.items())}.")
    if settings.prune:
        findings += _coverage_note(covered)
    findings += list(rates["verdict"].dropna())
    notes = [*findings]
    if not len(rules):
        notes.insert(1, advise(baskets, settings, mining))
    if "hour" in log and "time" in log:
        notes.insert(1, f"Hours are in the time zone {log['time'].dt.tz}.")
    tables = (contexts, *suggestions, rules, interest, omissions, covered, rates, factors)
    return MinedLog(*tables, layers, mining.support, network, notes, findings)
