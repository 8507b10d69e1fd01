"""Whisper's smallest encoder, frozen and cut down to clips of one second, and ridge."""

import av
import numpy as np
import pandas as pd
import torch
from protocol import read_heat
from scipy.special import softmax
from sklearn.linear_model import RidgeClassifierCV
from transformers import WhisperFeatureExtractor, WhisperModel

BATCH, RATE, POSITIONS = 32, 16_000, 50


def samples(file: str) -> np.ndarray:
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(file) as clip:
        frames = [part for frame in clip.decode(audio=0) for part in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


@torch.inference_mode()
def embedded(files: pd.Series) -> np.ndarray:
    vectors = []
    for start in range(0, len(files), BATCH):
        clips = [samples(file) for file in files[start : start + BATCH]]
        mels = extractor(clips, sampling_rate=RATE, return_tensors="pt").input_features
        vectors.append(encoder(mels).last_hidden_state.mean(dim=1))
    return torch.cat(vectors).numpy()


heat = read_heat()
extractor = WhisperFeatureExtractor(chunk_length=1)
encoder = WhisperModel.from_pretrained("openai/whisper-tiny").encoder.eval()
encoder.config.max_source_positions = POSITIONS
positions = encoder.embed_positions.weight[:POSITIONS]
encoder.embed_positions = torch.nn.Embedding.from_pretrained(positions)
model = RidgeClassifierCV(np.logspace(-1, 3, 9))
model.fit(embedded(heat.train["file"]), heat.train["label"])
scores = model.decision_function(embedded(heat.test["file"]))
heat.answer(list(model.classes_), softmax(scores, axis=1))
