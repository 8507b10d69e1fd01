"""Sources of candidates: a fixed portfolio first, then a tuner that never runs dry."""
