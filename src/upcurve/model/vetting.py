"""Encoder files may come from a stranger, and the libraries that open them obey what they say."""

import re
from typing import Any

import msgspec

from upcurve.errors import InputError
from upcurve.pretrained.catalogue import CONFIG, ENCODERS, GRAPH

_MODEL_TYPES = ("bert", "dinov2", "mpnet", "whisper")
_WORDED_SETTINGS = ("activation_function", "hidden_act", "position_embedding_type")


def check_name(name: str) -> None:
    if (encoder := name.rpartition("/")[0]) not in ENCODERS:
        raise InputError(f"The model needs an encoder that this Upcurve lacks: {encoder!r}.")


def vetted(name: str, content: bytes) -> bytes:
    """The file, with nothing left in it that could lead to other files or to code."""
    encoder, _, file = name.rpartition("/")
    # A tensor at any depth may name a file as its source, but only under this key.
    if file == GRAPH and b"location" in content:
        raise InputError(f"The model's {name!r} refers to other files, which none of ours does.")
    if file == CONFIG:
        config = msgspec.json.decode(content, type=dict[str, Any])
        return msgspec.json.encode(_sizes(config) | _architecture(encoder, config))
    return content


def _sizes(config: dict[str, Any]) -> dict[str, Any]:
    """Other settings can name a repository, a kernel to download or a pickle to load."""
    return {
        key: value
        for key, value in config.items()
        if (isinstance(value, int | float) and not key.startswith("_"))
        or (key in _WORDED_SETTINGS and re.fullmatch(r"\w+", str(value)))
    }


def _architecture(encoder: str, config: dict[str, Any]) -> dict[str, Any]:
    publisher, _, model = ENCODERS[encoder].hub_name.partition("/")
    if publisher == "timm":
        return {"architecture": model.partition(".")[0], "pretrained_cfg": {}}
    if (model_type := config.get("model_type")) not in _MODEL_TYPES:
        raise InputError(f"The model's {encoder!r} has the unknown type {model_type!r}.")
    return {"model_type": model_type}
