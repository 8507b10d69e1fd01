"""The settings and estimated costs of each view. These are plain data and import nothing heavy.

Costs are core-seconds for one example on a 2.4 GHz AVX2 core. They decide what is tried first;
once a candidate has run, its measured time takes over.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, ClassVar, Literal

from msgspec import Struct

from upcurve.context import Context
from upcurve.data.schema import Profile
from upcurve.pretrained.catalogue import CONFIG, ENCODERS, GRAPH, TOKENIZER, WEIGHTS

if TYPE_CHECKING:
    from upcurve.views.base import View


class ViewSpec(Struct, frozen=True, tag=True):
    implementation: ClassVar[str]
    is_sparse: ClassVar[bool] = False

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


class Table(ViewSpec, frozen=True):
    implementation = "table:TableView"

    numbers: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    #: Raw numbers and category codes, for trees; or scaled numbers and one-hot columns.
    encoding: Literal["codes", "scaled"] = "codes"

    def describe(self) -> str:
        return "table"

    def cost(self, profile: Profile) -> float:
        return 1e-7 * len(self.numbers) + 4e-7 * len(self.categories) + 2e-6 * len(self.dates)

    def width(self, profile: Profile) -> float:
        if self.encoding == "codes":
            return len(self.numbers) + 3 * len(self.categories) + 8 * len(self.dates)
        levels = sum(min(profile.shape(name).size, 40) for name in self.categories)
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


class Tokens(ViewSpec, frozen=True):
    implementation = "tokens:TokenView"

    column: str
    encoder: str
    length: int = 128

    def describe(self) -> str:
        return f"{self.length} tokens"

    def cost(self, profile: Profile) -> float:
        return 3e-5 + 2e-6 * self.width(profile)

    def width(self, profile: Profile) -> float:
        shape = profile.shape(self.column)
        return min(self.length, 2 + shape.size * (0.24 + 0.4 * shape.non_ascii))

    def files(self) -> tuple[str, ...]:
        return (f"{self.encoder}/{TOKENIZER}",)


class Pixels(ViewSpec, frozen=True):
    implementation = "pixels:PixelView"

    column: str
    side: int
    channels: int = 3

    def describe(self) -> str:
        return f"{self.side} px"

    def cost(self, profile: Profile) -> float:
        return 1.5e-4 + 6e-9 * profile.shape(self.column).size ** 2 + 2e-8 * self.side**2

    def width(self, profile: Profile) -> float:
        return self.side**2 * self.channels


class Thumbnail(Pixels, frozen=True):
    implementation = "pixels:ThumbnailView"

    def describe(self) -> str:
        return "thumbnails"


class Embedding(ViewSpec, frozen=True):
    """A frozen encoder's output for a grid."""

    implementation = "embedding:EmbeddingView"

    grid: Pixels | Tokens
    encoder: str
    #: The ONNX graph is the faster on a CPU, and PyTorch on a GPU.
    runtime: Literal["onnx", "torch"] = "onnx"

    def describe(self) -> str:
        return f"{self.encoder} at {self.grid.describe()}"

    def cost(self, profile: Profile) -> float:
        speed_up = GPU_SPEED_UP if self.runtime == "torch" else 1
        encoding = encoder_cost(self.encoder, self.grid.width(profile))
        return self.grid.cost(profile) + encoding / speed_up

    def width(self, profile: Profile) -> float:
        return ENCODERS[self.encoder].width

    def sources(self) -> set[object]:
        return {(self.encoder, self.grid.column)}

    def files(self) -> tuple[str, ...]:
        own = (GRAPH,) if self.runtime == "onnx" else (CONFIG, WEIGHTS)
        return (*self.grid.files(), *(f"{self.encoder}/{file}" for file in own))


#: A cautious guess at how many cores one GPU is worth to a network.
GPU_SPEED_UP = 50


def encoder_cost(name: str, values: float) -> float:
    """Core-seconds to encode one grid of that many values."""
    encoder = ENCODERS[name]
    return encoder.unit_cost * (values / 3 if encoder.takes == "pixels" else values)


AnyView = Table | NGrams | Tokens | Pixels | Thumbnail | Embedding
