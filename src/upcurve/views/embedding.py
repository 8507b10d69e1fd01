"""A frozen pretrained encoder's vector for each example."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from upcurve.allowance import Cores
from upcurve.context import Context
from upcurve.pretrained.catalogue import GRAPH
from upcurve.threads import in_threads
from upcurve.views.base import Centred, DerivedView, Extracted
from upcurve.views.specs import Embedding, Frames, Pixels

_TORCH_BATCH = 128
_MOST_ROWS_A_TURN = 8


class EmbeddingView(Centred, DerivedView):
    dtype = np.float16

    def __init__(self, spec: Embedding, context: Context) -> None:
        is_graph = spec.runtime == "onnx"
        # A graph runs on one thread, so this view shares out the cores. PyTorch does so itself.
        self._cores = context.cores if is_graph else Cores(1)
        super().__init__(spec.grid, replace(context, cores=Cores(1)) if is_graph else context)
        self.shape, self._has_frames = (spec.width(),), isinstance(spec.grid, Frames)
        self._encode = (_Graph if is_graph else _Module)(spec, context).encode

    def extract(self, table: pa.Table) -> Extracted:
        """Each thread takes a few rows all the way: one decodes while another's graph runs."""
        threads = min(self._cores.count, len(table))
        if threads < 2:
            return super().extract(table)
        step = min(_MOST_ROWS_A_TURN, max(1, len(table) // (4 * threads)))

        def turn(start: int) -> Extracted:
            grids, readable = self.grid.extract(table[start : start + step])
            vectors = self._vectors(grids, self._cores.count // threads)
            return Extracted(vectors.astype(self.dtype), readable)

        parts = in_threads(turn, range(0, len(table), step), threads)
        return Extracted(*map(np.concatenate, zip(*parts, strict=True)))

    def derive(self, grids: np.ndarray) -> np.ndarray:
        return self._vectors(grids, self._cores.count)

    def _vectors(self, grids: np.ndarray, threads: int) -> np.ndarray:
        inputs = grids.reshape(-1, *grids.shape[2:]) if self._has_frames else grids
        shares = np.array_split(inputs, min(threads, len(inputs)))
        vectors = np.concatenate(in_threads(self._encode, shares, threads))
        if not self._has_frames:
            return vectors
        clips, count = grids.shape[:2]
        # The trend changes sign when a clip is reversed, which a mean never shows.
        pooling = np.array([np.ones(count), np.linspace(-1, 1, count)][: min(count, 2)]) / count
        return (pooling @ vectors.reshape(clips, count, -1)).reshape(clips, -1)


class _Graph:
    """Encodes one example at a time.

    Int8 activations are scaled by the range of the whole input, so in a batch one example would
    change another's result. Alone, it needs no padding either, and threads scale perfectly.
    """

    def __init__(self, spec: Embedding, context: Context) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        if isinstance(spec.grid, Pixels | Frames):  # Position embeddings are then precomputed.
            for axis in ("height", "width"):
                options.add_free_dimension_override_by_name(axis, spec.grid.side)
        graph = context.encoders / spec.encoder / GRAPH
        self._session = onnxruntime.InferenceSession(
            graph.read_bytes(), options, providers=["CPUExecutionProvider"]
        )

    def encode(self, grids: np.ndarray) -> np.ndarray:
        return np.array([self._encode_one(grid) for grid in grids])

    def _encode_one(self, grid: np.ndarray) -> np.ndarray:
        unpadded = grid[grid >= 0] if grid.ndim == 1 else grid
        return self._session.run(None, {"input": unpadded[None]})[0][0]


class _Module:
    def __init__(self, spec: Embedding, context: Context) -> None:
        from upcurve.devices import device_of
        from upcurve.pretrained.backbone import load_backbone

        self._device = device_of(context.gpu)
        self._backbone = load_backbone(spec.encoder, context.encoders).to(self._device)

    def encode(self, grids: np.ndarray) -> np.ndarray:
        import torch

        from upcurve.devices import mixed_precision

        with torch.inference_mode(), mixed_precision(self._device):
            batches = torch.from_numpy(grids).to(self._device).split(_TORCH_BATCH)
            return torch.cat([self._backbone(batch) for batch in batches]).float().cpu().numpy()
