"""The candidates worth trying, in order. They depend on the data's size and shape alone."""

from collections.abc import Iterator

from upcurve.data.schema import TABULAR, Kind, Profile
from upcurve.learners.specs import Liblinear, Mlp, Ridge, Trees
from upcurve.search.entry import Entry, Means, entry
from upcurve.search.families import KERNEL, Family, margin_learner
from upcurve.views.specs import AnyView, Embedding, NGrams, Table, any_sparse

Views = tuple[AnyView, ...]
#: With more columns than this, trees on all of them take too long to come first.
_WIDE = 600


def portfolio(profile: Profile, means: Means, prediction_cap: float | None = None) -> list[Entry]:
    shapes = [shape for shape in profile.shapes if shape.kind not in TABULAR]
    families = [Family(profile, shape, means).entries() for shape in shapes]
    entries = (
        families[0] if len(profile.shapes) == len(families) == 1 else _joined(profile, families)
    )
    first, *others = {entry.candidate: entry for entry in entries}.values()

    def may_be_quick_enough(entry: Entry) -> bool:
        """Estimates are rough, so a trial measures any that come near the cap."""
        seeing = sum(view.cost(profile) for view in entry.candidate.views)
        return prediction_cap is None or seeing < 2 * prediction_cap

    return [first, *filter(may_be_quick_enough, others)]


def _joined(profile: Profile, families: list[list[Entry]]) -> Iterator[Entry]:
    """A table, or several columns: all of them side by side, and then each on its own."""

    def names(kind: Kind) -> tuple[str, ...]:
        return tuple(shape.name for shape in profile.shapes if shape.kind == kind)

    columns = names("number"), names("category"), names("date")
    codes: Views = (Table(*columns, "codes"),) if any(columns) else ()
    scaled: Views = (Table(*columns, "scaled"),) if any(columns) else ()
    cheap = tuple(family[0].candidate.views[0] for family in families)
    rich = tuple(map(_richest_view, families))
    # Trees want few features, and linear models can take them all.
    few = tuple(NGrams(v.column, most_features=300) if isinstance(v, NGrams) else v for v in cheap)

    yield entry(
        scaled + cheap, Ridge(), min((f[0].least_rows for f in families), default=300), 3000
    )
    tabular = list(_tabular(profile, codes + few, scaled)) if codes else []
    yield from tabular[:2]
    if families:
        yield entry(scaled + cheap, margin_learner(profile) if any_sparse(cheap) else KERNEL, 300)
        yield entry(scaled + rich, Ridge() if any_sparse(rich) else KERNEL, 300)
    queues = [family[1:] for family in families] + [tabular[2:]]
    for rank in range(max(map(len, queues))):
        yield from (queue[rank] for queue in queues if rank < len(queue))


def _tabular(profile: Profile, codes: Views, scaled: Views) -> Iterator[Entry]:
    if sum(view.width(profile) for view in codes) > _WIDE and not any_sparse(codes):
        yield entry(codes, Trees(leaves=10, most_features=100))
    trees, kernel = entry(codes, Trees()), entry(scaled, Ridge(0.5, random_features=1024))
    # Trees are grown for each class, so with few rows and many classes they are slow to come.
    costs = [each.candidate.learning_cost(profile, profile.rows, False) for each in (kernel, trees)]
    if 3 * costs[0] < costs[1]:
        yield kernel
    yield trees
    yield entry(
        codes,
        Trees(rate=0.07, leaves=48, feature_share=0.3, row_share=0.8, splits_categories=False),
    )
    yield entry(codes, Trees(rate=0.07, leaves=10, feature_share=0.35, penalty=1))
    yield kernel
    yield entry(codes, Trees(rate=0.07, leaf_rows=5, feature_share=0.7, random_splits=True))
    yield entry(scaled, Mlp())
    yield entry(scaled, Ridge(0.01) if profile.task == "regression" else Liblinear("logistic", 0.3))
    yield entry(
        codes,
        Trees(rate=0.03, leaves=20, leaf_rows=8, feature_share=0.25, row_share=0.9, penalty=1),
    )


def _richest_view(family: list[Entry]) -> AnyView:
    """The first encoder's view or, where there is none, the first model's."""
    views = [entry.candidate.views[0] for entry in family]
    return next((view for view in views if isinstance(view, Embedding)), views[0])
