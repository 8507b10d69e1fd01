"""Trained models and their files. Predicting needs nothing above this package."""
