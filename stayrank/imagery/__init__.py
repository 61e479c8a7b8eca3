"""Satellite tiles around hotels, and what they show."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from stayrank.imagery.classifier import TileClassifier

# Loaded on first use, so that importing the package stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"classifier": ["TileClassifier"]}
)
