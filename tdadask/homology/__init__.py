"""Filtrations, persistence pairing, and statistics of and distances between diagrams."""
