"""A plain conditional logit on a million rows, beside xlogit and one pass over the same memory.

python -m benchmarks.searches_speed
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from xlogit import MultinomialLogit

from benchmarks.plain_logit import fit_logit
from stayrank.searches.logit import Sums, accumulate

SEARCHES, SHOWN, TERMS = 40_000, 25, 12


def best_of(runs: int, work: Callable[[], Any]) -> tuple[float, Any]:
    """The least CPU time of several runs, and the result."""
    times = []
    for _ in range(runs):
        start, result = time.process_time(), work()
        times.append(time.process_time() - start)
    return min(times), result


def main() -> None:
    rng = np.random.default_rng(0)
    x, beta = rng.normal(size=(SEARCHES * SHOWN, TERMS)), rng.normal(0, 0.5, TERMS)
    utility = (x @ beta + rng.gumbel(size=len(x))).reshape(SEARCHES, SHOWN)
    chosen = (utility == utility.max(axis=1, keepdims=True)).ravel()
    starts, (ids, alts) = np.arange(SEARCHES + 1) * SHOWN, np.divmod(np.arange(len(x)), SHOWN)

    def theirs() -> MultinomialLogit:
        model = MultinomialLogit()
        model.fit(x, chosen, [f"x{k}" for k in range(TERMS)], alts, ids, verbose=0)
        return model

    fit_logit(x[: 500 * SHOWN], chosen[: 500 * SHOWN], starts[:501])  # compiles
    ours, found = best_of(5, lambda: fit_logit(x, chosen, starts))
    peer, model = best_of(3, theirs)
    nothing, events = (np.empty(0, np.int32), np.empty(0)), chosen.astype(np.float32)
    step, _ = best_of(5, lambda: accumulate(x, events, starts, beta, *nothing, Sums.zeros(TERMS)))
    read, _ = best_of(5, x.sum)
    exps, _ = best_of(5, lambda: np.exp(utility))
    errors = np.sqrt(np.diag(found.covariance)) / model.stderr
    print(
        f"stayrank {ours:.3f} s in {found.passes} passes; xlogit {peer:.2f} s ({peer / ours:.1f}x)"
    )
    print(
        f"largest difference: {np.abs(found.weights - model.coeff_).max():.1e} in a weight, ",
        end="",
    )
    print(f"{np.abs(errors - 1).max():.1%} in a standard error")
    print(
        f"one step {step * 1e3:.0f} ms; summing the {x.nbytes / 1e6:.0f} MB {read * 1e3:.0f} ms ",
        end="",
    )
    print(f"({step / read:.1f} times); an exponential a row {exps * 1e3:.0f} ms")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
