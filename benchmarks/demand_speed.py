"""The solver beside pyblp, with the same problem, draws, tolerance and one thread each.

OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/demand_speed.py [CASE ...]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyblp
from demand_problems import NEVO_START, blp, nevo
from demand_recovery import world_panel

from stayrank.config import Settings
from stayrank.demand import solve
from stayrank.demand.analysis.diagnostics import diagnose
from stayrank.demand.fit import fit_demand
from stayrank.simulate.world import DEMO, simulate

TOLERANCE = 1e-12
START = np.eye(2) / 2


def timed(work: Callable[[], Any]) -> tuple[Any, float, str]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return result, cpu, f"{cpu:.2f} s CPU, {wall:.2f} s wall"


def side_by_side(title: str, problem: pyblp.Problem, ours: dict, theirs: dict) -> None:
    iteration = pyblp.Iteration("squarem", {"atol": TOLERANCE, "max_evaluations": 100_000})
    fast, ours_cpu, ours_time = timed(
        lambda: solve(problem, tolerance=TOLERANCE, threads=1, **ours)
    )
    # pyblp is spared its Hessian check, which the solver does not make.
    slow, theirs_cpu, theirs_time = timed(
        lambda: problem.solve(iteration=iteration, check_optimality="gradient", **theirs)
    )
    print(f"{title}: {theirs_cpu / ours_cpu:.0f} times faster")
    price = slow.beta_labels.index("prices")
    for name, fit, spent in (("stayrank", fast, ours_time), ("pyblp", slow, theirs_time)):
        print(
            f"  {name:8} {spent}; converged {fit.converged}, objective "
            f"{np.squeeze(fit.objective):.5f}, price {fit.beta[price, 0]:.4f} "
            f"({fit.beta_se[price, 0]:.4f})"
        )
    for names in (("beta", "sigma", "pi"), ("beta_se", "sigma_se", "pi_se")):
        a, b = (np.concatenate([getattr(f, n).ravel() for n in names]) for f in (fast, slow))
        print(f"  largest gap in {', '.join(names)}: {np.nanmax(np.abs(a - b) / (1 + abs(b))):.1e}")


def compiling() -> None:
    code = (
        "import time; from demand_problems import blp; from stayrank.demand import solve;"
        "p = blp(4, 10, 16); t = time.process_time(); solve(p, [[.5, 0], [0, .5]]);"
        "print(f'{time.process_time() - t:.1f} s CPU')"
    )
    with tempfile.TemporaryDirectory() as cache:
        for title in ("First call, compiling", "First call, from the cache"):
            print(title, end=": ", flush=True)
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, env=environment)


def cereal() -> None:
    shared = NEVO_START | {"method": "1s"}
    optimiser = pyblp.Optimization("bfgs", {"gtol": 1e-5})
    side_by_side("Nevo", nevo(), shared, shared | {"optimization": optimiser})


def random_coefficients() -> None:
    theirs = {"sigma": START, "optimization": pyblp.Optimization("bfgs", {"gtol": 1e-5})}
    side_by_side("BLP, 170 markets of 50, 256 draws", blp(170, 50, 256), {"sigma": START}, theirs)


def nested() -> None:
    optimiser = pyblp.Optimization("l-bfgs-b", {"gtol": 1e-5, "ftol": 1e-13})
    side_by_side(
        "Nested BLP at rho = 0.98, 4 markets of 50, 256 draws",
        blp(4, 50, 256, 0.98),
        {"sigma": START, "rho": 0.98, "fix_rho": True},
        {"sigma": START, "rho": 0.98, "rho_bounds": (0.98, 0.98), "optimization": optimiser},
    )


def scale() -> None:
    for markets, hotels, threads in ((500, 50, 1), (500, 50, 2), (5_000, 50, 1), (3, 1_000, 1)):
        problem = blp(markets, hotels, 256)
        fit, _, spent = timed(lambda p=problem, n=threads: solve(p, START, threads=n))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{markets} markets of {hotels}, {threads} thread(s): {spent}; {fit.evaluations} "
            f"evaluations, converged {fit.converged}; peak memory so far {peak:.2f} GiB"
        )


def pipeline() -> None:
    for cities, hotels in ((3, 50), (30, 50), (3, 500)):
        scenario, settings = replace(DEMO, cities=cities, hotels=hotels), Settings()
        panel, bookings = world_panel(scenario), simulate(scenario).bookings.assign(rooms=1)
        model, _, fitting = timed(lambda p=panel, s=settings: fit_demand(p, s.demand))
        _, _, again = timed(lambda p=panel, s=settings, m=model: fit_demand(p, s.demand, m))
        _, _, examining = timed(lambda a=(model, panel, bookings, settings): diagnose(*a))
        print(
            f"{cities} cities of {hotels}, 13 weeks: auto chose {model.kind} in {fitting}; from "
            f"those estimates {again}; diagnostics {examining}"
        )


def main() -> None:
    cases = {"compile": compiling, "nevo": cereal, "blp": random_coefficients}
    cases |= {"nested": nested, "scale": scale, "pipeline": pipeline}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=[[], *cases], help="By default, all.")
    chosen = parser.parse_args().cases or cases
    solve(blp(4, 10, 16), START)
    for name in chosen:
        cases[name]()
        sys.stdout.flush()


if __name__ == "__main__":
    main()
