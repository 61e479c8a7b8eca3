"""Demand models: fitting them to bookings, and solving pyblp's problems quickly."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stayrank.demand.solver.problem import Results, solve

__all__ = ["Results", "solve"]


def __getattr__(name: str) -> Any:
    """The solver loads on first use, so that reading a stored model stays quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from stayrank.demand.solver import problem

    return getattr(problem, name)
