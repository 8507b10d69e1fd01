"""The optional base class of a submission's `Model`."""

from upcurve.arena.kit.dataset import AutoDLMetadata


class Algorithm:
    def __init__(self, metadata: AutoDLMetadata) -> None:
        self.metadata_ = metadata
        self.done_training = False
