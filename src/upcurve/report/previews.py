"""One example as a person can take it in: a thumbnail, a trace, some text, a few values."""

import base64
import io
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from upcurve.data import images, media
from upcurve.data.dataset import Dataset
from upcurve.data.schema import MEDIA, TABULAR, Kind

_SIDE, _FRAMES, _POINTS, _CHANNELS = 192, 4, 120, 4
_MOST_VALUES, _MOST_OTHERS, _CHARACTERS = 5, 2, 280


@dataclass
class Preview:
    name: str
    #: As data URLs.
    pictures: list[str] = field(default_factory=list)
    #: For each sound or series, lines of values from 0 to 1.
    traces: list[list[list[float]]] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)


def preview(dataset: Dataset, row: int, columns: Sequence[str], base: Path) -> Preview:
    kinds = {used.name: used.kind for used in dataset.schema.used}
    shown = Preview(f"{'series' if dataset.schema.long_form else 'row'} {dataset.origins[row] + 1}")
    for name in [name for name in columns if kinds[name] in TABULAR][:_MOST_VALUES]:
        shown.values[name] = _value(dataset.table[name][row].as_py(), kinds[name])
    for name in [name for name in columns if kinds[name] in ("text", *MEDIA)][:_MOST_OTHERS]:
        cell = dataset.table[name].take([row])
        if kinds[name] == "text":
            text = cell[0].as_py()
            shown.texts.append(text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS))
        elif (reference := media.references(cell)[0]) is not None:
            if isinstance(reference, str):
                shown.name = os.path.relpath(reference, base)
            _add_media(shown, reference, kinds[name])
    return shown


def _value(value: str | float, kind: Kind) -> str:
    if isinstance(value, str):
        return value[:60] or "blank"
    if math.isnan(value):
        return "blank"
    if kind == "date":
        return str(np.datetime64(int(value), "s")).replace("T", " ").removesuffix(" 00:00:00")
    return f"{value:.0f}" if abs(value) >= 1e5 else f"{value:.6g}"


def _add_media(shown: Preview, reference: media.Reference, kind: Kind) -> None:
    from upcurve.data import audio, video

    if kind == "image" and (pixels := images.decode(reference, _SIDE)) is not None:
        shown.pictures.append(_data_url(pixels))
    elif kind == "video" and (frames := video.decode(reference, _FRAMES, _SIDE // 2)) is not None:
        shown.pictures.append(
            _data_url(np.vstack([np.hstack([*frames[i : i + 2]]) for i in (0, 2)]))
        )
    elif kind == "audio" and (samples := audio.decode(reference)) is not None:
        parts = np.array_split(samples, min(_POINTS, len(samples)))
        shown.traces.append(_lines(np.array([(part.min(), part.max()) for part in parts])))
    elif kind == "series" and len(steps := np.asarray(reference)):
        shown.traces.append(_lines(steps[:: 1 + len(steps) // _POINTS, :_CHANNELS]))


def _lines(steps: np.ndarray) -> list[list[float]]:
    steps = np.nan_to_num(steps)
    return ((steps - steps.min()) / (np.ptp(steps) or 1)).T.tolist()


def _data_url(pixels: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
