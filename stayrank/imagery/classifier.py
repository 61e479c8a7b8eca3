"""The scikit-learn estimator over image paths."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from stayrank.config.location import VISION_MODEL
from stayrank.errors import InputError
from stayrank.imagery.features import describer
from stayrank.imagery.images import BadImage, open_image, refuse_plain
from stayrank.imagery.svm import MultiViewSvm, seen


class TileClassifier(ClassifierMixin, BaseEstimator):
    """An SVM that tells what overhead images show, with calibrated probabilities.

    `X` is a list of image paths, or a table with a row for each place and a column for each zoom
    level. An image that cannot be used is named in a warning and left out; a place without any
    gets the classes' shares as its probabilities.

    Args:
        features: `texture`, or `vision` to add DINOv2 embeddings, with the extra of that name.
        C: The SVM's penalty on errors.
        vision_model: The model's name on the Hugging Face hub, or its folder.
    """

    def __init__(
        self, features: str = "texture", *, C: float = 10.0, vision_model: str = VISION_MODEL
    ) -> None:
        self.features = features
        self.C = C
        self.vision_model = vision_model

    def describe(self, X: Any) -> np.ndarray:
        """Features of shape (places, views, features), NaN where an image cannot be used."""
        paths = np.asarray(X, dtype=object)
        if paths.ndim not in (1, 2) or not paths.size:
            raise InputError("Give a list of image paths, or a table of them with a row a place.")
        paths = paths.reshape(len(paths), -1)
        describe, found, problems = describer(self.features, self.vision_model), {}, []
        for position, path in np.ndenumerate(paths):
            try:
                if not pd.isna(path):
                    found[position] = describe(refuse_plain(open_image(path)))
            except BadImage as problem:
                problems.append(f"{path} ({problem})")
        if problems:
            warnings.warn(f"Left out {len(problems):,}: {', '.join(problems[:5])}", stacklevel=3)
        width = max(map(len, found.values()), default=1)
        views = np.full((*paths.shape, width), np.nan, np.float32)
        for position, features in found.items():
            views[position] = features
        return views

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` name each row's hotel, where several rows show the same one."""
        labels = column_or_1d(y)
        check_classification_targets(labels)
        check_consistent_length(X, labels, groups)
        groups = np.arange(len(labels)) if groups is None else np.asarray(groups)
        views = self.describe(X)
        usable = seen(views).any(axis=1)
        self.machine_ = MultiViewSvm(self.C).fit(views[usable], labels[usable], groups[usable])
        self.classes_, self.n_views_ = self.machine_.classes, views.shape[1]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        views = self.describe(X)
        if views.shape[1] != self.n_views_:
            raise InputError(f"Give {self.n_views_} images a place, as in training.")
        return self.machine_.probabilities(views)

    def predict(self, X: Any) -> np.ndarray:
        """The class whose probability most exceeds its share of the training labels."""
        probabilities = self.predict_proba(X)
        return self.machine_.decide(probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Balanced accuracy, since always answering no scores well on plain accuracy."""
        return float(balanced_accuracy_score(y, self.predict(X), sample_weight=sample_weight))
