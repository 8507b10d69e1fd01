"""Images as a grid of pixels, or as a small matrix for the first model."""

import numpy as np
import pyarrow as pa

from upcurve.context import Context
from upcurve.data import images
from upcurve.views.base import Centred, ExampleView, Extracted
from upcurve.views.specs import Pixels

#: Decoding a smaller image is mostly Python, which threads only slow down.
_LEAST_SIDE_FOR_THREADS = 64


class PixelView(ExampleView):
    dtype = np.uint8

    def __init__(self, spec: Pixels, context: Context) -> None:
        self._spec, self._cores = spec, context.cores
        self.shape = (spec.side, spec.side, spec.channels)

    def extract(self, table: pa.Table) -> Extracted:
        references = images.references(table[self._spec.column].combine_chunks())
        threads = self._cores.count if self._spec.side >= _LEAST_SIDE_FOR_THREADS else 1
        return self.gather(self._decode, references, threads)

    def _decode(self, reference: images.Reference) -> np.ndarray | None:
        return images.decode(reference, self._spec.side, self._spec.channels)


class ThumbnailView(Centred, PixelView):
    """A few pixels, and how much there is of each colour."""

    def __init__(self, spec: Pixels, context: Context) -> None:
        super().__init__(spec, context)
        self._colours = 4**spec.channels
        self.shape = (spec.side**2 * spec.channels + self._colours,)

    def _decode(self, reference: images.Reference) -> np.ndarray | None:
        if (pixels := super()._decode(reference)) is None:
            return None
        colours = (pixels >> 6) @ 4 ** np.arange(self._spec.channels)
        shares = np.bincount(colours.ravel(), minlength=self._colours) / colours.size
        return np.concatenate([pixels.ravel(), 255 * np.sqrt(shares)])
