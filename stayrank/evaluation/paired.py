"""Two rankings judged on the same later choices, by the chance that each gave what was chosen.

Chances show far smaller differences than NDCG does. They are compared twice. Once for the rankings
as they are, in which a hotel's own record says most. And once as if every hotel were new: judged by
its characteristics alone, with weights that were fitted to other hotels.
"""

from dataclasses import dataclass

import numpy as np

from stayrank.evaluation.choices import ChoiceSets
from stayrank.evaluation.searches.slates import interval

FOLDS = 5  # of hotels
WEIGHT_DOUBT = 0.3  # of the utility of a characteristic's standard deviation
LEAST_REST = 0.3  # of a set's chances, what the rivals of its favourite are taken to have
SAME = 1e-9  # a gain that is only rounding


@dataclass(frozen=True)
class Scored:
    """What one ranking has of each option: its `utility`, and a row of `facts` with its price."""

    utility: np.ndarray
    facts: np.ndarray


@dataclass(frozen=True)
class LaterChoices:
    """Choices that neither ranking has seen. Arrays have an entry for each option.

    Attributes:
        exposure: The logarithm of what brings choices whatever the value: attention, or size.
        hotel: A number, as is `visitor`.
    """

    sets: ChoiceSets
    exposure: np.ndarray
    hotel: np.ndarray
    visitor: np.ndarray

    def _as_ranked(self, scored: Scored) -> np.ndarray:
        x = np.column_stack([scored.utility, self.exposure])
        weights, _ = self.sets.fit(x, prior=np.ones(2), doubt=np.ones(2))
        return self.sets.log_shares(x @ weights)

    def _as_new(self, scored: Scored) -> np.ndarray:
        sets, x = self.sets, np.column_stack([self.exposure, scored.facts])
        x -= (np.add.reduceat(x, sets.starts) / np.bincount(sets.number)[:, None])[sets.number]
        prior, doubt = np.eye(x.shape[1])[0], WEIGHT_DOUBT / x.std(axis=0).clip(1e-6)
        utility = np.empty(len(x))
        for is_new in self.hotel % FOLDS == np.arange(FOLDS)[:, None]:
            others = ChoiceSets(sets.number[~is_new], sets.chosen[~is_new])
            weights = others.fit(x[~is_new], prior, doubt)[0] if others.chosen.any() else prior
            utility[is_new] = x[is_new] @ weights
        return sets.log_shares(utility)

    def _gain(self, name: str, first: np.ndarray, second: np.ndarray) -> dict[str, float]:
        """Compare two sets of log chances.

        The error is by hotel or by visitor, whichever is larger. So a column that fits these hotels
        by luck is not taken to help, however many choices there are.
        """
        sets, choices = self.sets, self.sets.chosen.sum()
        gain = sets.chosen @ (first - second) / choices
        ours, theirs = np.exp(first), np.exp(second)
        # The last term sums to zero in each set, and takes from a hotel what was expected of it.
        parts = sets.chosen * (first - second - gain) - sets.choices * (ours - theirs)
        # An error about a hotel also moves its rivals' chances, the more the larger its own is.
        with_rivals = parts / (1 - (ours + theirs) / 2).clip(LEAST_REST)
        sums = np.bincount(self.hotel, with_rivals), np.bincount(self.visitor, parts)
        error = max(map(np.linalg.norm, sums))
        return {end: np.expm1(x) for end, x in interval(name, gain, error / choices).items()}

    def compare(self, whole: Scored, without: Scored) -> dict[str, object]:
        """Give the columns of `contributions` that rest on chances, and the verdict."""
        found = self._gain("chance_gain", self._as_ranked(whole), self._as_ranked(without))
        found |= self._gain("new_hotel_gain", self._as_new(whole), self._as_new(without))
        if max(map(abs, found.values())) < SAME:
            verdict = "not used"
        elif found["chance_gain_low"] > 0:
            verdict = "helps"
        elif found["chance_gain_high"] < 0:
            verdict = "hurts"
        else:
            verdict = "helps new hotels" if found["new_hotel_gain_low"] > 0 else "no clear effect"
        return {**found, "verdict": verdict, "choices": int(self.sets.chosen.sum())}
