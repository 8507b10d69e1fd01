"""A frozen pretrained encoder's vector for each example."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from upcurve.context import Context
from upcurve.pretrained.catalogue import GRAPH
from upcurve.views.base import Centred, DerivedView
from upcurve.views.specs import Embedding, Frames, Pixels

_TORCH_BATCH = 128


class EmbeddingView(Centred, DerivedView):
    dtype = np.float16

    def __init__(self, spec: Embedding, context: Context) -> None:
        super().__init__(spec.grid, context)
        self.shape, self._has_frames = (spec.width(),), isinstance(spec.grid, Frames)
        self._encode = (_Graph if spec.runtime == "onnx" else _Module)(spec, context).encode

    def derive(self, grids: np.ndarray) -> np.ndarray:
        if not self._has_frames:
            return self._encode(grids)
        clips, count = grids.shape[:2]
        vectors = self._encode(grids.reshape(-1, *grids.shape[2:])).reshape(clips, count, -1)
        # The trend changes sign when a clip is reversed, which a mean never shows.
        pooling = np.array([np.ones(count), np.linspace(-1, 1, count)][: min(count, 2)]) / count
        return (pooling @ vectors).reshape(clips, -1)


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
        self._cores = context.cores
        graph = context.encoders / spec.encoder / GRAPH
        self._session = onnxruntime.InferenceSession(
            graph.read_bytes(), options, providers=["CPUExecutionProvider"]
        )

    def encode(self, grids: np.ndarray) -> np.ndarray:
        with ThreadPoolExecutor(self._cores.count) as pool:
            return np.array(list(pool.map(self._encode_one, grids)))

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
