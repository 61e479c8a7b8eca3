"""Motive rules from small surveys."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stayrank.twice_learning.estimators import C45RulesClassifier, TwiceLearningClassifier

__all__ = ["C45RulesClassifier", "TwiceLearningClassifier"]


def __getattr__(name: str) -> Any:
    """The estimators are imported on first use, so that a prediction never loads scikit-learn."""
    if name in __all__:
        return getattr(import_module(f"{__name__}.estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
