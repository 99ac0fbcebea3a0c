"""Clusters, block sizes and progress."""
