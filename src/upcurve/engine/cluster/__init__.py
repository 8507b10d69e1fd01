"""Training on the other machines of a Ray cluster."""
