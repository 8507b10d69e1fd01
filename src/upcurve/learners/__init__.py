"""Learners fit a matrix or a grid to an n x K target. They know nothing of kinds of data."""
