"""Turning downloaded weights into the ONNX graph that runs on a CPU. Done once for each user."""

import logging
import tempfile
import warnings
from pathlib import Path

import torch
from onnxruntime.quantization import quantize_dynamic

from upcurve.files import atomically
from upcurve.pretrained.backbone import load_backbone
from upcurve.pretrained.catalogue import ENCODERS, GRAPH


def convert(name: str, store: Path) -> None:
    encoder = ENCODERS[name]
    if encoder.takes == "pixels":
        example, axes = torch.zeros(1, 112, 112, 3, dtype=torch.uint8), {1: "height", 2: "width"}
    elif encoder.takes == "mels":
        example, axes = torch.zeros(1, 100, 80, dtype=torch.float16), {1: "length"}
    else:
        example, axes = torch.full((1, 12), 100, dtype=torch.int32), {1: "length"}
    with (
        atomically(store / name / GRAPH) as draft,
        tempfile.TemporaryDirectory() as scratch,
        warnings.catch_warnings(action="ignore"),
    ):
        exported = Path(scratch, GRAPH) if encoder.quantised else draft
        torch.onnx.export(
            load_backbone(name, store),
            (example,),
            str(exported),
            input_names=["input"],
            dynamic_axes={"input": axes},
            opset_version=18,
            dynamo=False,  # Tracing takes a second or two, several times less than Dynamo.
        )
        if encoder.quantised:
            logging.disable(logging.WARNING)
            # Seven-bit weights: with eight, sums overflow on processors that lack VNNI.
            quantize_dynamic(
                exported, draft, ["MatMul", "Gather"], per_channel=True, reduce_range=True
            )
            logging.disable(logging.NOTSET)
