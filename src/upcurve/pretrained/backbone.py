"""An encoder as a PyTorch module: from a batch of raw pixels, tokens or mels to one vector each."""

from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from upcurve.pretrained.catalogue import ENCODERS

_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def load_backbone(name: str, store: Path, with_weights: bool = True) -> nn.Module:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = store / name
    if with_weights:
        model = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False
        )
    else:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        model = transformers.AutoModel.from_config(config, trust_remote_code=False)
    encoder = ENCODERS[name]
    if encoder.takes == "mels":
        return _OnMels(model, encoder.halvings).eval()
    return (_OnPixels if encoder.takes == "pixels" else _OnTokens)(model).eval()


class _OnPixels(nn.Module):
    """Takes (batch, height, width, 3) values from 0 to 255."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("mean", 255 * torch.tensor(_IMAGENET_MEAN))
        self.register_buffer("deviation", 255 * torch.tensor(_IMAGENET_DEVIATION))

    def forward(self, pixels: Tensor) -> Tensor:
        # Channels first: ONNX Runtime is slow to broadcast along a last axis of three.
        planes = pixels.float().permute(0, 3, 1, 2) - self.mean[:, None, None]
        output = self.model(pixel_values=planes / self.deviation[:, None, None])
        states = output.last_hidden_state
        if states.ndim == 4:
            return output.pooler_output
        return torch.cat([states[:, 0], states[:, 1:].mean(dim=1)], dim=1)


class _OnTokens(nn.Module):
    """Takes (batch, length) token numbers, padded at the end with -1."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor) -> Tensor:
        if torch.jit.is_tracing():  # The exported graph takes one text at a time, unpadded.
            return self.model(input_ids=tokens.long()).last_hidden_state.mean(dim=1)
        tokens = tokens[:, : int((tokens >= 0).sum(dim=1).max())].long()
        mask = tokens >= 0
        states = self.model(input_ids=tokens.clamp(min=0), attention_mask=mask).last_hidden_state
        return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)


class _OnMels(nn.Module):
    """Whisper's encoder on (batch, steps, 80) log mels, without its usual padding to 30 s."""

    def __init__(self, model: Any, halvings: tuple[int, ...]) -> None:
        super().__init__()
        self.encoder, self._halvings = model.encoder, halvings

    def forward(self, mels: Tensor) -> Tensor:
        states = mels.float().transpose(1, 2)
        for convolution in (self.encoder.conv1, self.encoder.conv2):
            states = functional.gelu(convolution(states))
        states = states.transpose(1, 2)
        layers = [
            states + self.encoder.embed_positions(torch.arange(states.shape[1], device=mels.device))
        ]
        for number, layer in enumerate(self.encoder.layers):
            states = _halved(layers[-1]) if number in self._halvings else layers[-1]
            layers.append(layer(states, None))
        early, *late = (
            functional.layer_norm(layers[i], [self.encoder.config.d_model]) for i in (1, -2, -1)
        )
        # The first layer knows timbre, and the last two know words.
        pooled = [early.mean(dim=1), early.std(dim=1)]
        return torch.cat(
            pooled + [pool(s, dim=1) for s in late for pool in (torch.mean, torch.amax)], dim=1
        )


def _halved(states: Tensor) -> Tensor:
    return functional.avg_pool1d(states.transpose(1, 2), 2, ceil_mode=True).transpose(1, 2)
