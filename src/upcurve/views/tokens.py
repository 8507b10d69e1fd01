"""Texts as a grid of an encoder's token numbers, padded with -1."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer

from upcurve.context import Context
from upcurve.pretrained.catalogue import TOKENIZER
from upcurve.views.base import ExampleView, Extracted
from upcurve.views.specs import Tokens

_MOST_CHARACTERS_A_TOKEN = 8


class TokenView(ExampleView):
    dtype = np.int32

    def __init__(self, spec: Tokens, context: Context) -> None:
        self._spec = spec
        self.shape = (spec.length,)
        self._tokenizer = Tokenizer.from_buffer(
            (context.encoders / spec.encoder / TOKENIZER).read_bytes()
        )
        self._tokenizer.enable_truncation(spec.length)
        self._tokenizer.no_padding()

    def extract(self, table: pa.Table) -> Extracted:
        enough = _MOST_CHARACTERS_A_TOKEN * self._spec.length
        texts = pc.utf8_slice_codeunits(table[self._spec.column], 0, enough).to_pylist()
        return self.gather(self._encode, texts, threads=1)

    def _encode(self, text: str) -> list[int]:
        tokens = self._tokenizer.encode(text).ids
        return tokens + [-1] * (self._spec.length - len(tokens))
