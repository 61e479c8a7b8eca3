"""Motive rules from small surveys."""

from importlib import import_module
from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from stayrank.twice_learning.estimators import C45RulesClassifier, TwiceLearningClassifier

# Loaded on first use, so that importing the package stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"estimators": ["C45RulesClassifier", "TwiceLearningClassifier"]}
)
