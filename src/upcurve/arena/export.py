"""Results as rows for meta-learning: one for each point of each curve."""

from collections.abc import Iterator

from msgspec import structs

from upcurve.arena.results import Result


def table_rows(result: Result) -> Iterator[dict[str, object]]:
    """A run with no curve still has a row: that it failed is worth learning too."""
    traits, limits, curve = structs.asdict(result.dataset), result.limits, result.curve
    run = {
        "dataset": traits.pop("name"),
        **traits,
        "solution": result.submission,
        "began": result.began,
        "budget": limits.seconds,
        "cores": limits.cores,
        "memory": limits.memory,
        "gpu": limits.gpu,
        "status": result.status.value,
        "alc": curve and curve.alc,
        "alc_paper": curve and curve.alc_paper,
    }
    points: list[tuple] = (
        list(zip(curve.times, curve.nauc, curve.bac, strict=True)) if curve else []
    )
    for point in points or [(None, None, None)]:
        yield run | dict(zip(("seconds", "nauc", "bac"), point, strict=True))
