"""Kernels, the Gibbs sampler and the estimators built on them."""
