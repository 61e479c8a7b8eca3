"""Bagged neural networks, all trained at once in the same arrays.

Each has one layer of tanh units, weight decay and a group lasso on each question. The penalties'
strength is chosen from four by out-of-bag loss.
"""

from dataclasses import dataclass

import numpy as np

from stayrank.twice_learning.cases import Cases

HIDDEN = 8  # or four more than the classes
STEPS = 120
RATE = 0.05
BLOCK_ROWS = 2048
MAX_INDICATORS = 60
# (weight decay, group lasso on each question's weights), against the summed log loss.
PENALTIES = ((0.05, 0.2), (0.1, 1.0), (3.0, 2.0), (0.3, 7.0))


@dataclass(frozen=True)
class Inputs:
    """Turns answers into network inputs: standard scores, and an indicator per nominal answer.

    Inputs are centred, and no answer is the centre.

    Attributes:
        columns: The question that each input reads.
        matches: The answer that an indicator stands for; NaN for a standard score.
    """

    columns: np.ndarray
    matches: np.ndarray
    centres: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, cases: Cases) -> "Inputs":
        inputs = []
        for j, (column, levels) in enumerate(zip(cases.answers.T, cases.levels, strict=True)):
            known = column[~np.isnan(column)]
            if not len(known) or known.min() == known.max():
                inputs.append((j, np.nan, 0.0, np.inf))
            elif len(levels) == 2:
                inputs.append((j, np.nan, known.mean(), (levels[1] - levels[0]) / 2))
            elif cases.is_ordered[j]:
                inputs.append((j, np.nan, known.mean(), known.std()))
            else:
                values, counts = np.unique(known, return_counts=True)
                common = np.argsort(-counts, kind="stable")[:MAX_INDICATORS]
                inputs += [(j, values[i], counts[i] / len(known), 0.5**0.5) for i in common]
        return cls(*map(np.array, zip(*inputs, strict=True)))

    def __call__(self, answers: np.ndarray) -> np.ndarray:
        """(inputs + 1, rows). The last input is the constant."""
        given = answers[:, self.columns]
        values = np.where(np.isnan(self.matches), given, given == self.matches)
        scores = np.where(np.isnan(given), 0, np.clip((values - self.centres) / self.scales, -3, 3))
        return np.vstack([scores.T, np.ones(len(answers))]).astype(np.float32, order="C")


@dataclass(frozen=True)
class Networks:
    """Networks with one tanh layer and a softmax output.

    Attributes:
        inner: (networks, hidden, inputs + 1).
        outer: (networks, classes, hidden).
        bias: (networks, classes, 1).
    """

    inner: np.ndarray
    outer: np.ndarray
    bias: np.ndarray

    def __getitem__(self, which: slice) -> "Networks":
        return Networks(self.inner[which], self.outer[which], self.bias[which])

    def forward(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Hidden values (networks, hidden, rows) and probabilities (networks, classes, rows)."""
        hidden = np.tanh(self.inner.reshape(-1, len(x)) @ x).reshape(*self.inner.shape[:2], -1)
        scores = self.outer @ hidden + self.bias
        scores = np.exp(scores - scores.max(axis=1, keepdims=True))
        return hidden, scores / scores.sum(axis=1, keepdims=True)

    def gradients(self, x: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        """Of the log loss, for truth (classes, rows) and weights (networks, rows)."""
        hidden, probabilities = self.forward(x)
        residual = (probabilities - truth) * weights[:, None]
        outer = residual @ hidden.transpose(0, 2, 1)
        back = self.outer.transpose(0, 2, 1) @ residual
        back *= np.subtract(1, np.square(hidden, out=hidden), out=hidden)
        inner = (back.reshape(-1, x.shape[1]) @ x.T).reshape(self.inner.shape)
        return [inner, outer, residual.sum(axis=2, keepdims=True)]


def _train(
    x: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    widths: list[int],
    rng: np.random.Generator,
) -> Networks:
    """Adam on each network's weighted rows. `widths` counts each question's inputs."""
    count, n = weights.shape
    hidden = max(HIDDEN, len(truth) + 4)
    shapes = [(count, hidden, len(x)), (count, len(truth), hidden), (count, len(truth), 1)]
    scales = [0.5 / np.sqrt(len(x)), 0.3, 0]
    values = [
        rng.normal(0, s, shape).astype(np.float32) for s, shape in zip(scales, shapes, strict=True)
    ]
    networks = Networks(*values)
    means, squares = ([np.zeros_like(value) for value in values] for _ in range(2))
    decay, lasso = penalties.T.astype(np.float32)[:, :, None, None]
    starts = np.cumsum([0, *widths[:-1]])
    for step in range(1, STEPS + 1):
        rows = rng.choice(n, BLOCK_ROWS, replace=False) if n > BLOCK_ROWS else slice(None)
        scale = max(n / BLOCK_ROWS, 1)
        gradients = networks.gradients(x[:, rows], truth[:, rows], scale * weights[:, rows])
        slopes = networks.inner[:, :, :-1]
        norms = np.sqrt(np.add.reduceat((slopes**2).sum(axis=1, keepdims=True), starts, 2) + 1e-3)
        gradients[0][:, :, :-1] += slopes * (decay + lasso / norms.repeat(widths, axis=2))
        gradients[1] += decay * networks.outer
        rate = RATE * min(1, 2.05 - 2 * step / STEPS) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for value, gradient, mean, square in zip(values, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            value -= rate * mean / (np.sqrt(square) + 1e-6)
    return networks


@dataclass(frozen=True)
class Ensemble:
    """The bagged networks, and for comparison a single one trained on all the rows.

    Attributes:
        out_of_bag: (rows, classes). The mean probabilities from the networks that did not see a
            row; zeros if all did.
    """

    inputs: Inputs
    bagged: Networks
    single: Networks
    out_of_bag: np.ndarray

    @classmethod
    def fit(
        cls, cases: Cases, labels: np.ndarray, n_networks: int, rng: np.random.Generator
    ) -> "Ensemble":
        """Train a bag for each penalty, and keep the one with the least out-of-bag log loss."""
        inputs, n = Inputs.of(cases), len(cases)
        x, truth = inputs(cases.answers), np.eye(labels.max() + 1, dtype=np.float32)[:, labels]
        draws = rng.multinomial(n, np.full(n, 1 / n), n_networks)
        weights = np.vstack([np.ones(n), draws]) * cases.weights
        weights = np.tile(weights, (len(PENALTIES), 1)).astype(np.float32)
        size, widths = n_networks + 1, np.bincount(inputs.columns).tolist()
        networks = _train(x, truth, weights, np.repeat(PENALTIES, size, axis=0), widths, rng)
        unseen = (draws == 0)[:, None]
        each = networks.forward(x)[1].reshape(-1, size, len(truth), n)[:, 1:]
        out_of_bag = (each * unseen).sum(axis=1) / np.maximum(unseen.sum(axis=0), 1)
        best = int((np.log(out_of_bag[:, labels, np.arange(n)] + 0.01) @ cases.weights).argmax())
        bag = networks[size * best : size * (best + 1)]
        return cls(inputs, bag[1:], bag[:1], out_of_bag[best].T)

    def probabilities(self, answers: np.ndarray, single: bool = False) -> np.ndarray:
        """(rows, classes)."""
        networks = self.single if single else self.bagged
        return networks.forward(self.inputs(answers))[1].mean(axis=0).T
