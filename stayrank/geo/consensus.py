"""Combining several people's votes into one label."""

import numpy as np
import pandas as pd
from scipy import special

_PRIOR_RIGHT, _PRIOR_WRONG = 2.0, 1.0  # imagined answers, so that a few cannot prove anyone perfect
_MAX_ROUNDS = 200


def dawid_skene(item: np.ndarray, worker: np.ndarray, answer: np.ndarray) -> np.ndarray:
    """Each item's chance of being a yes, after Dawid and Skene (1979).

    The three arrays have an entry a vote, and number items and workers from 0. EM alternates
    between each worker's hit rates, for yes and for no, and the items' chances. An item with one
    vote says nothing about workers, and keeps that vote.

        logit P(yes) = logit prevalence + Σ log(P(answer | yes) / P(answer | no))
    """
    votes = np.bincount(item)
    shares = np.bincount(item, answer) / votes
    chance, is_checked = shares, votes > 1
    for _ in range(_MAX_ROUNDS):
        prevalence = (chance[is_checked].sum() + 1) / (is_checked.sum() + 2)
        evidence = np.zeros(len(item))
        for truth, sign in ((True, 1), (False, -1)):
            weight = ((chance if truth else 1 - chance) * is_checked)[item]
            right = np.bincount(worker, weight * (answer == truth)) + _PRIOR_RIGHT
            rate = (right / (np.bincount(worker, weight) + _PRIOR_RIGHT + _PRIOR_WRONG))[worker]
            evidence += sign * np.log(np.where(answer == truth, rate, 1 - rate))
        before = chance
        chance = special.expit(special.logit(prevalence) + np.bincount(item, evidence))
        if np.abs(chance - before).max() < 1e-8:
            break
    return np.where(is_checked, chance, shares)


def combine_votes(votes: pd.DataFrame, rule: str) -> pd.DataFrame:
    """The `crowd_labels` table. Votes without a worker count as one worker's."""
    labels = votes.groupby(["feature", "hotel"])["answer"].agg(votes="size", share_yes="mean")
    chances = [
        dawid_skene(
            pd.factorize(some["hotel"], sort=True)[0],
            pd.factorize(some["worker"], use_na_sentinel=False)[0],
            some["answer"].to_numpy(bool),
        )
        for _, some in votes.groupby("feature")
    ]
    labels["dawid_skene"] = np.concatenate([[], *chances]).round(6)
    chance = labels["share_yes" if rule == "majority" else "dawid_skene"]
    return labels.assign(label=(chance > 0.5).astype("boolean").mask(chance == 0.5)).reset_index()
