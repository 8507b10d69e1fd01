"""The encoders that Upcurve uses. Every licence here allows commercial use."""

from dataclasses import dataclass
from typing import Literal

CONFIG, WEIGHTS, TOKENIZER, GRAPH = (
    "config.json",
    "model.safetensors",
    "tokenizer.json",
    "model.onnx",
)


@dataclass(frozen=True)
class Encoder:
    hub_name: str
    licence: str
    takes: Literal["pixels", "tokens", "mels"]
    width: int
    #: Core-seconds for each pixel, token or 10 ms, through the ONNX graph on a 2.4 GHz AVX2 core.
    unit_cost: float
    #: Transformers run 1.6 times faster in int8 at the same score. Convolutions do not.
    quantised: bool = True
    #: Adam's peak rate in fine-tuning.
    tuning_rate: float = 5e-5
    #: For sound, the layers before which neighbouring steps are averaged, to halve the work.
    halvings: tuple[int, ...] = ()

    @property
    def hub_files(self) -> tuple[str, ...]:
        return (CONFIG, WEIGHTS, TOKENIZER) if self.takes == "tokens" else (CONFIG, WEIGHTS)


ENCODERS = {
    "mobilenet": Encoder(
        "timm/mobilenetv3_large_100.ra_in1k", "Apache-2.0", "pixels", 1280, 1.8e-7, False, 6e-4
    ),
    "dino-small": Encoder("facebook/dinov2-small", "Apache-2.0", "pixels", 768, 1.8e-6, True, 2e-5),
    "dino-base": Encoder("facebook/dinov2-base", "Apache-2.0", "pixels", 1536, 6.5e-6, True, 1e-5),
    "minilm": Encoder(
        "sentence-transformers/all-MiniLM-L6-v2", "Apache-2.0", "tokens", 384, 1.9e-4, True, 1e-4
    ),
    "mpnet": Encoder(
        "sentence-transformers/all-mpnet-base-v2", "Apache-2.0", "tokens", 768, 1.3e-3
    ),
    "minilm-multilingual": Encoder(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "Apache-2.0",
        "tokens",
        384,
        3.8e-4,
    ),
    "whisper-tiny": Encoder(
        "openai/whisper-tiny", "Apache-2.0", "mels", 2304, 6.5e-5, True, 1e-4, halvings=(2, 3)
    ),
    "whisper-base": Encoder("openai/whisper-base", "Apache-2.0", "mels", 3072, 1.9e-4),
}
