"""Demand models: fitting them to bookings, and solving pyblp's problems quickly.

docs/demand.md gives the method, and the modules of `estimation` and `solver` its details. The
notation is:

    s          shares                  Room-nights over market size
    α          price_coefficient       Mean utility per unit of f(price over the city's median)
    β          weights                 Utility per unit of each term
    δ          delta, quality          A hotel's mean utility; in the pipeline, before price
    μ          mu                      One traveller's departure from it
    ξ          xi                      Unobserved quality
    σ          price_spread, spreads   Standard deviation of log price sensitivity, or of a weight
    λ = 1 − ρ  scales                  Scale of the shock between hotels of one nest
    τ          tau                     Scale of the shock between nests
    θ          theta                   The parameters that the search moves

Under log price f(r) = log r. Under scaled price f(r) = c + c·log(r / c), where c is r clipped to
between ½ and 2, so that a hotel's elasticity is about α·c.
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from stayrank.demand.solver.problem import Results, solve

# Loaded on first use, so that importing the package stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"solver.problem": ["Results", "solve"]}
)
