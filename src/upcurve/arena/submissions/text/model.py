"""The paper's text baseline: an integer for each word, an embedding layer and two dense layers."""

import string
import zlib

import numpy as np
from torch import nn

from upcurve.arena.submissions.layers import dense_layers
from upcurve.arena.submissions.network import NetworkBaseline
from upcurve.data.autodl.records import Record

_TOKENS, _WIDTH, _MOST_WORDS = 300, 48, 1 << 16


class Model(NetworkBaseline):
    takes = ("text",)
    rate = 1e-2

    def build(self) -> nn.Module:
        # Tokens that differ only in case or punctuation are one word. 0 is padding.
        vocabulary = self.metadata.channel_to_index_map
        words = (token.lower().strip(string.punctuation) or token for token in vocabulary)
        self._words = np.zeros(max(vocabulary.values()) + 1, np.int32)
        hashes = [zlib.crc32(word.encode()) % _MOST_WORDS + 1 for word in words]
        self._words[list(vocabulary.values())] = np.unique(hashes, return_inverse=True)[1] + 1
        embedding = nn.EmbeddingBag(self._words.max() + 1, _WIDTH, mode="mean", padding_idx=0)
        nn.init.normal_(embedding.weight, std=1e-3)
        norm = nn.BatchNorm1d(_WIDTH, momentum=0.3)
        return nn.Sequential(embedding, norm, *dense_layers(_WIDTH, self.metadata.output_dim))

    def features(self, record: Record) -> np.ndarray:
        """The distinct words of the text's opening."""
        words = np.unique(self._words[record.tensor()[:_TOKENS, 0, 0, 0].astype(int)])
        padded = np.zeros(_TOKENS, np.int32)
        padded[: len(words)] = words
        return padded
