"""Compiled arithmetic of one market: choices, their derivatives, and the inversion of shares.

Traveller i values nest k at V_ik = λ_k·log Σ_j exp((δ_j + μ_ij)/λ_k). Mean surplus
W(δ) = Σ_i w_i·τ·log(1 + Σ_k exp(V_ik/τ)) is convex and its gradient is the shares, so inverting
shares s is minimising W(δ) − s·δ.

Hotels are sorted by nest, and nest k is rows `edges[k]:edges[k + 1]`. Travellers run along the
last axis, so that inner loops vectorise. Loops are written out, since array expressions take
several times longer to compile.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

Array = np.ndarray
MAX_STEPS = 400
MAX_WARM_STEPS = 40

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}
_OPTIONS["no_cfunc_wrapper"] = True
kernel = njit(fastmath={"reassoc", "contract", "nsz"}, **_OPTIONS)


@intrinsic
def _power_of_two(context: Any, exponent: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = ir.IntType(64)
        power = builder.sext(builder.fptosi(arguments[0], ir.IntType(32)), whole)
        bits = builder.shl(builder.add(power, whole(1023)), whole(52))
        return builder.bitcast(bits, ir.DoubleType())

    return types.float64(types.float64), build


@njit(fastmath={"contract"}, forceinline=True, **_OPTIONS)
def _exp(x: float) -> float:
    """exp for x ≤ 0. Unlike libm's it vectorises, and its floor keeps products from underflow."""
    x = x if x > -300.0 else -300.0
    n = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - n * 0.6931471803691238 - n * 1.9082149292705877e-10
    s = r * r
    even = 1 / 720 + s * (1 / 40320 + s * (1 / 3628800 + s * (1 / 479001600)))
    odd = 1 / 5040 + s * (1 / 362880 + s * (1 / 39916800))
    even = 1 + s * (1 / 2 + s * (1 / 24 + s * even))
    odd = 1 + s * (1 / 6 + s * (1 / 120 + s * odd))
    return (even + r * odd) * _power_of_two(n)  # type: ignore[call-arg]


@kernel
def choose(
    delta: Array,
    mu: Array,
    w: Array,
    edges: Array,
    scales: Array,
    tau: float,
    chances: Array,
    nests: Array,
    shares: Array,
) -> float:
    """Fill each traveller's `chances` (J, I) of a hotel and of its nest (H, I), and return W."""
    count = len(w)
    work = np.empty((len(scales) + 2, count))
    best, top = work[-1], work[-2]
    for i in range(count):
        top[i] = 0.0
    for k in range(len(scales)):
        sums, value, sharpness = work[k], nests[k], 1 / scales[k]
        for i in range(count):
            best[i], sums[i] = -1e300, 0.0
        for j in range(edges[k], edges[k + 1]):
            mean, row = delta[j], mu[j]
            for i in range(count):
                best[i] = mean + row[i] if mean + row[i] > best[i] else best[i]
        for j in range(edges[k], edges[k + 1]):
            mean, row, out = delta[j], mu[j], chances[j]
            for i in range(count):
                out[i] = _exp((mean + row[i] - best[i]) * sharpness)
                sums[i] += out[i]
        for i in range(count):
            value[i] = (best[i] + scales[k] * math.log(sums[i])) / tau
            top[i] = value[i] if value[i] > top[i] else top[i]
    total = best
    for i in range(count):
        total[i] = _exp(-top[i])
    for k in range(len(scales)):
        value = nests[k]
        for i in range(count):
            value[i] = _exp(value[i] - top[i])
            total[i] += value[i]
    for k in range(len(scales)):
        sums, value = work[k], nests[k]
        for i in range(count):
            value[i] /= total[i]
            sums[i] = value[i] / sums[i]
        for j in range(edges[k], edges[k + 1]):
            out, share = chances[j], 0.0
            for i in range(count):
                out[i] *= sums[i]
                share += w[i] * out[i]
            shares[j] = share
    surplus = 0.0
    for i in range(count):
        surplus += w[i] * (top[i] + math.log(total[i]))
    return tau * surplus


@kernel
def curvature(
    w: Array, edges: Array, scales: Array, tau: float, chances: Array, nests: Array, out: Array
) -> None:
    """Fill the lower triangle of Σ_i w_i·∂chance_ij/∂δ_l, the Hessian of W."""
    count = len(w)
    work = np.empty((2, count))
    pull, row = work[0], work[1]
    for k in range(len(scales)):
        for j in range(edges[k], edges[k + 1]):
            for within in range(2):
                extra = within * (1 / scales[k] - 1 / tau)
                if j == edges[k] and within:
                    for i in range(count):
                        pull[i] = w[i] * (1 / tau + extra / nests[k, i])
                start, stop = (edges[k], j + 1) if within else (0, edges[k])
                if start == stop:
                    continue
                own, weight, by = chances[j], pull if within else w, 1.0 if within else 1 / tau
                share = 0.0
                for i in range(count):
                    row[i] = own[i] * weight[i] * by
                    share += own[i] * w[i]
                for first in range(start, stop, 4):  # four rows at once share each load of `row`
                    a, b = chances[first], chances[min(first + 1, stop - 1)]
                    c, d = chances[min(first + 2, stop - 1)], chances[min(first + 3, stop - 1)]
                    sa = sb = sc = sd = 0.0
                    for i in range(count):
                        sa += row[i] * a[i]
                        sb += row[i] * b[i]
                        sc += row[i] * c[i]
                        sd += row[i] * d[i]
                    out[j, first], out[j, min(first + 1, stop - 1)] = -sa, -sb
                    out[j, min(first + 2, stop - 1)], out[j, min(first + 3, stop - 1)] = -sc, -sd
                if within:
                    out[j, j] += share / scales[k]


@kernel
def _factor(a: Array) -> None:
    """Cholesky in place, with the diagonal inverted. A pivot lost to rounding is floored."""
    for j in range(len(a)):
        row = a[j]
        for m in range(j + 1):
            other, dot = a[m], 0.0
            for n in range(m):
                dot += row[n] * other[n]
            if m < j:
                row[m] = (row[m] - dot) * other[m]
            else:
                row[j] = 1 / math.sqrt(max(row[j] - dot, 1e-14 * abs(row[j]) + 1e-200))


@kernel
def _substitute(factor: Array, b: Array) -> None:
    for j in range(len(b)):
        row, dot = factor[j], 0.0
        for m in range(j):
            dot += row[m] * b[m]
        b[j] = (b[j] - dot) * row[j]
    for j in range(len(b) - 1, -1, -1):
        row = factor[j]
        value = b[j] = b[j] * row[j]
        for m in range(j):
            b[m] -= row[m] * value


@kernel
def _newton(
    delta: Array,
    target: Array,
    mu: Array,
    w: Array,
    edges: Array,
    scales: Array,
    tau: float,
    chances: Array,
    nests: Array,
    factor: Array,
    tolerance: float,
    limit: int,
) -> tuple[int, float, float]:
    """Move δ until the shares are on target.

    Returns the steps taken, the largest relative gap left, and the gap at which `factor` was made.
    """
    size = len(delta)
    work = np.empty((2, size))
    shares, step = work[0], work[1]
    damping, length, slope, gap = 0.3, 0.0, 0.0, 0.0
    before = gap_before = factored = np.inf
    for steps in range(limit + 1):
        value = choose(delta, mu, w, edges, scales, tau, chances, nests, shares)
        noise, gap, ratio = abs(value), 0.0, 1.0
        for j in range(size):
            value -= target[j] * delta[j]
            noise += abs(target[j] * delta[j])
            gap = max(gap, abs(shares[j] / target[j] - 1))
            ratio = max(ratio, shares[j] / target[j], target[j] / max(shares[j], 1e-200))
        if not math.isfinite(value):
            return steps, np.inf, np.inf
        if gap <= tolerance or steps == limit:
            return steps, gap, factored
        if length and value > before + 1e-4 * length * slope + 1e-14 * noise:
            length /= 3
            damping = min(damping * 4, 1.0)
            for j in range(size):
                delta[j] -= 2 * length * step[j]
            continue
        if length and ratio > 3 and steps % 2:
            # W hardly feels a tiny hotel, whose share this step corrects at once.
            length = 0.0
            for k in range(len(scales)):
                for j in range(edges[k], edges[k + 1]):
                    delta[j] += scales[k] * math.log(target[j] / max(shares[j], 1e-200))
            continue
        if not (gap < 1e-3 * gap_before and gap * factored < tolerance):
            curvature(w, edges, scales, tau, chances, nests, factor)
            for k in range(len(scales)):
                for j in range(edges[k], edges[k + 1]):
                    factor[j, j] += damping * abs(target[j] - shares[j]) / scales[k]
            _factor(factor)
            factored = gap
        for j in range(size):
            step[j] = target[j] - shares[j]
        _substitute(factor, step)
        before, gap_before, length, slope = value, gap, 1.0, 0.0
        damping = max(damping / 2, 1e-8)
        for j in range(size):
            slope += (shares[j] - target[j]) * step[j]
            delta[j] += step[j]
    return limit, gap, factored


@kernel
def _slopes(
    x: Array,
    directions: Array,
    columns: Array,
    rho_of: Array,
    w: Array,
    edges: Array,
    scales: Array,
    tau: float,
    chances: Array,
    nests: Array,
    out: Array,
) -> None:
    """Add ∂share/∂θ to `out` (P, J).

    Parameter p moves each traveller's coefficient on `x[columns[p]]` by `directions[p]`. The
    parameters after those are values of ρ = 1 − λ, and `rho_of` (J,) is each hotel's, or −1.
    """
    count = len(w)
    work = np.empty((len(scales) + 3, count))
    overall, moved, row = work[-1], work[-2], work[-3]
    for p in range(len(out)):
        is_rho = p >= len(columns)
        for i in range(count):
            overall[i], moved[i] = 0.0, w[i] if is_rho else w[i] * directions[p, i]
        for k in range(len(scales)):
            inside, nest = work[k], nests[k]
            for i in range(count):
                inside[i] = 0.0
            for j in range(edges[k], edges[k + 1]):
                chance, direct = chances[j], 0.0
                if not is_rho:
                    value = x[j, columns[p]]
                    for i in range(count):
                        inside[i] += chance[i] * value
                        direct += chance[i] * value * moved[i]
                elif rho_of[j] == p - len(columns):  # ρ acts as a characteristic log P(j | nest)
                    for i in range(count):
                        term = chance[i] * math.log(chance[i] / nest[i])
                        inside[i] += term
                        direct += term * moved[i]
                out[p, j] += direct / scales[k]
            for i in range(count):
                overall[i] += inside[i]
        for k in range(len(scales)):
            inside, nest, extra = work[k], nests[k], 1 / scales[k] - 1 / tau
            for i in range(count):
                row[i] = moved[i] * (extra * inside[i] / nest[i] + overall[i] / tau)
            for j in range(edges[k], edges[k + 1]):
                chance, diverted = chances[j], 0.0
                for i in range(count):
                    diverted += chance[i] * row[i]
                out[p, j] -= diverted


@kernel
def run_markets(
    first: int,
    last: int,
    layout: tuple[Array, Array, Array, Array],
    x: Array,
    weights: Array,
    coefficients: Array,
    directions: Array,
    columns: Array,
    all_scales: Array,
    rho_of: Array,
    tau: float,
    tolerance: float,
    is_warm: bool,
    all_delta: Array,
    all_shares: Array,
    jacobian: Array,
    report: Array,
) -> None:
    """Invert each market's shares, and fill ∂δ/∂θ (N, P) and `report` (T, 3): steps, gap, success.

    With a tolerance of zero, go the other way: fill the shares at δ, and ∂share/∂θ.
    """
    rows, nest_starts, nest_rows, travellers = layout
    for t in range(first, last):
        a, b, start = rows[t], rows[t + 1], travellers[t, 0]
        delta, shares, w = all_delta[a:b], all_shares[a:b], weights[start : travellers[t, 1]]
        scales = all_scales[nest_starts[t] : nest_starts[t + 1]]
        size, count = b - a, len(w)
        edges = np.empty(len(scales) + 1, np.int64)
        for k in range(len(edges)):
            edges[k] = nest_rows[nest_starts[t] + k] - a
        mu, chances = np.empty((size, count)), np.empty((size, count))
        nests, factor = np.empty((len(scales), count)), np.empty((size, size))
        own, out = np.empty((len(columns), count)), np.empty((jacobian.shape[1], size))
        for p in range(len(columns)):
            for i in range(count):
                own[p, i] = directions[p, start + i]
        for j in range(size):
            row = mu[j]
            for i in range(count):
                row[i] = 0.0
            for k in range(x.shape[1]):
                value, taste = x[a + j, k], coefficients[k, start : start + count]
                for i in range(count):
                    row[i] += value * taste[i]
            for p in range(len(out)):
                out[p, j] = 0.0

        steps, gap, factored = 0, np.inf, np.inf
        if not tolerance:
            choose(delta, mu, w, edges, scales, tau, chances, nests, shares)
        else:
            # Rounding error in utility bounds how closely shares can be matched.
            sharpest, largest, outside = tau, 1.0, 1.0
            for k in range(len(scales)):
                sharpest = min(sharpest, scales[k])
            for j in range(size):
                outside -= shares[j]
                largest = max(largest, abs(mu[j, 0]), abs(mu[j, count - 1]))
            goal = max(tolerance, 4e-15 * largest / sharpest)
            eased, earlier = np.empty((1, len(scales)))[0], np.empty((1, size))[0]
            # A warm start goes straight to the model. A cold one sharpens a logit by thirds.
            smoothing, previous = 0.0 if is_warm else max(1.0, tau), 0.0
            while True:
                is_final = smoothing <= sharpest
                for k in range(len(scales)):
                    eased[k] = max(scales[k], smoothing)
                for j in range(size if smoothing and not previous else 0):
                    top, mean = -1e300, 0.0
                    for i in range(count):
                        top = max(top, mu[j, i])
                    for i in range(count):
                        mean += abs(w[i]) * _exp((mu[j, i] - top) / smoothing)
                    delta[j] = smoothing * math.log(shares[j] / outside / mean) - top
                taken, gap, factored = _newton(
                    delta, shares, mu, w, edges, eased, max(tau, smoothing), chances, nests, factor,
                    goal if is_final else 0.03, MAX_STEPS if smoothing else MAX_WARM_STEPS,
                )  # fmt: skip
                steps += taken
                if is_final and (smoothing or gap <= goal):
                    break
                if not smoothing:
                    smoothing = max(1.0, tau)
                    continue
                following = max(smoothing / 3, sharpest)
                onward = (smoothing - following) / (previous - smoothing) if previous else 0.0
                for j in range(size):
                    ahead = onward * (delta[j] - earlier[j]) if previous else 0.0
                    earlier[j], delta[j] = delta[j], delta[j] + ahead
                smoothing, previous = following, smoothing
            report[t, 0], report[t, 1], report[t, 2] = steps, gap, gap <= goal

        _slopes(x[a:b], own, columns, rho_of[a:b], w, edges, scales, tau, chances, nests, out)
        if tolerance and len(out) and factored > 1e-8:
            curvature(w, edges, scales, tau, chances, nests, factor)
            _factor(factor)
        for p in range(len(out)):
            if tolerance:
                _substitute(factor, out[p])
            for j in range(size):
                jacobian[a + j, p] = -out[p, j] if tolerance else out[p, j]
