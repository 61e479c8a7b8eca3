"""Demand models: fitting them to bookings, and solving pyblp's problems quickly."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from stayrank.demand.solver.problem import Results, solve

# Loaded on first use, so that importing the package stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"solver.problem": ["Results", "solve"]}
)
