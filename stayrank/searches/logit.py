"""The conditional logit: its likelihood with derivatives in one pass.

In search s, row j is chosen with chance p_j = exp(u_j) / Σ_k exp(u_k), where
u_j = x_j·β + ξ[hotel_j]. Row j was chosen y_j times, and n = Σ_j y_j. With x̄ = Σ_j p_j·x_j,

    log L = Σ y_j·log p_j,   gradient = Σ y_j·(x_j − x̄),   information = Σ n·p_j·(x_j − x̄)(x_j − x̄)ᵀ
"""

from typing import NamedTuple

import numba
import numpy as np

BUFFER_ROWS = 256  # centred rows wait in the cache, and enter the information as one product


class Sums(NamedTuple):
    """Derivatives of log L, added up over searches, for k weights and h hotels' appeals.

    Attributes:
        gradient: In β, shape (k).
        information: Minus the Hessian in β, shape (k, k).
        own_gradient: In ξ, shape (h).
        own_information: Minus the Hessian in ξ, shape (h, h).
        cross: Minus the Hessian in ξ and β, shape (h, k).
    """

    gradient: np.ndarray
    information: np.ndarray
    own_gradient: np.ndarray
    own_information: np.ndarray
    cross: np.ndarray

    @classmethod
    def zeros(cls, k: int, h: int = 0) -> "Sums":
        return cls(*(np.zeros(shape) for shape in (k, (k, k), h, (h, h), (h, k))))


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def accumulate(
    x: np.ndarray,
    chosen: np.ndarray,
    starts: np.ndarray,
    beta: np.ndarray,
    hotel: np.ndarray,
    appeal: np.ndarray,
    sums: Sums,
) -> float:
    """Add these searches' derivatives to `sums`, and return their log likelihood.

    Args:
        x: Shape (rows, k), with each search's rows together. Single precision is twice as quick.
        starts: Each search's first row, and then the number of rows.
        hotel: Each row's place in `appeal`, or −1. It is not read if `appeal` is empty.
    """
    k, has_appeal = x.shape[1], len(appeal) > 0
    longest = np.diff(starts).max()
    centred = np.empty((BUFFER_ROWS + longest, k), x.dtype)
    chance, mean = np.empty(longest), np.empty(k)
    gradient, information, cross = sums.gradient, sums.information, sums.cross
    own_gradient, own_information = sums.own_gradient, sums.own_information
    likelihood, waiting = 0.0, 0
    for search in range(len(starts) - 1):
        first, count = starts[search], starts[search + 1] - starts[search]
        top, events, gained = -1e300, 0.0, 0.0
        for j in range(count):
            row, utility = x[first + j], 0.0
            for a in range(k):
                utility += row[a] * beta[a]
            if has_appeal and hotel[first + j] >= 0:
                utility += appeal[hotel[first + j]]
            chance[j], top = utility, max(top, utility)
            events += chosen[first + j]
            gained += chosen[first + j] * utility
        if events == 0:
            continue
        total = 0.0
        for j in range(count):
            chance[j] = np.exp(chance[j] - top)
            total += chance[j]
        likelihood += gained - events * (top + np.log(total))
        mean[:] = 0.0
        for j in range(count):
            chance[j] /= total
            row, p = x[first + j], chance[j]
            for a in range(k):
                mean[a] += p * row[a]
        for j in range(count):
            row, out, y = x[first + j], centred[waiting + j], chosen[first + j]
            expected = events * chance[j]
            root = np.sqrt(expected)
            for a in range(k):
                out[a] = root * (row[a] - mean[a])
            if y:
                for a in range(k):
                    gradient[a] += y * (row[a] - mean[a])
            own = hotel[first + j] if has_appeal else -1
            if own >= 0:
                own_gradient[own] += y - expected
                own_information[own, own] += expected
                for a in range(k):
                    cross[own, a] += root * out[a]
                for i in range(count):
                    if hotel[first + i] >= 0:
                        own_information[own, hotel[first + i]] -= expected * chance[i]
        waiting += count
        if waiting >= BUFFER_ROWS:
            information += centred[:waiting].T @ centred[:waiting]
            waiting = 0
    information += centred[:waiting].T @ centred[:waiting]
    return likelihood
