"""The `upcurve` command."""
