"""The folder, shared by all of a user's runs, that holds each encoder's files."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from upcurve.errors import UpcurveError
from upcurve.files import atomically, link_or_copy
from upcurve.pretrained.catalogue import ENCODERS


def store_folder() -> Path:
    """The number changes whenever a graph does, so that no stale one is found."""
    return Path(os.environ.get("UPCURVE_CACHE") or user_cache_path("upcurve")) / "encoders-2"


def stored_files(store: Path) -> frozenset[str]:
    """Names such as `minilm/model.onnx`. A file that is listed is whole."""
    return frozenset(f"{path.parent.name}/{path.name}" for path in store.glob("*/[!.]*"))


def download(name: str, store: Path) -> None:
    from huggingface_hub import hf_hub_download

    encoder = ENCODERS[name]
    for file in encoder.hub_files:
        if (store / name / file).exists():
            continue
        try:
            cached = hf_hub_download(encoder.hub_name, file)
        except Exception as error:  # The hub's client raises its HTTP library's errors as well.
            raise UpcurveError(
                f"Cannot download {encoder.hub_name} ({type(error).__name__})."
            ) from error
        with atomically(store / name / file) as draft:
            link_or_copy(os.path.realpath(cached), str(draft))
