"""Shapes, windows, directions, exact predicates and Delaunay triangulations."""
