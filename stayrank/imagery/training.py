"""Choosing the hotels that a classifier learns from, and finding out whether it has learned."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier

from stayrank.folds import deal_folds
from stayrank.imagery.images import SIDE
from stayrank.imagery.svm import MultiViewSvm, fewest_groups
from stayrank.imagery.views import world_pixels

MIN_BLOCKS_A_CLASS = 5
MAX_P_VALUE = 0.01
MAX_VOTED_A_CLASS, MAX_TAGGED_A_CLASS = 1_500, 300
_BLOCK_ZOOM = 17  # tiles of 300 m at the equator


def shuffled(hotels: pd.DataFrame) -> pd.DataFrame:
    """In a random order that depends on nothing but each hotel's own coordinates."""
    keys = pd.util.hash_pandas_object(hotels[["longitude", "latitude"]], index=False)
    return hotels.iloc[np.argsort(keys.to_numpy(), kind="stable")]


def choose_examples(hotels: pd.DataFrame) -> pd.DataFrame:
    """From hotels with coordinates, `value` and `source`, those to train on.

    Voted hotels come first, and tagged ones top up each class. `weight` is the number of labelled
    hotels that each stands for, and `block` is shared by neighbours, whose images overlap.
    """
    labelled = shuffled(hotels.dropna(subset="value"))
    labelled = labelled.sort_values("source", key=lambda source: source != "votes", kind="stable")
    limit = np.where(labelled["source"] == "votes", MAX_VOTED_A_CLASS, MAX_TAGGED_A_CLASS)
    chosen = labelled[labelled.groupby("value").cumcount() < limit]
    stands_for = labelled["value"].value_counts() / chosen["value"].value_counts()
    x, y = world_pixels(chosen["longitude"].to_numpy(), chosen["latitude"].to_numpy(), _BLOCK_ZOOM)
    block = x // SIDE * 2**_BLOCK_ZOOM + y // SIDE
    return chosen.assign(weight=chosen["value"].map(stands_for), block=block)


@dataclass(frozen=True)
class LabelledViews:
    """Labelled hotels: `views` of shape (hotels, zooms, features), and a value each in the rest."""

    views: np.ndarray
    labels: np.ndarray
    blocks: np.ndarray
    weights: np.ndarray

    @classmethod
    def choose(cls, hotels: pd.DataFrame, views: np.ndarray) -> Self:
        """Take the hotels of `choose_examples`, whose index is their place in `views`."""
        chosen = choose_examples(hotels)
        labels, weights = chosen["value"].to_numpy(bool), chosen["weight"].to_numpy(float)
        return cls(views[chosen.index], labels, chosen["block"].to_numpy(), weights)

    def svm(self, rows: np.ndarray | slice = slice(None)) -> MultiViewSvm:
        parts = (self.views, self.labels, self.blocks, self.weights)
        return MultiViewSvm().fit(*(part[rows] for part in parts))

    def _held_out_answers(self) -> dict[str, np.ndarray]:
        folds = deal_folds(self.labels, self.blocks)
        flat = self.views.reshape(len(folds), -1)
        answers = {name: np.zeros(len(folds), bool) for name in ("svm", "tree")}
        for fold in np.unique(folds):
            held = folds == fold
            machine = self.svm(~held)
            answers["svm"][held] = machine.decide(machine.probabilities(self.views[held]))
            tree = DecisionTreeClassifier(
                criterion="entropy", max_depth=6, class_weight="balanced", random_state=0
            )
            answers["tree"][held] = tree.fit(flat[~held], self.labels[~held]).predict(flat[held])
        return answers

    def validate(self) -> pd.DataFrame:
        """Rows of `tile_classifiers`, from five folds that keep each block whole."""
        counts = {"hotels": len(self.labels), "positives": int(self.labels.sum())}
        if fewest_groups(self.labels, self.blocks) < MIN_BLOCKS_A_CLASS:
            verdict = (
                f"not used: it needs {MIN_BLOCKS_A_CLASS} hotels labelled yes and as many no, in "
                "different places. Get more with `stayrank label-batch`"
            )
            return pd.DataFrame([counts | {"classifier": "svm", "used": False, "verdict": verdict}])
        rows = []
        # Neighbours are not independent trials, so the test counts one of each class a block.
        trials = ~pd.DataFrame({"block": self.blocks, "label": self.labels}).duplicated().to_numpy()
        for name, answers in self._held_out_answers().items():
            table = np.bincount((2 * self.labels + answers)[trials], minlength=4).reshape(2, 2)
            p_value = stats.fisher_exact(table, alternative="greater").pvalue
            accuracy = balanced_accuracy_score(self.labels, answers)
            used = name == "svm" and p_value < MAX_P_VALUE and accuracy > 0.5
            verdict = "used" if used else "not used: it does not clearly beat chance"
            rows.append(
                counts
                | {"classifier": name, "balanced_accuracy": accuracy, "p_value": min(p_value, 1)}
                | {"used": used, "verdict": verdict if name == "svm" else "for comparison"}
            )
        return pd.DataFrame(rows)


def describe_scores(scores: pd.DataFrame) -> list[str]:
    """Put `tile_classifiers` into a sentence for each feature."""
    notes = []
    for feature, rows in scores.groupby("feature"):
        svm, tree = rows.iloc[0], rows.iloc[-1]
        scored = (
            f"balanced accuracy {svm['balanced_accuracy']:.1%} (decision tree "
            f"{tree['balanced_accuracy']:.1%}) on "
        )
        notes.append(
            f"{feature}: {scored if len(rows) > 1 else ''}{svm['hotels']:,} labelled hotels, "
            f"{svm['positives']:,} of them yes; {svm['verdict']}."
        )
    return notes
