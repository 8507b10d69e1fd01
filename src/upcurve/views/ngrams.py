"""TF-IDF of hashed word or character n-grams, in any script.

The hashing runs over whole batches of code points in NumPy, so no Python object is made for a word.
"""

import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from upcurve.context import Context, Rows, State
from upcurve.views.base import ExampleView, Extracted, View
from upcurve.views.specs import NGrams, Words

_BITS = 21
_MULTIPLIER = np.uint32(0x9E3779B1)
#: Batches this small stay in the processor's cache, and a row number fits beside a hash in 32 bits.
_BATCH_CHARACTERS, _BATCH_ROWS = 1 << 17, 1 << (32 - _BITS)
#: How much text is read for each word that is wanted.
_WORD_CHARACTERS = 16
_GAP, _LETTER, _ALONE, _UNKNOWN = range(4)
_POWERS = np.cumprod(np.full(64, _MULTIPLIER), dtype=np.uint32)
#: Thai, Lao, Tibetan and Myanmar; Khmer; kana and Chinese characters.
_UNSPACED = ((0x0E00, 0x109F), (0x1780, 0x17FF), (0x3040, 0x9FFF), (0x20000, 0x3FFFF))


class NGramView(View):
    def __init__(self, spec: NGrams, context: Context) -> None:
        self._spec = spec

    def extract(self, table: pa.Table) -> Extracted:
        texts = pc.utf8_slice_codeunits(table[self._spec.column], 0, self._spec.characters)
        lengths = pc.binary_length(texts).to_numpy() + _BATCH_CHARACTERS // _BATCH_ROWS + 1
        starts = np.flatnonzero(np.diff(np.cumsum(lengths) // _BATCH_CHARACTERS, prepend=-1))
        ends = [*starts[1:], len(texts)]
        batches = [self._count(texts[a:b].to_pylist()) for a, b in zip(starts, ends, strict=True)]
        return Extracted(sparse.vstack(batches, format="csr"), np.ones(len(texts), bool))

    def fit(self, values: Rows) -> tuple[State, Rows]:
        documents = np.bincount(values.indices, minlength=1 << _BITS)
        at_least = np.cumsum(np.bincount(documents, minlength=2)[::-1])[::-1]
        least = 1 + int((at_least[1:] > self._spec.most_features).sum())
        grams = np.flatnonzero(documents >= least) if documents.max() >= least else np.zeros(1, int)
        idf = 1 + np.log((1 + values.shape[0]) / (1 + documents[grams]))
        state = {"grams": grams.astype(np.int32), "idf": idf.astype(np.float32)}
        return state, self.transform(state, values)

    def transform(self, state: State, values: Rows) -> Rows:
        features = values[:, state["grams"]]
        features.data *= state["idf"][features.indices]
        sizes = np.diff(features.indptr)
        lengths = np.sqrt(np.add.reduceat(features.data**2, features.indptr[:-1][sizes > 0]))
        features.data /= np.repeat(lengths, sizes[sizes > 0])
        return features

    def _count(self, texts: list[str]) -> sparse.csr_matrix:
        units, rows = _units(texts, self._spec.unit)
        keys, grams = [], _scramble(units + np.uint32(1))
        for size in range(1, max(self._spec.sizes) + 1):
            if size > 1:
                grams = _scramble(grams[:-1] + units[size - 1 :])
            if size in self._spec.sizes:
                first, last = rows[: len(grams)], rows[size - 1 :]
                keys.append((first << _BITS | grams >> (32 - _BITS))[first == last])
        ordered = np.sort(np.concatenate(keys))
        runs = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]][: len(ordered)])
        distinct, counts = ordered[runs], np.diff(runs, append=len(ordered))
        pointers = np.searchsorted(distinct >> _BITS, np.arange(len(texts) + 1, dtype=np.uint32))
        columns = (distinct & ((1 << _BITS) - 1)).astype(np.int32)
        weights = 1 + np.log(counts, dtype=np.float32)
        return sparse.csr_matrix((weights, columns, pointers), shape=(len(texts), 1 << _BITS))


class WordView(ExampleView):
    dtype = np.int32

    def __init__(self, spec: Words, context: Context) -> None:
        self._spec, self.shape = spec, (spec.length, 1)

    def extract(self, table: pa.Table) -> Extracted:
        length = self._spec.length
        texts = pc.utf8_slice_codeunits(table[self._spec.column], 0, _WORD_CHARACTERS * length)
        words, rows = _units(texts.to_pylist(), "word")
        numbers = 1 + _scramble(words) % (self._spec.vocabulary - 1)
        places = np.arange(len(rows)) - np.searchsorted(rows, rows)
        values, fits = np.zeros((len(texts), *self.shape), self.dtype), places < length
        values[rows[fits], places[fits], 0] = numbers[fits]
        return Extracted(values, np.ones(len(texts), bool))


def _units(texts: list[str], unit: str) -> tuple[np.ndarray, np.ndarray]:
    """The code points or the words' hashes of all the texts, and the text that each is in."""
    padded = [f" {unicodedata.normalize('NFKC', text).lower()} " for text in texts]
    if unit == "character":
        padded = [f" {' '.join(text.split())} " for text in padded]
    units = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32)
    row_ends = np.cumsum([len(text) for text in padded])
    if unit == "word":
        units, starts = _words(units)
        row_ends = np.searchsorted(starts, row_ends)
    return units, np.repeat(np.arange(len(texts), dtype=np.uint32), np.diff(row_ends, prepend=0))


def _words(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A hash of each word, and where it starts. `codes` begins and ends with a space."""
    roles = _roles(codes)
    follows_letter = np.r_[False, roles[:-1] == _LETTER]
    starts = np.flatnonzero((roles == _ALONE) | ((roles == _LETTER) & ~follows_letter))
    if len(starts) == 0:
        return codes[:0], starts
    offsets = np.arange(starts[0], len(codes), dtype=np.int32)
    offsets -= np.repeat(starts.astype(np.int32), np.diff(starts, append=len(codes)))
    terms = (codes * (roles != _GAP))[starts[0] :] * _POWERS.take(offsets & 63)
    return np.add.reduceat(terms, starts - starts[0], dtype=np.uint32), starts


def _roles(codes: np.ndarray) -> np.ndarray:
    table = _role_table()
    roles = table.take(codes)
    if roles.max() == _UNKNOWN:
        for code in set(codes[roles == _UNKNOWN].tolist()):
            table[code] = _role(code)
        roles = table.take(codes)
    return roles


@cache
def _role_table() -> np.ndarray:
    return np.full(0x110000, _UNKNOWN, np.uint8)


def _role(code: int) -> int:
    category = unicodedata.category(chr(code))
    if category[0] in "LMN" or code == ord("_"):
        return _ALONE if any(low <= code <= high for low, high in _UNSPACED) else _LETTER
    return _ALONE if category in ("So", "Sc") or chr(code) in "!?" else _GAP


def _scramble(hashes: np.ndarray) -> np.ndarray:
    hashes = hashes * _MULTIPLIER
    return (hashes ^ hashes >> 15) * _MULTIPLIER
