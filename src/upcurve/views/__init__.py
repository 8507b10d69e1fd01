"""Views turn columns into a matrix of features, or into a grid: a tensor with locality."""
