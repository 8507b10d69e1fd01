"""The settings and estimated costs of each view. These are plain data and import nothing heavy.

Costs are core-seconds for one example on a 2.4 GHz AVX2 core. They decide what is tried first;
once a candidate has run, its measured time takes over.
"""

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, ClassVar, Literal

from msgspec import Struct

from upcurve.context import Context
from upcurve.data.schema import Profile
from upcurve.pretrained.catalogue import CONFIG, ENCODERS, GRAPH, TOKENIZER, WEIGHTS

if TYPE_CHECKING:
    from upcurve.views.base import View


#: A cautious guess at how many cores one GPU is worth to a network.
GPU_SPEED_UP = 50


class ViewSpec(Struct, frozen=True, tag=True):
    implementation: ClassVar[str]
    is_sparse: ClassVar[bool] = False
    #: Dear enough that a job fills its cache a slice at a time, on every core that it is given.
    is_dear: ClassVar[bool] = False

    def open(self, context: Context) -> "View":
        return resolve_name(f"upcurve.views.{self.implementation}")(self, context)

    def describe(self) -> str:
        raise NotImplementedError

    def cost(self, profile: Profile) -> float:
        raise NotImplementedError

    def width(self, profile: Profile) -> float:
        """How many values one example has, not counting a sparse matrix's zeros."""
        raise NotImplementedError

    def files(self) -> tuple[str, ...]:
        """The encoder files that it reads."""
        return ()

    def sources(self) -> set[object]:
        """Views with equal sources show a learner much the same."""
        return {(self.is_sparse, getattr(self, "column", None))}

    def finds_damage(self) -> bool:
        """Whether it reads enough of a file to notice all that another view would."""
        return True


def any_sparse(views: Iterable[ViewSpec]) -> bool:
    """Whether these views, side by side, make a sparse matrix."""
    return any(view.is_sparse for view in views)


class Table(ViewSpec, frozen=True):
    implementation = "table:TableView"

    numbers: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    #: Raw numbers and category codes, for trees; or scaled numbers and one-hot columns.
    encoding: Literal["codes", "scaled"] = "codes"

    @property
    def most_one_hot(self) -> int:
        return max(40, 400 // max(1, len(self.categories)))

    def describe(self) -> str:
        return "table"

    def cost(self, profile: Profile) -> float:
        per_number = 1e-7 if self.encoding == "codes" else 2e-7
        return per_number * len(self.numbers) + 4e-7 * len(self.categories) + 2e-6 * len(self.dates)

    def width(self, profile: Profile) -> float:
        if self.encoding == "codes":
            # The words of a category that has few values seldom make features of their own.
            parts = sum(3 if profile.shape(name).size > 12 else 1 for name in self.categories)
            return len(self.numbers) + parts + 8 * len(self.dates)
        levels = sum(
            min(profile.shape(name).size, 2 * self.most_one_hot) for name in self.categories
        )
        return 2 * len(self.numbers) + levels + 16 * len(self.dates)


class NGrams(ViewSpec, frozen=True):
    implementation = "ngrams:NGramView"
    is_sparse = True

    column: str
    #: In a script without spaces, each character is a word.
    unit: Literal["word", "character"] = "word"
    sizes: tuple[int, ...] = (1, 2)
    #: How much of each text is read.
    characters: int = 10_000
    most_features: int = 1 << 18

    def describe(self) -> str:
        return f"{self.unit} {'+'.join(map(str, self.sizes))}-grams"

    def cost(self, profile: Profile) -> float:
        return 4e-8 * self._length(profile) + 8e-8 * self.width(profile)

    def width(self, profile: Profile) -> float:
        per_character = (
            0.8 if self.unit == "character" else 0.14 + profile.shape(self.column).non_ascii / 2
        )
        return min(self._length(profile) * per_character * len(self.sizes), self.most_features / 20)

    def _length(self, profile: Profile) -> float:
        return min(profile.shape(self.column).size, self.characters)


class Vectors(ViewSpec, frozen=True):
    implementation = "vectors:VectorView"
    is_sparse = True

    column: str
    #: As they are, for trees; each column on one scale; or as counts, with rows of length 1.
    encoding: Literal["raw", "scaled", "tfidf"] = "scaled"
    #: Beyond this many, the columns that the fewest rows fill are left out.
    most_features: int = 1 << 18

    def describe(self) -> str:
        return {"raw": "vectors", "scaled": "scaled vectors", "tfidf": "TF-IDF"}[self.encoding]

    def cost(self, profile: Profile) -> float:
        return 1.2e-7 * self.width(profile)

    def width(self, profile: Profile) -> float:
        return min(profile.shape(self.column).size, self.most_features)


class Grid(ViewSpec, frozen=True):
    """A tensor with locality: `axes` axes of places, then one of channels."""

    axes: ClassVar[int] = 1

    column: str

    def places(self, profile: Profile) -> float:
        raise NotImplementedError

    def depth(self) -> int:
        """Its number of channels."""
        return getattr(self, "channels", 1)

    def width(self, profile: Profile) -> float:
        return self.places(profile) * self.depth()


class Tokens(Grid, frozen=True):
    implementation = "tokens:TokenView"

    encoder: str
    length: int = 128

    def describe(self) -> str:
        return "tokens"

    def cost(self, profile: Profile) -> float:
        return 3e-5 + 2e-6 * self.places(profile)

    def places(self, profile: Profile) -> float:
        shape = profile.shape(self.column)
        return min(self.length, 2 + shape.size * (0.24 + 0.4 * shape.non_ascii))

    def files(self) -> tuple[str, ...]:
        return (f"{self.encoder}/{TOKENIZER}",)


class Words(Grid, frozen=True):
    """A text's first words, each hashed to a number below `vocabulary`. 0 is padding."""

    implementation = "ngrams:WordView"
    vocabulary: ClassVar[int] = 1 << 14

    length: int = 64

    def describe(self) -> str:
        return "words"

    def cost(self, profile: Profile) -> float:
        return 2e-6 + 2e-7 * self.length

    def places(self, profile: Profile) -> float:
        return self.length


class Pixels(Grid, frozen=True):
    implementation = "pixels:PixelView"
    axes = 2

    side: int
    channels: int = 3

    def describe(self) -> str:
        return f"{self.side} px"

    def cost(self, profile: Profile) -> float:
        return 1.5e-4 + 6e-9 * profile.shape(self.column).size ** 2 + 2e-8 * self.side**2

    def places(self, profile: Profile) -> float:
        return self.side**2


class Frames(Grid, frozen=True):
    implementation = "pixels:FrameView"
    axes = 3
    channels: ClassVar[int] = 3

    count: int
    side: int

    def describe(self) -> str:
        return f"{self.count} x {self.side} px"

    def cost(self, profile: Profile) -> float:
        decoded = profile.shape(self.column).size * (0.05 if self.count == 1 else 1)
        return 1.5e-3 + 4e-9 * decoded + 2e-4 * self.count

    def places(self, profile: Profile) -> float:
        return self.count * self.side**2

    def finds_damage(self) -> bool:
        return self.count > 1


class Steps(Grid, frozen=True):
    """A grid whose one axis is time."""

    steps: int

    def places(self, profile: Profile) -> float:
        return self.steps


class Series(Steps, frozen=True):
    implementation = "sequences:SeriesView"

    channels: int
    #: Whether the last channel holds the series' own length, which stretching it would hide.
    is_timed: bool = False

    def describe(self) -> str:
        return "series"

    def cost(self, profile: Profile) -> float:
        return 1e-4 + 1e-5 * self.channels


class Spectrogram(Steps, frozen=True):
    implementation = "sound:SpectrogramView"

    channels: int = 80
    #: How many frames of 10 ms are averaged into a step.
    stride: int = 1

    def describe(self) -> str:
        return f"{self.steps * self.stride / 100:g} s of mels"

    def cost(self, profile: Profile) -> float:
        return 1.5e-3 + 1e-3 * profile.shape(self.column).size + 5e-6 * self.steps * self.stride


class Prosody(Steps, frozen=True):
    """Each step is 20 ms."""

    implementation = "sound:ProsodyView"
    channels: ClassVar[int] = 6

    def describe(self) -> str:
        return "pitch and loudness"

    def cost(self, profile: Profile) -> float:
        return 1.5e-3 + 1e-3 * profile.shape(self.column).size + 3e-5 * self.steps


class Motion(Steps, frozen=True):
    implementation = "motion:MotionView"
    channels: ClassVar[int] = 6

    steps: int = 23

    def describe(self) -> str:
        return "motion"

    def cost(self, profile: Profile) -> float:
        return Frames(self.column, self.steps, 48).cost(profile) + 1.5e-4 * self.steps


class Derived(ViewSpec, frozen=True):
    """A matrix that is computed from a grid."""

    is_dear: ClassVar[bool] = True
    #: Whether decoding the grid is most of its cost, and other views start from the same.
    shares_grid: ClassVar[bool] = False

    grid: Grid

    def sources(self) -> set[object]:
        return {(type(self), type(self.grid), self.grid.column)}

    def finds_damage(self) -> bool:
        return self.grid.finds_damage()


class Thumbnail(Derived, frozen=True):
    implementation = "pixels:ThumbnailView"

    grid: Pixels | Frames

    def describe(self) -> str:
        return "thumbnails"

    def cost(self, profile: Profile) -> float:
        return self.grid.cost(profile)

    def width(self, profile: Profile) -> float:
        return self.grid.width(profile) + 64


class Intervals(Derived, frozen=True):
    implementation = "sequences:IntervalView"
    shares_grid = True

    grid: Series | Spectrogram | Prosody | Motion
    levels: int = 3

    def describe(self) -> str:
        return f"statistics of {self.grid.describe()}"

    def cost(self, profile: Profile) -> float:
        return self.grid.cost(profile) + 2e-8 * self.levels * self.grid.width(profile)

    def width(self, profile: Profile) -> float:
        return self.grid.depth() * (4 * 2**self.levels - 2)


class Convolutions(Derived, frozen=True):
    implementation = "sequences:ConvolutionView"
    shares_grid = True

    grid: Series | Spectrogram | Motion
    kernels: int = 1024
    seed: int = 0

    def describe(self) -> str:
        return f"random convolutions of {self.grid.describe()}"

    def cost(self, profile: Profile) -> float:
        per_response = 5e-9 + 4e-10 * self.grid.depth()
        return self.grid.cost(profile) + self.kernels * self.grid.steps * per_response

    def width(self, profile: Profile) -> float:
        return 3 * self.kernels


class Embedding(Derived, frozen=True):
    """A frozen encoder's output. For several frames: its mean, and its trend over time."""

    implementation = "embedding:EmbeddingView"

    grid: Pixels | Tokens | Frames | Spectrogram
    encoder: str
    #: The ONNX graph is the faster on a CPU, and PyTorch on a GPU.
    runtime: Literal["onnx", "torch"] = "onnx"

    def describe(self) -> str:
        return f"{self.encoder} of {self.grid.describe()}"

    def cost(self, profile: Profile) -> float:
        encoding = ENCODERS[self.encoder].unit_cost * self.grid.places(profile)
        return self.grid.cost(profile) + encoding / (GPU_SPEED_UP if self.runtime == "torch" else 1)

    def width(self, profile: Profile | None = None) -> int:
        has_trend = isinstance(self.grid, Frames) and self.grid.count > 1
        return ENCODERS[self.encoder].width * (1 + has_trend)

    def sources(self) -> set[object]:
        return {(self.encoder, self.grid.column)}

    def files(self) -> tuple[str, ...]:
        own = (GRAPH,) if self.runtime == "onnx" else (CONFIG, WEIGHTS)
        return (*self.grid.files(), *(f"{self.encoder}/{file}" for file in own))


AnyView = (
    Table
    | NGrams
    | Vectors
    | Tokens
    | Words
    | Pixels
    | Frames
    | Series
    | Spectrogram
    | Thumbnail
    | Intervals
    | Convolutions
    | Embedding
)
