"""Null models, the simulation matrix, the max test and group tests."""
