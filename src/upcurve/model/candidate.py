"""A way to learn: views joined side by side, and a learner."""

from msgspec import Struct

from upcurve.data.schema import Profile
from upcurve.learners.specs import AnyLearner, Network, Size, Trees
from upcurve.views.specs import GPU_SPEED_UP, AnyView, Embedding, Grid, any_sparse

#: Trees gain from a second thread only on a matrix with more values than this.
_LARGE_MATRIX = 4e6


class Candidate(Struct, frozen=True, cache_hash=True):
    views: tuple[AnyView, ...]
    learner: AnyLearner

    def describe(self) -> str:
        views = " + ".join(dict.fromkeys(view.describe() for view in self.views))
        return f"{self.learner.describe()} on {views}"

    def files(self) -> tuple[str, ...]:
        """The encoder files that predicting reads."""
        return (*(file for view in self.views for file in view.files()), *self.learner.files())

    def sources(self) -> set[object]:
        """What it knows an example by, whatever the settings and the learner."""
        return {source for view in self.views for source in view.sources()}

    @property
    def uses_torch(self) -> bool:
        runtimes = [view.runtime for view in self.views if isinstance(view, Embedding)]
        return isinstance(self.learner, Network) or "torch" in runtimes

    def scales_with_cores(self, profile: Profile) -> bool:
        if isinstance(self.learner, Trees):
            return profile.rows * self.size(profile, 1).width > _LARGE_MATRIX
        return self.learner.validation == "holdout" or any(view.is_dear for view in self.views)

    def size(self, profile: Profile, rows: int) -> Size:
        width = sum(view.width(profile) for view in self.views)
        is_sparse = any_sparse(self.views)
        if isinstance(grid := self.views[0], Grid):
            return Size(rows, width, profile.outputs, is_sparse, grid.depth(), grid.axes)
        return Size(rows, width, profile.outputs, is_sparse)

    def learning_cost(self, profile: Profile, rows: int, on_gpu: bool) -> float:
        """Estimated core-seconds to fit and validate once, when the views are ready."""
        cost = self.learner.cost(self.size(profile, rows))
        if self.learner.validation == "refit":
            return 2 * cost
        return cost / GPU_SPEED_UP if on_gpu and self.learner.validation == "holdout" else cost
