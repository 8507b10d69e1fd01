"""A frozen pretrained encoder's vector for each example."""

import numpy as np
import pyarrow as pa

from upcurve.context import Context
from upcurve.pretrained.catalogue import ENCODERS, GRAPH
from upcurve.views.base import Centred, ExampleView, Extracted
from upcurve.views.specs import Embedding, Pixels

_TORCH_BATCH = 128


class EmbeddingView(Centred, ExampleView):
    dtype = np.float16

    def __init__(self, spec: Embedding, context: Context) -> None:
        self.shape = (ENCODERS[spec.encoder].width,)
        self._grid = spec.grid.open(context)
        self._cores = context.cores
        self._runtime = (_Graph if spec.runtime == "onnx" else _Module)(spec, context)

    def extract(self, table: pa.Table) -> Extracted:
        grids, readable = self._grid.extract(table)
        if isinstance(self._runtime, _Graph):
            return Extracted(
                self.gather(self._runtime.encode, grids, self._cores.count).values, readable
            )
        return Extracted(self._runtime.encode(grids).astype(self.dtype), readable)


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
        if isinstance(spec.grid, Pixels):  # A known size lets position embeddings be precomputed.
            for axis in ("height", "width"):
                options.add_free_dimension_override_by_name(axis, spec.grid.side)
        graph = context.encoders / spec.encoder / GRAPH
        self._session = onnxruntime.InferenceSession(
            graph.read_bytes(), options, providers=["CPUExecutionProvider"]
        )

    def encode(self, grid: np.ndarray) -> np.ndarray:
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
