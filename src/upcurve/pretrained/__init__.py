"""Pretrained encoders: which there are, getting them, and running them."""
