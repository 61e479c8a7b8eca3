"""Two rankings judged on the same later choices.

They are compared as they are, by the chance that each gave what was chosen, which shows far smaller
differences than NDCG does. A hotel's own record says most there, so they are also compared as if
every hotel were new: by how well its characteristics alone foretell how often it is chosen.
"""

from dataclasses import dataclass

import numpy as np

from stayrank.evaluation.intervals import interval, ratio
from stayrank.evaluation.lists import Lists
from stayrank.evaluation.measures import TOP

WEIGHT_DOUBT = 0.3  # of the utility of a characteristic's standard deviation
APPEAL_VARIANCE = 0.5  # of what no characteristic shows of a hotel's log rate of being chosen
LEAST_REST = 0.3  # of a list's chances, what the rivals of its favourite are taken to have
SAME = 1e-7  # a gain that is only rounding


@dataclass(frozen=True)
class Scored:
    """What one ranking has of each option: its `utility`, and a row of `facts` with its price."""

    utility: np.ndarray
    facts: np.ndarray


@dataclass(frozen=True)
class LaterChoices:
    """Choices that neither ranking has seen. Arrays have an entry for each option.

    Attributes:
        chosen: How often it was.
        exposure: The logarithm of what brings choices whatever the value: attention, or size.
        hotel: A number, as is `visitor`.
    """

    lists: Lists
    chosen: np.ndarray
    exposure: np.ndarray
    hotel: np.ndarray
    visitor: np.ndarray

    def _expected(self, log_shares: np.ndarray) -> np.ndarray:
        return self.lists.total(self.chosen)[self.lists.of_row] * np.exp(log_shares)

    def _log_chances(self, scored: Scored) -> np.ndarray:
        x = np.column_stack([scored.utility, self.exposure])
        weights, _ = self.lists.fit(x, self.chosen, prior=np.ones(2), doubt=np.ones(2))
        return self.lists.log_shares(x @ weights)

    def _as_ranked(self, whole: Scored, without: Scored) -> dict[str, float]:
        """Give how much likelier a choice is under the whole ranking.

        The error is by hotel or by visitor, whichever is larger. So a column that fits these hotels
        by luck is not taken to help, however many choices there are.
        """
        first, second = self._log_chances(whole), self._log_chances(without)
        gain = np.average(first - second, weights=self.chosen)
        # The last terms sum to zero in each list, and take from a hotel what was expected of it.
        parts = (
            self.chosen * (first - second - gain) - self._expected(first) + self._expected(second)
        )
        # An error about a hotel also moves its rivals' chances, the more the larger its own is.
        with_rivals = parts / (1 - (np.exp(first) + np.exp(second)) / 2).clip(LEAST_REST)
        sums = np.bincount(self.hotel, with_rivals), np.bincount(self.visitor, parts)
        error = max(map(np.linalg.norm, sums)) / self.chosen.sum()
        return {end: np.expm1(x) for end, x in interval("chance_gain", gain, error).items()}

    def _as_new(self, whole: Scored, without: Scored) -> dict[str, float]:
        """Give the share of the squared error about a new hotel's log rate that the whole removes.

        Each hotel is foretold by a ridge regression on all the others, and counts about once. Such
        a gain is the square of an effect, so its interval is found for its square root.
        """
        expected = self._expected(self.lists.log_shares(self.exposure))
        taken, due = (np.bincount(self.hotel, each) for each in (self.chosen, expected))
        is_seen = due > 0
        taken, due = taken[is_seen], due[is_seen]
        sureness = (APPEAL_VARIANCE + 1 / due) ** -0.5
        # Half a choice on each side keeps the logarithm finite, and the factor undoes its pull.
        rates = sureness * np.log((taken + 0.5) / (due + 0.5)) * (1 + 0.5 / due)

        def errors(scored: Scored) -> np.ndarray:
            facts = self.lists.centred(scored.facts).T * expected
            x = np.column_stack([np.bincount(self.hotel, own)[is_seen] / due for own in facts])
            x = np.c_[WEIGHT_DOUBT * x / x.std(axis=0).clip(1e-6), np.ones(len(x))]
            x *= sureness[:, None]
            solved = x @ np.linalg.inv(x.T @ x + np.eye(x.shape[1]))
            return (rates - solved @ (x.T @ rates)) / (1 - (solved * x).sum(axis=1))

        ours, theirs = errors(whole), errors(without)
        gain, apart = 1 - (ours @ ours) / (theirs @ theirs), theirs - ours
        if abs(gain) < SAME:
            return interval("new_hotel_gain", 0, 0)
        error = np.linalg.norm(apart * theirs) / np.linalg.norm(apart) / np.linalg.norm(theirs)
        roots = interval("new_hotel_gain", np.sign(gain) * abs(gain) ** 0.5, float(error))
        return {end: min(root * abs(root), 1) for end, root in roots.items()}

    def _ndcg_gain(self, whole: Scored, without: Scored) -> dict[str, float]:
        """Give the gain in NDCG@10, where a choice counts for more the less its exposure."""
        gains = self.chosen * np.exp(-self.exposure)
        ours, theirs, best = (
            self.lists.discounted_gain(scores, gains, TOP)
            for scores in (whole.utility, without.utility, gains)
        )
        return ratio("ndcg_gain", ours - theirs, best, self.visitor[self.lists.starts])

    def compare(self, whole: Scored, without: Scored) -> dict[str, object]:
        """Give the measured columns of `contributions`, and the verdict."""
        found = self._as_ranked(whole, without) | self._as_new(whole, without)
        if max(map(abs, found.values())) < SAME:
            verdict = "not used"
        elif found["chance_gain_low"] > 0:
            verdict = "helps"
        elif found["chance_gain_high"] < 0:
            verdict = "hurts"
        else:
            verdict = "helps new hotels" if found["new_hotel_gain_low"] > 0 else "no clear effect"
        found |= self._ndcg_gain(whole, without)
        return {**found, "verdict": verdict, "choices": int(self.chosen.sum())}
