"""The settings and estimated costs of each learner. These are plain data and import nothing heavy.

Costs are core-seconds for one fit on a 2.4 GHz AVX2 core.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from msgspec import Struct

from upcurve.context import Context
from upcurve.data.schema import Target
from upcurve.learners.graph import Graph
from upcurve.pretrained.catalogue import CONFIG, ENCODERS, WEIGHTS

if TYPE_CHECKING:
    from upcurve.learners.base import Learner


Validation = Literal["refit", "bag", "holdout"]


class Size(NamedTuple):
    rows: int
    #: Values in one example, not counting a sparse matrix's zeros.
    width: float
    outputs: int
    is_sparse: bool = False
    #: Of a grid.
    channels: int = 1
    axes: int = 0


class LearnerSpec(Struct, frozen=True, tag=True):
    implementation: ClassVar[str]
    #: How its rows are split. "refit": validate, then fit once more on all rows. "bag": average one
    #: model for each fold. "holdout": one fixed split, so that a network can go on training.
    validation: ClassVar[Validation]
    #: Core-seconds to import its library.
    import_cost: ClassVar[float] = 0.2
    #: Modules that training needs and predicting does not.
    training_imports: ClassVar[tuple[str, ...]] = ()

    def open(self, target: Target, context: Context) -> "Learner":
        return resolve_name(f"upcurve.learners.{self.implementation}")(self, target, context)

    def describe(self) -> str:
        raise NotImplementedError

    def cost(self, size: Size) -> float:
        """The least time in which it learns something useful from that much data."""
        raise NotImplementedError

    def memory(self, size: Size) -> float:
        """Peak bytes, the features included."""
        return size.rows * (size.width * (48 if size.is_sparse else 16) + 32 * size.outputs)

    def files(self) -> tuple[str, ...]:
        """The encoder files that a fitted model reads."""
        return ()

    def starting_files(self) -> tuple[str, ...]:
        """The encoder files that only training reads."""
        return ()


class Ridge(LearnerSpec, frozen=True):
    implementation = "ridge:RidgeLearner"
    validation = "refit"

    #: On a dense matrix this is the least, and the held-out rows may raise it.
    penalty: float = 0.5
    #: Random nonlinear features to add to a dense matrix. They stand in for a kernel.
    random_features: int = 0

    def describe(self) -> str:
        return "kernel ridge" if self.random_features else "ridge"

    def cost(self, size: Size) -> float:
        if size.is_sparse:
            return size.rows * size.width * (4e-8 + 4e-9 * size.outputs)
        width = size.width + self.random_features
        least = min(size.rows, width)
        flops = size.rows * (width * least + 2 * size.width * self.random_features) + least**3 / 2
        return 0.01 + flops / 5e10 + 1e-8 * size.rows * width


class Liblinear(LearnerSpec, frozen=True):
    implementation = "liblinear:LiblinearLearner"
    validation = "refit"
    import_cost = 0.8
    training_imports = ("sklearn.svm",)

    loss: Literal["hinge", "logistic"] = "hinge"
    penalty: float = 1.0

    def describe(self) -> str:
        return "linear SVM" if self.loss == "hinge" else "logistic regression"

    def cost(self, size: Size) -> float:
        return (
            size.rows * (size.width + 20) * size.outputs * (9e-9 if self.loss == "hinge" else 2e-8)
        )


class NaiveBayes(LearnerSpec, frozen=True):
    """For counts, and not for regression."""

    implementation = "bayes:NaiveBayesLearner"
    validation = "refit"

    smoothing: float = 0.02

    def describe(self) -> str:
        return "naive Bayes"

    def cost(self, size: Size) -> float:
        return size.rows * size.width * (4e-8 + 2e-9 * size.outputs)


class Trees(LearnerSpec, frozen=True):
    implementation = "trees:TreeLearner"
    validation = "bag"

    rate: float = 0.1
    #: Rounds times the rate, where too few rows are held out to stop early on.
    length: float = 8.0
    leaves: int = 31
    #: The fewest rows in a leaf, where the data is large enough for it.
    leaf_rows: int = 20
    feature_share: float = 0.5
    row_share: float = 1.0
    penalty: float = 3.0
    bins: int = 1023
    #: Split a category into any two sets of values, and not only at a rank of frequency.
    splits_categories: bool = True
    random_splits: bool = False
    #: Above 0, it sees only this many columns: those that correlate most with the target.
    most_features: int = 0

    def describe(self) -> str:
        return "extra trees" if self.random_splits else "boosted trees"

    def cost(self, size: Size) -> float:
        trees = 14 / self.rate * (1 if size.outputs == 2 else size.outputs)
        per_width = 2e-9 * size.rows + 2e-7 * self.leaves
        width = min(size.width, self.most_features or size.width)
        screening = 2e-8 * size.rows * (size.width - width)
        return screening + trees * (
            6e-8 * size.rows + per_width * width * (4 if size.is_sparse else 1)
        )


class Network(LearnerSpec, frozen=True):
    validation: ClassVar[Validation] = "holdout"
    import_cost = 2.5

    def memory(self, size: Size) -> float:
        return size.rows * (3 * size.width + 16 * size.outputs)


class Mlp(Network, frozen=True):
    implementation = "mlp:MlpLearner"
    validation = "bag"

    width: int = 256
    depth: int = 2
    dropout: float = 0.15
    rate: float = 3e-3
    epochs: int = 20

    def describe(self) -> str:
        return "MLP"

    def cost(self, size: Size) -> float:
        weights = self.width * (size.width + (self.depth - 1) * self.width + size.outputs)
        return 0.5 + self.epochs * size.rows * (8e-6 + weights * 1.6e-10)

    memory = LearnerSpec.memory


class ConvNet(Network, frozen=True):
    implementation = "convnet:ConvNetLearner"

    graph: Graph = Graph.of_stages(24, 40, 48)
    rate: float = 0.15
    #: The largest random shift, and the side of an erased block, as shares of each axis.
    shift: float = 0.06
    cutout: float = 0.0
    epochs: int = 30

    def describe(self) -> str:
        return f"network {self.graph.describe()}"

    def cost(self, size: Size) -> float:
        products = self.graph.products(size.width / size.channels, size.channels, size.axes)
        return 2 * size.rows * (1e-4 + products * 7.5e-11)


class FineTune(Network, frozen=True):
    implementation = "finetune:FineTuneLearner"
    import_cost = 7.0

    encoder: str
    #: Multiplies the encoder's own rate.
    rate: float = 1.0
    epochs: int = 6

    def describe(self) -> str:
        return f"fine-tuned {self.encoder}"

    def cost(self, size: Size) -> float:
        return 2 * size.rows * 6 * ENCODERS[self.encoder].unit_cost * size.width / size.channels

    def files(self) -> tuple[str, ...]:
        return (f"{self.encoder}/{CONFIG}",)

    def starting_files(self) -> tuple[str, ...]:
        return (f"{self.encoder}/{WEIGHTS}",)


AnyLearner = Ridge | Liblinear | NaiveBayes | Trees | Mlp | ConvNet | FineTune
