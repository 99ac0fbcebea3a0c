"""Defaults that several functions and commands share."""

DEFAULT_RESAMPLE_COUNT = 999  # With the observation, p-values are multiples of 0.001.
