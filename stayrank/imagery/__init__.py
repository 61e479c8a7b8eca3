"""Satellite tiles around hotels, and what they show."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stayrank.imagery.classifier import TileClassifier

__all__ = ["TileClassifier"]


def __getattr__(name: str) -> Any:
    """Import scikit-learn only for those who classify."""
    if name != "TileClassifier":
        raise AttributeError(name)
    from stayrank.imagery.classifier import TileClassifier

    return TileClassifier
