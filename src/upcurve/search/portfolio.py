"""The candidates worth trying, in order. They depend on the data's size and shape alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from upcurve.data.schema import TABULAR, Kind, Profile, Shape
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
from upcurve.model.candidate import Candidate
from upcurve.views.specs import AnyView, Embedding, NGrams, Pixels, Table, Thumbnail, Tokens

#: Widths and stem stride, from the cheapest to the best.
_NETWORKS = (
    ConvNet((16, 32, 64)),
    ConvNet((32, 64, 128)),
    ConvNet((32, 96, 160), epochs=40),
    ConvNet((64, 256, 256), stride=1, epochs=30),
    ConvNet((128, 384, 512), stride=1, shift=0.12, cutout=0.35, epochs=60),
)
_TREES = (
    Trees(),
    Trees(rate=0.07, leaves=10, feature_share=0.35, penalty=1),
    Trees(rate=0.05, leaves=48, feature_share=0.3, row_share=0.8, splits_categories=False),
    Trees(rate=0.07, leaf_rows=5, feature_share=0.7, random_splits=True),
    Trees(rate=0.03, leaves=20, leaf_rows=8, feature_share=0.25, row_share=0.9, penalty=1),
)
_KERNEL = Ridge(penalty=0.4, random_features=2048)


@dataclass(frozen=True)
class Entry:
    candidate: Candidate
    #: Its first trial would say too little on fewer rows than this.
    least_rows: int = 1000
    #: Set on a model that is there only to be first.
    most_rows: int | None = None
    #: A cheaper candidate of the same family, which has to do well before this one is tried.
    after: Candidate | None = None


@dataclass(frozen=True)
class Means:
    #: Core-seconds in the whole budget.
    work: float
    has_gpu: bool
    pretrained: bool

    @property
    def runtime(self) -> Literal["onnx", "torch"]:
        return "torch" if self.has_gpu else "onnx"


def portfolio(profile: Profile, means: Means) -> list[Entry]:
    families = [
        list(_FAMILIES[shape.kind](profile, shape, means))
        for shape in profile.shapes
        if shape.kind in _FAMILIES
    ]
    has_table = any(shape.kind in TABULAR for shape in profile.shapes)
    if len(families) == 1 and not has_table:
        entries = families[0]
    else:
        entries = list(_joined(profile, families, has_table))
    return list({entry.candidate: entry for entry in entries}.values())


def _entry(
    views: AnyView | tuple[AnyView, ...], learner: AnyLearner, least_rows: int = 1000
) -> Entry:
    return Entry(Candidate(views if isinstance(views, tuple) else (views,), learner), least_rows)


def _ladder(*entries: Entry) -> Iterator[Entry]:
    """Each entry waits for the one before it."""
    yield entries[0]
    for lower, entry in zip(entries, entries[1:], strict=False):
        yield replace(entry, after=lower.candidate)


def _margin_learner(profile: Profile) -> AnyLearner:
    """The best linear learner for n-grams."""
    if profile.task == "regression":
        return Ridge(penalty=2)
    return Liblinear("logistic", penalty=0.3) if profile.task == "multilabel" else Liblinear()


def _text(profile: Profile, shape: Shape, means: Means) -> Iterator[Entry]:
    name, is_long = shape.name, shape.size > 400
    words, linear = NGrams(name), _margin_learner(profile)
    characters = NGrams(
        name,
        "character",
        (4,) if is_long else (2, 3) if shape.non_ascii > 0.5 else (2, 4),
        characters=2000,
    )
    first = _entry(NGrams(name, sizes=(1,) if is_long else (1, 2), characters=2000), Ridge(1), 300)
    yield replace(first, most_rows=3000)
    yield _entry(words if is_long or shape.non_ascii > 0.5 else characters, linear)
    yield _entry(words, NaiveBayes() if profile.task == "class" else Ridge(1))
    if means.pretrained:
        small = "minilm" if shape.non_ascii < 0.005 else "minilm-multilingual"
        tokens, large = Tokens(name, small), Tokens(name, "mpnet", 256 if means.has_gpu else 128)
        frozen = _entry(Embedding(tokens, small, means.runtime), _KERNEL, 200)
        yield frozen
    yield _entry((words, characters), linear)
    if means.pretrained:
        yield replace(_entry(tokens, FineTune(small), profile.rows // 4), after=frozen.candidate)
        if small == "minilm":
            better = _entry(Embedding(large, "mpnet", means.runtime), _KERNEL, 2000)
            yield from _ladder(frozen, better, _entry(large, FineTune("mpnet"), profile.rows // 4))


def _images(profile: Profile, shape: Shape, means: Means) -> Iterator[Entry]:
    def frozen(encoder: str, side: int, least_rows: int) -> Entry:
        view = Embedding(Pixels(shape.name, side), encoder, means.runtime)
        return _entry(view, _KERNEL, max(least_rows, 4 * profile.outputs))

    def tuned(encoder: str, side: int) -> Entry:
        return _entry(Pixels(shape.name, side), FineTune(encoder))

    thumbnail = Thumbnail(shape.name, min(14, round(shape.size)), shape.channels)
    yield replace(_entry(thumbnail, Ridge(1, random_features=512), 300), most_rows=1500)
    mobile, dino = frozen("mobilenet", 128, 300), frozen("dino-small", 112, 100)
    if means.pretrained:
        yield from (mobile, dino)
    pixels = Pixels(
        shape.name, int(min(max(shape.size, 8), 64 if means.has_gpu else 32)), shape.channels
    )
    yield from _networks(profile, pixels, means)
    if means.pretrained:
        sharper = frozen("dino-small", 168, 400), frozen("dino-small", 224, 600)
        yield from _ladder(mobile, tuned("mobilenet", 128))
        yield from _ladder(dino, *sharper, frozen("dino-base", 224, 600))
        yield from _ladder(sharper[0], tuned("dino-small", 224 if means.has_gpu else 168))


def _networks(profile: Profile, grid: AnyView, means: Means) -> Iterator[Entry]:
    """The largest network that the budget can train well, then the larger ones."""
    entries = [_entry(grid, network) for network in _NETWORKS]
    costs = [
        e.candidate.learning_cost(profile, max(profile.rows, 15_000), means.has_gpu)
        for e in entries
    ]
    # `learning_cost` is for two epochs.
    yield from _ladder(*entries[max(0, sum(2 * cost < means.work for cost in costs) - 1) :])


def _joined(profile: Profile, families: list[list[Entry]], has_table: bool) -> Iterator[Entry]:
    """A table, or several columns: all of them side by side, and then each on its own."""

    def names(kind: Kind) -> tuple[str, ...]:
        return tuple(shape.name for shape in profile.shapes if shape.kind == kind)

    columns = names("number"), names("category"), names("date")
    codes, scaled = ((Table(*columns, e),) if has_table else () for e in ("codes", "scaled"))
    cheap = tuple(family[0].candidate.views[0] for family in families)
    # Trees and the MLP want a few dense features, and linear models can take them all.
    few = tuple(NGrams(v.column, most_features=300) if isinstance(v, NGrams) else v for v in cheap)
    rich = tuple(
        _first_embedding(family) or view for family, view in zip(families, cheap, strict=True)
    )

    yield replace(_entry(scaled + cheap, Ridge(), 300), most_rows=3000)
    if has_table:
        yield from (_entry(codes + few, trees) for trees in _TREES[:2])
    if families:
        yield _entry(scaled + cheap, _margin_learner(profile))
        yield _entry(scaled + rich, Ridge() if any(v.is_sparse for v in rich) else _KERNEL, 300)
    for rank in range(max(map(len, families), default=0)):
        yield from (family[rank] for family in families if 0 < rank < len(family))
        if rank == 2 and has_table:
            yield from _table_only(profile, codes + few, scaled)
    if not families:
        yield from _table_only(profile, codes, scaled)


def _table_only(
    profile: Profile, codes: tuple[AnyView, ...], scaled: tuple[AnyView, ...]
) -> Iterator[Entry]:
    yield _entry(codes, _TREES[2])
    yield _entry(scaled, Ridge(0.5, random_features=1024))
    yield _entry(codes, _TREES[3])
    yield _entry(scaled, Mlp())
    yield _entry(scaled, Ridge(0.1) if profile.task == "regression" else Liblinear("logistic", 0.3))
    yield _entry(codes, _TREES[4])


def _first_embedding(family: list[Entry]) -> AnyView | None:
    views = (entry.candidate.views[0] for entry in family)
    return next((view for view in views if isinstance(view, Embedding)), None)


_FAMILIES = {"text": _text, "image": _images}
