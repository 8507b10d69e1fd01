"""Images and video as a grid of pixels, or as a small matrix for the first model."""

import numpy as np
import pyarrow as pa

from upcurve.context import Context
from upcurve.data import images
from upcurve.data.media import Reference
from upcurve.data.raw import is_tensor, plain
from upcurve.views.base import Centred, DerivedView, Extracted, MediaView
from upcurve.views.specs import Frames, Pixels, Thumbnail


class PixelView(MediaView):
    dtype = np.uint8

    def __init__(self, spec: Pixels, context: Context) -> None:
        # Decoding a small image is mostly Python, which threads only slow down.
        super().__init__(spec.column, context, uses_threads=spec.side >= 64)
        self.shape = (spec.side, spec.side, spec.channels)

    def extract(self, table: pa.Table) -> Extracted:
        if is_tensor(column := table[self._column]) and self._cores.count == 1:
            pixels = images.decode_all(plain(column).to_numpy_ndarray(), *self.shape[1:])
            if pixels is not None:
                return Extracted(pixels, np.ones(len(pixels), bool))
        return super().extract(table)

    def see(self, reference: Reference) -> np.ndarray | None:
        return images.decode(reference, *self.shape[1:])


class FrameView(MediaView):
    dtype = np.uint8

    def __init__(self, spec: Frames, context: Context) -> None:
        super().__init__(spec.column, context)
        self.shape = (spec.count, spec.side, spec.side, 3)

    def see(self, reference: Reference) -> np.ndarray | None:
        from upcurve.data import video

        return video.decode(reference, *self.shape[:2])


class ThumbnailView(Centred, DerivedView):
    """A few pixels, and how much there is of each colour."""

    dtype = np.uint8

    def __init__(self, spec: Thumbnail, context: Context) -> None:
        super().__init__(spec.grid, context)
        self._colours = 4 ** self.grid.shape[-1]
        self.shape = (int(np.prod(self.grid.shape)) + self._colours,)

    def derive(self, grids: np.ndarray) -> np.ndarray:
        colours = ((grids >> 6) @ 4 ** np.arange(grids.shape[-1])).reshape(len(grids), -1)
        colours += self._colours * np.arange(len(grids))[:, None]
        counts = np.bincount(colours.ravel(), minlength=len(grids) * self._colours)
        counts = counts.reshape(len(grids), -1)
        return np.hstack([grids.reshape(len(grids), -1), 255 * np.sqrt(counts / colours.shape[1])])
