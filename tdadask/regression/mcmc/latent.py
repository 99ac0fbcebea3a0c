"""Draws of the outcomes that are known only to lie beyond a bound: censored times and classes.

Each function leaves the posterior unchanged provided that what it integrates out is redrawn
before its next use.
"""

from math import erfc, log, sqrt

import numpy as np
from numpy.random import Generator

from tdadask.core.jit.decorators import kernel, step
from tdadask.core.typing import Floats
from tdadask.regression.mcmc.model import (
    Model,
    Outcome,
    accept_proposal,
    compute_log_density,
    compute_log_prior,
    compute_unexplained_squares,
    propose_factor,
)
from tdadask.regression.mcmc.reductions import add_multiple, add_unordered, compute_dot_product


@kernel
def draw_given_eta(
    model: Model, eta: Floats, mu: float, sigma2: float, tau2: float, latent: Floats, rng: Generator
) -> tuple[Outcome, float]:
    """Draw all `latent` outcomes given mu and eta, after a probit has rescaled those and sigma.

    Return them with the known outcomes, and the new sigma^2.
    """
    factor = 1.0
    if model.probit:  # Until it is redrawn, each latent outcome holds its mean.
        for i in range(len(latent)):
            latent[i] = mu + compute_dot_product(model.latent_rows[i], eta)
        factor = _draw_scale_factor(model, latent, eta, mu, sigma2, rng)
    rotated, total, squares = np.empty(len(eta)), model.known.total, model.known.squares
    for j in range(len(rotated)):
        rotated[j] = model.known.rotated[j]
    for i in range(len(latent)):  # The rows exceed the cache, so each is read once if possible.
        row = model.latent_rows[i]
        mean = factor * latent[i] if model.probit else mu + compute_dot_product(row, eta)
        value = latent[i] = _draw_truncated(model, i, mean, sqrt(tau2), rng)
        add_multiple(rotated, value, row)
        total, squares = total + value, squares + value * value
    return Outcome(rotated, total, squares), sigma2 * factor**2


@kernel
def draw_given_others(
    model: Model, y: Outcome, sigma2: float, tau2: float, latent: Floats, rng: Generator
) -> Outcome:
    """Draw each latent outcome given the others, with mu and eta integrated out.

    After Holmes and Held (2006). Where the noise is small beside eta, these steps are far longer.
    """
    rotated, total, squares = y
    weights = np.empty(len(rotated))
    for j in range(len(weights)):
        weights[j] = 1 - tau2 / (sigma2 * model.eigenvalues[j] + model.fixed_variances[j] + tau2)
    mu_weight = 1 / (model.n_samples + tau2 * model.mu_precision)
    for i in range(len(latent)):
        row, fitted, leverage = model.latent_rows[i], mu_weight * total, mu_weight
        for j in range(len(row)):
            fitted = add_unordered(fitted, weights[j] * row[j] * rotated[j])
            leverage = add_unordered(leverage, weights[j] * row[j] * row[j])
        residual, residual_fraction = latent[i] - fitted, 1 - leverage
        if residual_fraction < 1e-12:
            continue  # Below rounding error. Keeping the current value is always valid.
        value = _draw_truncated(
            model, i, latent[i] - residual / residual_fraction, sqrt(tau2 / residual_fraction), rng
        )
        change = value - latent[i]
        add_multiple(rotated, change, row)
        total += change
        squares += change * (value + latent[i])
        latent[i] = value
    return Outcome(rotated, total, squares)


@kernel
def _draw_scale_factor(
    model: Model, means: Floats, eta: Floats, mu: float, sigma2: float, rng: Generator
) -> float:
    """Draw a factor for a probit's mu, eta and sigma, with the latent outcomes integrated out."""
    factor = sqrt(propose_factor(rng))
    log_ratio = _compute_prior_log_ratio(model.mu_precision * mu**2, factor)
    log_ratio += compute_log_prior(model, sigma2 * factor**2) - compute_log_prior(model, sigma2)
    for j in range(model.rank, len(eta)):
        log_ratio += _compute_prior_log_ratio(eta[j] ** 2 / model.fixed_variances[j], factor)
    for i in range(len(means)):
        margin = -model.sides[i] * means[i] / sqrt(2)
        log_ratio += log(erfc(factor * margin) / erfc(margin))
    return factor if accept_proposal(log_ratio, rng) else 1.0


@kernel
def rescale_outcomes(
    model: Model, y: Outcome, mu: float, sigma2: float, latent: Floats, rng: Generator
) -> tuple[Outcome, float, float]:
    """Rescale a probit's latent outcomes, mu and sigma together, with eta integrated out."""
    factor = sqrt(propose_factor(rng))
    outside_squares = compute_unexplained_squares(model, y, mu)
    log_ratio = _compute_prior_log_ratio(model.mu_precision * mu**2, factor)
    log_ratio += model.n_samples * log(factor)
    log_ratio += compute_log_density(
        model, y.rotated, outside_squares, sigma2 * factor**2, 1.0, factor
    )
    log_ratio -= compute_log_density(model, y.rotated, outside_squares, sigma2, 1.0, 1.0)
    if not accept_proposal(log_ratio, rng):
        return y, mu, sigma2
    _multiply_in_place(latent, factor)
    _multiply_in_place(y.rotated, factor)
    rescaled = Outcome(y.rotated, y.total * factor, y.squares * factor**2)
    return rescaled, mu * factor, sigma2 * factor**2


@step
def _multiply_in_place(values: Floats, factor: float) -> None:
    for i in range(len(values)):
        values[i] *= factor


@step
def _compute_prior_log_ratio(squared_score: float, factor: float) -> float:
    """Return the change in the log prior of a rescaled normal variable, with the Jacobian."""
    return log(factor) - squared_score * (factor**2 - 1) / 2


@kernel
def _draw_truncated(model: Model, i: int, mean: float, deviation: float, rng: Generator) -> float:
    """Draw a normal on the side of its bound where latent outcome `i` lies."""
    signed = model.sides[i] * deviation
    return mean + signed * draw_normal_above((model.bounds[i] - mean) / signed, rng)


@kernel
def draw_normal_above(bound: float, rng: Generator) -> float:
    """Draw a standard normal above `bound`; in the tail, by Robert's exponential proposals."""
    while bound < 0:
        value = rng.standard_normal()
        if value > bound:
            return value
    rate = (bound + sqrt(bound**2 + 4)) / 2
    while True:
        value = bound + rng.standard_exponential() / rate
        if not 2 * rng.standard_exponential() < (value - rate) ** 2:  # NaN ends the loop too.
            return value
