"""Balanced accuracy of the tile classifier from 121 labels, on UC Merced's aerial tiles.

    python benchmarks/location_tiles.py DATA [--features vision] [--development]

The pool is the 100 tiles of `beach`, the 100 of `buildings` (as downtown) and the first 26 of each
other class. Each draw trains on 121 of them and scores on the rest. `--development` instead tells
each other class from the rest on tiles outside the pool; choose features and parameters there.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score, brier_score_loss
from sklearn.tree import DecisionTreeClassifier

from stayrank.imagery import TileClassifier
from stayrank.imagery.svm import MultiViewSvm

TARGETS = {"beach": "beach", "downtown": "buildings"}
OTHERS_IN_POOL, LABELS = 26, 121


def choose_tiles(folder: Path, development: bool) -> list[Path]:
    chosen = []
    for kind in sorted(path for path in folder.iterdir() if path.is_dir()):
        tiles = sorted(kind.iterdir())
        cut = len(tiles) if kind.name in TARGETS.values() else OTHERS_IN_POOL
        chosen += tiles[cut:] if development else tiles[:cut]
    return chosen


def one_draw(views: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> dict[str, float]:
    while True:
        train, test = np.split(rng.permutation(len(truth)), [LABELS])
        if truth[train].sum() >= 2:
            break
    machine = MultiViewSvm().fit(views[train], truth[train], np.arange(LABELS))
    chances = machine.probabilities(views[test])
    tree = DecisionTreeClassifier(
        criterion="entropy", max_depth=6, class_weight="balanced", random_state=0
    ).fit(views[train, 0], truth[train])
    return {
        "svm": 100 * balanced_accuracy_score(truth[test], machine.decide(chances)),
        "tree": 100 * balanced_accuracy_score(truth[test], tree.predict(views[test, 0])),
        "brier": brier_score_loss(truth[test], chances[:, 1]),
        "mean_chance": chances[:, 1].mean(),
        "true_share": truth[test].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--features", default="texture", choices=["texture", "vision"])
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--draws", type=int, default=20)
    options = parser.parse_args()
    tiles = choose_tiles(options.data / "tiles/ucmerced", options.development)
    kinds, classifier = np.array([t.parent.name for t in tiles]), TileClassifier(options.features)
    classifier.describe(tiles[:1])  # compiles, or loads the model
    start = time.process_time()
    views = classifier.describe(tiles)
    print(f"{len(tiles) / (time.process_time() - start):.0f} tiles a CPU-second, from files")
    targets = {kind: kind for kind in np.unique(kinds)} if options.development else TARGETS
    rng = np.random.default_rng(0)
    draws = pd.DataFrame(
        {"target": name} | one_draw(views, kinds == kind, rng)
        for name, kind in targets.items()
        for _ in range(options.draws)
    ).groupby("target")
    print(draws.mean().assign(svm_standard_error=draws["svm"].sem()).round(3).to_string())


if __name__ == "__main__":
    main()
