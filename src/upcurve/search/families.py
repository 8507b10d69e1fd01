"""What to try on one column of each kind, in order. The first entry is the first model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from upcurve.data.schema import Kind, Profile, Shape
from upcurve.learners.graph import Graph
from upcurve.learners.specs import (
    AnyLearner,
    ConvNet,
    FineTune,
    Liblinear,
    Mlp,
    NaiveBayes,
    Ridge,
    Trees,
)
from upcurve.search.entry import Entry, Means, entry, ladder
from upcurve.views.specs import (
    Convolutions,
    Embedding,
    Frames,
    Grid,
    Intervals,
    Motion,
    NGrams,
    Pixels,
    Prosody,
    Series,
    Spectrogram,
    Thumbnail,
    Tokens,
    Vectors,
    Words,
)

KERNEL = Ridge(penalty=0.4, random_features=2048)


def _network_ladder(grid: Grid) -> list[ConvNet]:
    """From the cheapest to the best."""
    vocabulary = grid.vocabulary if isinstance(grid, Words) else 0
    graph = partial(Graph.of_stages, kernel=5 if grid.axes == 1 else 3, vocabulary=vocabulary)
    return [
        ConvNet(graph(24, 40, 48)),
        ConvNet(graph(48, 72, 96)),
        ConvNet(graph(64, 112, 144), epochs=40),
        ConvNet(graph(64, 256, 256, stride=1), epochs=30),
        ConvNet(graph(128, 384, 512, stride=1), shift=0.12, cutout=0.35, epochs=60),
    ]


def margin_learner(profile: Profile) -> AnyLearner:
    """The best linear learner for n-grams."""
    if profile.task == "regression":
        return Ridge(penalty=2)
    return Liblinear("logistic", penalty=0.3) if profile.task == "multilabel" else Liblinear()


@dataclass(frozen=True)
class Family:
    profile: Profile
    shape: Shape
    means: Means

    def entries(self) -> list[Entry]:
        entries = _BY_KIND[self.shape.kind](self)
        return [e for e in entries if self.means.pretrained or not e.candidate.files()]

    def text(self) -> Iterator[Entry]:
        name, rows, linear = self.shape.name, self.profile.rows, margin_learner(self.profile)
        is_long, is_unspaced = self.shape.size > 400, self.shape.non_ascii > 0.5
        sizes = (4,) if is_long else (2, 3) if is_unspaced else (2, 4)
        words, characters = NGrams(name), NGrams(name, "character", sizes, characters=2000)
        openings = NGrams(name, sizes=(1,) if is_long else (1, 2), characters=2000)
        small = "minilm" if self.shape.non_ascii < 0.005 else "minilm-multilingual"
        frozen = self._frozen(Tokens(name, small), small, 200)

        yield entry(openings, Ridge(1), 300, most_rows=3000)
        yield entry(words if is_long or is_unspaced else characters, linear)
        yield entry(words, NaiveBayes() if self.profile.task == "class" else Ridge(1))
        yield frozen
        yield entry((words, characters), linear)
        yield from ladder(frozen, entry(frozen.candidate.views, Mlp(epochs=12), rows))
        yield from ladder(frozen, entry(Tokens(name, small), FineTune(small), rows // 4))
        if small == "minilm":
            tokens = Tokens(name, "mpnet", 256 if self.means.has_gpu else 128)
            tuned = entry(tokens, FineTune("mpnet"), rows // 4)
            yield from ladder(frozen, self._frozen(tokens, "mpnet", 2000), tuned)
        # From scratch, a network seldom comes near the n-grams, let alone an encoder.
        if self.means.searches or not self.means.pretrained:
            yield from self._networks(Words(name, 32 if self.shape.size < 120 else 128))

    def vector(self) -> Iterator[Entry]:
        name, linear = self.shape.name, margin_learner(self.profile)
        scaled, counts = Vectors(name), Vectors(name, "tfidf")
        raw = Vectors(name, "raw", most_features=4000)

        yield entry(scaled, Ridge(1), 300, most_rows=3000)
        yield entry(counts, linear)
        yield entry(raw, Trees(feature_share=0.3))
        yield entry(scaled, linear)
        yield entry(counts, Ridge(0.5))
        yield entry(raw, Trees(rate=0.07, leaves=10, leaf_rows=5, feature_share=0.2, penalty=1))

    def image(self) -> Iterator[Entry]:
        name, side, channels = self.shape.name, round(self.shape.size), self.shape.channels
        mobile = self._frozen(Pixels(name, 128), "mobilenet", 300)
        dino = self._frozen(Pixels(name, 112), "dino-small", 100)
        sharper = self._frozen(Pixels(name, 168), "dino-small", 400)
        sharpest = [self._frozen(Pixels(name, 224), e, 600) for e in ("dino-small", "dino-base")]
        thumbnail = Thumbnail(Pixels(name, min(14, side), channels))

        yield entry(thumbnail, Ridge(1, random_features=512), 300, most_rows=1500)
        yield from (mobile, dino)
        yield from self._networks(
            Pixels(name, min(max(side, 8), 64 if self.means.has_gpu else 32), channels)
        )
        yield from ladder(mobile, entry(Pixels(name, 128), FineTune("mobilenet")))
        yield from ladder(dino, sharper, *sharpest)
        yield from ladder(sharper, entry(Pixels(name, 168), FineTune("dino-small")))

    def audio(self) -> Iterator[Entry]:
        name = self.shape.name
        steps = 20 * round(5 * min(max(self.shape.size, 0.4), 10))  # Of 10 ms.
        stride = 2 if steps <= 400 else 4
        mels = Spectrogram(name, steps // stride, 40, stride)
        brief, whole = Spectrogram(name, min(steps, 300)), Spectrogram(name, steps)
        whisper = self._frozen(brief, "whisper-tiny", 150)

        yield entry(Intervals(mels), Ridge(0.3), 100, most_rows=600)
        yield whisper
        yield entry(Convolutions(mels), Ridge(0.1), 300)
        # What is said happens at some moment. A texture, or a tone of voice, lasts throughout.
        yield entry(
            (Intervals(mels, levels=1), Intervals(Prosody(name, steps // 2), 2)), KERNEL, 300
        )
        yield from self._networks(mels)
        longer = [self._frozen(whole, "whisper-tiny", 400)] if whole != brief else []
        yield from ladder(whisper, *longer, self._frozen(whole, "whisper-base", 800))
        yield from ladder(whisper, entry(brief, FineTune("whisper-tiny")))

    def video(self) -> Iterator[Entry]:
        def frozen(encoder: str, count: int, side: int, least_rows: int) -> Entry:
            return self._frozen(Frames(name, count, side), encoder, least_rows)

        name = self.shape.name
        mobile, dino = frozen("mobilenet", 1, 128, 200), frozen("dino-small", 1, 168, 250)
        motion = entry(Intervals(Motion(name), levels=1), Ridge(0.3, random_features=512), 150)

        yield entry(Thumbnail(Frames(name, 2, 8)), Ridge(1), 60, most_rows=400)
        yield from (mobile, motion)
        # For what is in a clip, sharper frames do more than further frames.
        yield from ladder(mobile, frozen("mobilenet", 2, 224, 250))
        yield from ladder(mobile, dino)
        yield from ladder(motion, entry(Convolutions(Motion(name), 512), Ridge(0.3), 300))
        yield entry(Thumbnail(Frames(name, 4, 8)), KERNEL, 200)
        yield from self._networks(
            Frames(name, 16, 64) if self.means.has_gpu else Frames(name, 8, 32)
        )
        more = ((2, 224), (4, 224), (8, 224))
        yield from ladder(dino, *(frozen("dino-small", *size, 400) for size in more))

    def series(self) -> Iterator[Entry]:
        shape = self.shape
        steps = max(8, min(round(shape.size), 512, 32_768 // shape.channels))
        grid = Series(shape.name, steps, shape.channels + shape.is_uneven, shape.is_uneven)

        yield entry(Intervals(grid), Ridge(0.1), 200, most_rows=2000)
        yield entry(Convolutions(grid), Ridge(0.03), 300)
        yield entry(Intervals(grid, levels=4), Ridge(0.1, random_features=2048))
        yield entry(Intervals(grid), Trees(feature_share=0.1, random_splits=True))
        yield from self._networks(grid)
        yield entry(Convolutions(grid, kernels=4096, seed=1), Ridge(0.03))

    def _frozen(
        self, grid: Pixels | Tokens | Frames | Spectrogram, encoder: str, least_rows: int
    ) -> Entry:
        view = Embedding(grid, encoder, "torch" if self.means.has_gpu else "onnx")
        return entry(view, KERNEL, max(least_rows, min(4 * self.profile.outputs, 4 * least_rows)))

    def _networks(self, grid: Pixels | Frames | Spectrogram | Series | Words) -> Iterator[Entry]:
        """The largest network that the budget can train well, then the larger ones."""
        entries = [entry(grid, network) for network in _network_ladder(grid)]
        rows = max(self.profile.rows, 15_000)  # A few rows are seen many times over.
        two_epochs = [
            e.candidate.learning_cost(self.profile, rows, self.means.has_gpu) for e in entries
        ]
        first = max(0, sum(2.5 * cost < self.means.work for cost in two_epochs) - 1)
        yield entries[first]
        yield from ladder(*entries[first:])


_BY_KIND: dict[Kind, Callable[[Family], Iterator[Entry]]] = {
    "text": Family.text,
    "vector": Family.vector,
    "image": Family.image,
    "audio": Family.audio,
    "video": Family.video,
    "series": Family.series,
}
