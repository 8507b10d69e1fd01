"""Finding clips that were cut from one recording.

Across a split they let a model score by recognising the scene, which fails on any new recording.
"""

import numpy as np
import pyarrow as pa

from upcurve.data import media, video
from upcurve.threads import in_threads

#: This costs one frame of every clip before the first model, so larger collections go without.
_MOST_CLIPS, _MOST_PIXELS = 1500, 2e8
_SIDE = 16
#: Clips share a scene if they are more alike than all but this share of pairs with unlike labels.
_CHANCE = 0.05
#: Leave some of each label's clips outside its largest scene, to learn from while that is held out.
_LARGEST_SHARE = 0.75
#: With larger scenes, the first hundred rows would no longer be a fair sample.
_LARGEST_SCENE = 16


def find_scenes(column: pa.Array, strata: np.ndarray, threads: int) -> np.ndarray | None:
    """A number for each clip, equal among clips with like labels and like first frames."""
    if len(column) > _MOST_CLIPS or column.null_count or len(set(strata)) < 2:
        return None
    clips = [clip for clip in media.references(column) if clip is not None]
    if sum(map(video.frame_pixels, clips[:5])) / 5 * len(clips) > _MOST_PIXELS:
        return None
    from scipy.cluster.hierarchy import linkage

    frames = in_threads(lambda clip: video.decode(clip, 1, _SIDE), clips, threads)
    looks = np.sqrt(
        [np.zeros(3 * _SIDE**2) if f is None else f.ravel() for f in frames], dtype=np.float32
    )
    looks -= looks.mean(axis=1, keepdims=True)
    looks /= np.linalg.norm(looks, axis=1, keepdims=True) + 1e-6
    distances = np.maximum(1 - looks @ looks.T, 0)
    threshold = np.quantile(distances[strata[:, None] != strata], _CHANCE)

    scenes = np.arange(len(clips))
    for rows in (np.flatnonzero(strata == stratum) for stratum in np.unique(strata)):
        if len(rows) < 3:
            continue
        merges = linkage(distances[np.ix_(rows, rows)][np.triu_indices(len(rows), 1)], "average")
        largest = min(_LARGEST_SCENE, _LARGEST_SHARE * len(rows))
        clusters = [[row] for row in rows]
        for one, other, distance, size in merges:
            clusters.append(clusters[int(one)] + clusters[int(other)])
            if distance < threshold and size <= largest:
                scenes[clusters[-1]] = clusters[-1][0]
    return scenes
