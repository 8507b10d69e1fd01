"""A frozen MobileNetV3 and ridge. A video is the mean of four frames."""

import av
import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image
from protocol import read_heat
from scipy.special import softmax
from sklearn.linear_model import RidgeClassifierCV

BATCH, FRAMES = 16, 4


def pictures(file: str) -> list[Image.Image]:
    if heat.kind == "image":
        return [Image.open(file).convert("RGB")]
    with av.open(file) as clip:
        frames = list(clip.decode(video=0))
    return [frames[int(place)].to_image() for place in np.linspace(0, len(frames) - 1, FRAMES)]


@torch.inference_mode()
def embedded(files: pd.Series) -> np.ndarray:
    vectors = []
    for start in range(0, len(files), BATCH):
        batch = files[start : start + BATCH]
        pixels = torch.stack([transform(picture) for file in batch for picture in pictures(file)])
        output = encoder(pixels.contiguous(memory_format=torch.channels_last))
        vectors.append(output.unflatten(0, (len(batch), -1)).mean(dim=1))
    return torch.cat(vectors).numpy()


heat = read_heat()
encoder = timm.create_model("mobilenetv3_large_100.ra_in1k", pretrained=True, num_classes=0)
encoder = encoder.eval().to(memory_format=torch.channels_last)
# Tiny pictures gain too little from the encoder's own size to pay three times as much for it.
side = 224 if min(pictures(heat.train["file"][0])[0].size) > 64 else 128
transform = timm.data.create_transform(side, crop_pct=1, interpolation="bicubic")
model = RidgeClassifierCV(np.logspace(0, 4, 9))
model.fit(embedded(heat.train["file"]), heat.train["label"])
scores = model.decision_function(embedded(heat.test["file"]))
heat.answer(list(model.classes_), softmax(scores, axis=1))
