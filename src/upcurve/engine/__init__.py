"""The any-time engine: a supervisor that owns the clock, and workers that it can kill."""
