"""The model y = mu + eta + noise in the eigenbasis of a centred kernel matrix K = U diag(l) U'.

There the coordinates of eta are independent. Centring makes U orthogonal to the ones, and so
eta to mu. Covariates are further orthonormal columns of U, whose coordinates have a constant
prior variance.
"""

from math import exp, inf, log
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tdadask.core.jit.decorators import inline, kernel, step
from tdadask.core.typing import Floats
from tdadask.regression.mcmc.reductions import (
    add_unordered,
    compute_dot_product,
    multiply_unordered,
)

_BLOCK_SIZE = 64  # The factors of a determinant that share one logarithm.


class Outcome(NamedTuple):
    """The sufficient statistics of a set of outcomes."""

    rotated: Floats  # U' y
    total: float
    squares: float


class Model(NamedTuple):
    """The data and the priors. Coordinate j has variance sigma^2 l[j] + fixed_variances[j]."""

    eigenvalues: Floats  # Positive for the first `rank` coordinates, and 0 for the covariates.
    fixed_variances: Floats  # 0 for the first `rank` coordinates.
    rank: int
    n_samples: int
    known: Outcome  # With 0 in place of each latent outcome.
    latent_rows: Floats  # Those samples' rows of U.
    bounds: Floats
    sides: Floats  # 1 where the latent outcome lies above its bound, -1 where below.
    latent_interval: int  # The number of sweeps from one draw of the latent outcomes to the next.
    proposal_scale: float  # Multiplies the logarithm of each proposed change in the variances.
    prior_shape: float
    prior_rate: float
    mu_precision: float  # Of a normal prior about 0.
    probit: bool  # The noise variance is 1, and every outcome is latent with a bound of 0.


@step
def compute_unexplained_squares(model: Model, y: Outcome, mu: float) -> float:
    """Return the squared norm of the part of y - mu that lies outside the range of K."""
    mean = y.total / model.n_samples
    unexplained = y.squares - y.total * mean - compute_dot_product(y.rotated, y.rotated)
    return max(unexplained, 0.0) + model.n_samples * (mean - mu) ** 2


@step
def compute_log_density(
    model: Model, rotated: Floats, outside_squares: float, sigma2: float, tau2: float, factor: float
) -> float:
    """Return the log density of the log variances and `factor` (y - mu), without eta."""
    ratio, precision = sigma2 / tau2, 1 / tau2
    squares, log_determinant = outside_squares, model.n_samples * log(tau2)
    for start in range(0, len(rotated), _BLOCK_SIZE):
        block, product = range(start, min(start + _BLOCK_SIZE, len(rotated))), 1.0
        for j in block:
            inflation = _compute_inflation(model, np.uint64(j), ratio, precision)
            squares = add_unordered(squares, rotated[np.uint64(j)] ** 2 / inflation)
            product = multiply_unordered(product, inflation)
        if product < inf:
            log_determinant += log(product)
        else:
            for j in block:
                log_determinant += log(_compute_inflation(model, np.uint64(j), ratio, precision))
    prior = compute_log_prior(model, sigma2) + compute_log_prior(model, tau2)
    return prior - (log_determinant + factor**2 * squares / tau2) / 2


@inline
def _compute_inflation(model: Model, j: np.uint64, ratio: float, precision: float) -> float:
    """Return the variance of coordinate `j` of the outcome, in units of the noise variance."""
    return 1 + ratio * model.eigenvalues[j] + precision * model.fixed_variances[j]


@inline
def compute_log_prior(model: Model, variance: float) -> float:
    """Return the log prior density of a log variance."""
    return -model.prior_shape * log(variance) - model.prior_rate / variance


@kernel
def propose_factor(rng: Generator) -> float:
    """Draw a log-symmetric proposal. Its width is random, so it needs no tuning."""
    return exp(rng.standard_normal() * 2.0 * exp(-2.0 * rng.random()))


@kernel
def accept_proposal(log_ratio: float, rng: Generator) -> bool:
    """Apply the Metropolis acceptance rule."""
    return rng.random() < exp(log_ratio)
