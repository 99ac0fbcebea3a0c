"""The Gibbs sampler. A sweep costs O(n), and O(n) more for each latent outcome.

The plain steps move the variances very slowly when most coordinates of eta follow their prior.
So each sweep also makes a Metropolis move on them with eta integrated out, which leaves the
posterior unchanged because eta is redrawn immediately after it.
"""

from math import exp, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tdadask.core.jit.decorators import inline, kernel, step
from tdadask.core.typing import Floats
from tdadask.regression.mcmc.latent import (
    draw_given_eta,
    draw_given_others,
    rescale_outcomes,
)
from tdadask.regression.mcmc.model import (
    Model,
    accept_proposal,
    compute_log_density,
    compute_unexplained_squares,
    propose_factor,
)
from tdadask.regression.mcmc.reductions import add_unordered


class Chain(NamedTuple):
    """Output buffers for the sweeps after the warm-up."""

    scalars: Floats  # (sweep, 3): mu, sigma^2, tau^2.
    eta: Floats  # (draw, rank): U' eta at evenly spaced sweeps.
    rotated: Floats  # (draw, rank): U' y at the same sweeps.
    thinned: Floats  # (draw, 3): the scalars at the same sweeps.


@kernel
def run_chain(model: Model, n_warmup: int, chain: Chain, rng: Generator) -> None:
    """Run `n_warmup` sweeps, then fill `chain`."""
    eta, normals = np.zeros(len(model.eigenvalues)), np.zeros(len(model.eigenvalues))
    y, latent = model.known, np.zeros(len(model.bounds))
    # Dispersed initial values let R-hat detect chains that have not converged.
    mu, sigma2 = 0.0, exp(rng.standard_normal())
    tau2 = 1.0 if model.probit else exp(rng.standard_normal())

    for sweep in range(n_warmup + len(chain.scalars)):
        update, phase = divmod(sweep, model.latent_interval)
        is_due = len(latent) > 0 and phase == 0
        if is_due and update % 2 == 0:
            y, sigma2 = draw_given_eta(model, eta, mu, sigma2, tau2, latent, rng)
        elif is_due:
            y = draw_given_others(model, y, sigma2, tau2, latent, rng)
        precision = model.n_samples / tau2 + model.mu_precision
        mu = y.total / tau2 / precision + rng.standard_normal() / sqrt(precision)

        if model.probit:
            y, mu, sigma2 = rescale_outcomes(model, y, mu, sigma2, latent, rng)
        outside_squares = compute_unexplained_squares(model, y, mu)
        sigma2, tau2 = _move_variances(model, y.rotated, outside_squares, sigma2, tau2, rng)

        for j in range(len(normals)):
            normals[j] = rng.standard_normal()
        _draw_eta(model, y.rotated, sigma2, tau2, normals, eta)
        prior_squares, residual_squares = _sum_squares(model, y.rotated, eta)
        sigma2 = _draw_variance(model, model.rank, prior_squares, rng)
        if not model.probit:
            tau2 = _draw_variance(model, model.n_samples, residual_squares + outside_squares, rng)

        if sweep >= n_warmup:
            _record_sweep(chain, sweep - n_warmup, (mu, sigma2, tau2), eta, y.rotated)


@kernel
def _move_variances(
    model: Model,
    rotated: Floats,
    outside_squares: float,
    sigma2: float,
    tau2: float,
    rng: Generator,
) -> tuple[float, float]:
    new_sigma2, new_tau2 = sigma2 * propose_factor(rng) ** model.proposal_scale, tau2
    if not model.probit and rng.random() < 0.5:
        # With many features only the sum of the variances is identified, so keep it constant.
        new_tau2 /= propose_factor(rng) ** (4 * model.proposal_scale)
        shrink = (sigma2 + tau2) / (new_sigma2 + new_tau2)
        new_sigma2, new_tau2 = new_sigma2 * shrink, new_tau2 * shrink
    log_ratio = compute_log_density(model, rotated, outside_squares, new_sigma2, new_tau2, 1.0)
    log_ratio -= compute_log_density(model, rotated, outside_squares, sigma2, tau2, 1.0)
    return (new_sigma2, new_tau2) if accept_proposal(log_ratio, rng) else (sigma2, tau2)


@step
def _draw_eta(
    model: Model, rotated: Floats, sigma2: float, tau2: float, normals: Floats, eta: Floats
) -> None:
    for j in range(len(eta)):
        signal = sigma2 * model.eigenvalues[j] + model.fixed_variances[j]
        weight = signal / (signal + tau2)
        eta[j] = weight * rotated[j] + sqrt(weight * tau2) * normals[j]


@step
def _sum_squares(model: Model, rotated: Floats, eta: Floats) -> tuple[float, float]:
    """Return eta' K^+ eta, and the squared residual within the range of U."""
    prior = residual = 0.0
    for j in range(model.rank):
        prior = add_unordered(prior, eta[j] ** 2 / model.eigenvalues[j])
    for j in range(len(eta)):
        residual = add_unordered(residual, (rotated[j] - eta[j]) ** 2)
    return prior, residual


@kernel
def _draw_variance(model: Model, count: int, squares: float, rng: Generator) -> float:
    return (model.prior_rate + squares / 2) / rng.standard_gamma(model.prior_shape + count / 2)


@inline
def _record_sweep(
    chain: Chain, sweep: int, scalars: tuple[float, float, float], eta: Floats, rotated: Floats
) -> None:
    for k in range(3):
        chain.scalars[sweep, k] = scalars[k]
    draw, skipped = divmod(sweep, len(chain.scalars) // len(chain.thinned))
    if skipped or draw >= len(chain.thinned):
        return
    for k in range(3):
        chain.thinned[draw, k] = scalars[k]
    for j in range(len(eta)):
        chain.eta[draw, j], chain.rotated[draw, j] = eta[j], rotated[j]
