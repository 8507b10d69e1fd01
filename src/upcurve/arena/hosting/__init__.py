"""A blind code-submission challenge, served from one machine."""
