"""Least squares with absorbed fixed effects and clustered errors."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from stayrank.errors import ModelError
from stayrank.groups import means_by


def group_sums(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Sum the rows of (n, ...) by code, giving (groups, ...)."""
    if values.ndim == 1:
        return np.bincount(codes, values)
    if not codes.any():
        return values.sum(axis=0, keepdims=True)
    rows = np.arange(len(codes))
    return sparse.csr_array((np.ones(len(codes)), (codes, rows))) @ values


def group_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Give each row of (n,) the mean of the rows with its code."""
    return means_by(codes, values)[codes]


def absorb(values: np.ndarray, effects: Sequence[np.ndarray]) -> np.ndarray:
    """Remove fixed effects, given as codes, from each column of (n, k) by repeated demeaning."""
    left = np.array(values, dtype=float)
    scale = np.abs(left).max(axis=0, initial=0) + 1e-300
    rows = np.arange(len(left))
    means = [sparse.csr_array((1 / np.bincount(c)[c], (c, rows))) for c in effects]
    for _ in range(10_000):
        change = 0.0
        for mean, codes in zip(means, effects, strict=True):
            step = mean @ left
            left -= step[codes]
            change = max(change, np.abs(step / scale).max(initial=0))
        if change < 1e-13:
            return left
    raise ModelError("The effects could not be absorbed.", "Use fewer demand.fixed_effects.")


def independent(absorbed: np.ndarray, original: np.ndarray) -> list[int]:
    """List the columns that neither the fixed effects nor earlier columns account for."""
    basis, kept = np.empty((len(absorbed), 0)), []
    for position, (column, whole) in enumerate(zip(absorbed.T, original.T, strict=True)):
        rest = column - basis @ (basis.T @ column)
        if (length := np.linalg.norm(rest)) > 1e-6 * np.linalg.norm(whole):
            basis = np.column_stack([basis, rest / length])
            kept.append(position)
    return kept


def regress(y: np.ndarray, x: np.ndarray, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit b = (xᵀx)⁻¹xᵀy for y (n,) and x (n, k). Returns b and its clustered covariance."""
    scale = np.linalg.norm(x, axis=0)
    unit = x / scale
    inverse = np.linalg.inv(unit.T @ unit)
    coefficients = inverse @ (unit.T @ y)
    scores = group_sums(unit * (y - unit @ coefficients)[:, None], clusters) @ inverse
    count = len(np.unique(clusters))
    covariance = scores.T @ scores * count / max(count - x.shape[1] - 1, 1)
    return coefficients / scale, covariance / np.outer(scale, scale)
