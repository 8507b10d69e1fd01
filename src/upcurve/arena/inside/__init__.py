"""The code that runs in a submission's process, and inside its sandbox."""
