"""Each rule as a segment of visitors: its size, its lift and its means."""

import json

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from stayrank.schemas.surveys import MOTIVE_SEGMENT_MEANS
from stayrank.surveys.survey import Survey
from stayrank.twice_learning.rules import RuleSet, first_met

Z = 1.96


def share_interval(share: float, weights: np.ndarray) -> tuple[float, float]:
    """Return Wilson's 95% interval, for Kish's effective sample size n = (Σw)² / Σw²."""
    n = weights.sum() ** 2 / (weights @ weights)
    half = Z * np.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2))
    low, high = (share + Z**2 / (2 * n) + np.array([-half, half])) / (1 + Z**2 / n)
    return max(low, 0.0), min(high, 1.0)


def mean_interval(values: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """Return the weighted mean m and its 95% t interval, of variance n/(n−1) Σ(w(x−m))² / (Σw)²."""
    n, mean = len(values), np.average(values, weights=weights)
    variance = n / (n - 1) * np.sum((weights * (values - mean)) ** 2) / weights.sum() ** 2
    half = stdtrit(n - 1, 0.975) * np.sqrt(variance)
    return mean, mean - half, mean + half


def rule_table(model: RuleSet, survey: Survey) -> pd.DataFrame:
    """Weigh the real respondents behind each rule, as the table `motive_rules`."""

    def share(flags: np.ndarray, among: np.ndarray | slice = slice(None)) -> float:
        weights = survey.weights[among]
        return np.average(flags[among], weights=weights) if len(weights) else np.nan

    fired, rows = first_met(model.clauses, survey.answers), []
    for place, clause in enumerate(model.clauses):
        right, decided = survey.labels == clause.outcome, fired == place
        matched = clause.holds(survey.answers) if clause.conditions else decided
        low, high = share_interval(share(decided), survey.weights)
        matched_low, matched_high = share_interval(share(matched), survey.weights)
        rows.append(
            {
                "number": place + 1,
                "rule": model.text(clause),
                "motive": model.classes[clause.outcome],
                "respondents": decided.sum(),
                "coverage": share(decided),
                "accuracy": share(right, decided),
                "matched": matched.sum(),
                "matched_accuracy": share(right, matched),
                "share_low": low,
                "share_high": high,
                "lift": share(right, decided) / share(right),
                "conditions": json.dumps(model.phrases(clause), ensure_ascii=False),
                "scales": "\n".join(model.scales(clause)) or None,
                "target": survey.target,
                "matched_share": share(matched),
                "matched_low": matched_low,
                "matched_high": matched_high,
                "base_rate": share(right),
            }
        )
    return pd.DataFrame(rows)


def segment_means(model: RuleSet, survey: Survey) -> pd.DataFrame:
    """Average each measure by rule, as `motive_segment_means`. Too few people give no row."""
    fired, rows = first_met(model.clauses, survey.answers), []
    for place, clause in enumerate(model.clauses):
        matched = clause.holds(survey.answers) if clause.conditions else fired == place
        for name, values in survey.measures.items():
            known = ~np.isnan(values)
            if (own := known & (fired == place)).sum() >= max(survey.fewest, 2):
                overall = np.average(values[known], weights=survey.weights[known])
                interval = mean_interval(values[own], survey.weights[own])
                of_matched = np.average(
                    values[known & matched], weights=survey.weights[known & matched]
                )
                rows.append((place + 1, name, *interval, overall, of_matched))
    return pd.DataFrame(rows, columns=MOTIVE_SEGMENT_MEANS.names)
