"""Video as a sequence of how things move, which says little of how they look."""

import numpy as np

from upcurve.context import Context
from upcurve.data import video
from upcurve.data.media import Reference
from upcurve.views.base import MediaView
from upcurve.views.specs import Motion

_SIDE = 48


class MotionView(MediaView):
    """Statistics of coarse optical flow (Lucas and Kanade) between evenly spaced frames."""

    dtype = np.float16

    def __init__(self, spec: Motion, context: Context) -> None:
        super().__init__(spec.column, context)
        self.shape = (spec.steps, spec.channels)

    def see(self, reference: Reference) -> np.ndarray | None:
        if (frames := video.decode(reference, self.shape[0] + 1, _SIDE, channels=1)) is None:
            return None
        across, down = _flow(frames[..., 0].astype(np.float32))
        speed = np.hypot(across, down).mean(axis=(1, 2))
        directions = [part.mean(axis=(1, 2)) for part in (across, down, abs(across), abs(down))]
        relative = [direction / (speed.mean() + 1e-3) for direction in directions]
        return np.column_stack([5 * speed, np.log(speed + 1e-3) / 2 + 1, *relative])


def _flow(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pixels moved across and down at each step, less the camera's own movement."""
    # In log brightness, a dark clip moves as much as a bright one.
    frames = _blur(np.log(frames + 0.15 * frames.mean() + 1), 0.8)
    frames -= frames.mean(axis=(1, 2), keepdims=True)
    frames /= frames.std() + 1e-3
    change = np.diff(frames, axis=0)
    dy, dx = np.gradient((frames[1:] + frames[:-1]) / 2, axis=(1, 2))
    xx, xy, yy, xt, yt = _blur(np.array([dx * dx, dx * dy, dy * dy, dx * change, dy * change]), 2.5)
    xx, yy = xx + 0.003, yy + 0.003  # Where nothing has an edge, nothing moves.
    flow = np.array([xy * yt - yy * xt, xy * xt - xx * yt]) / (xx * yy - xy * xy)
    across, down = flow - np.median(flow[..., ::3, ::3], axis=(2, 3), keepdims=True)
    return across, down


def _blur(frames: np.ndarray, sigma: float) -> np.ndarray:
    places = np.arange(_SIDE, dtype=np.float32)
    weights = np.exp(-np.minimum(((places[:, None] - places) / sigma) ** 2 / 2, 30))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights @ frames @ weights.T
