"""A text file, a block at a time: unpacked, as UTF-8, and cut between lines."""

import codecs
import io
import lzma
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO

import pyarrow as pa

from upcurve.data import limits
from upcurve.errors import InputError

BLOCK_BYTES = 1 << 22
#: By the bytes that each begins with.
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], IO[bytes]]] = {
    rb"\x1f\x8b": partial(pa.CompressedInputStream, compression="gzip"),
    rb"BZh\d1AY": partial(pa.CompressedInputStream, compression="bz2"),
    rb"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
    rb"\x04\x22\x4d\x18": partial(pa.CompressedInputStream, compression="lz4"),
    rb"\xfd7zXZ": lzma.open,
}
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "gb18030", "big5", "cp932", "cp949"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
)
#: A few accents fit several encodings. These are the commonest, so another has to fit far better.
_ODDS = {"Windows-1252": 2.5, "Windows-1254": 2.4}
_AS_SPACES = bytes.maketrans(b',;"', b"   ")


def unpacked(file: io.BufferedReader) -> Iterator[bytes]:
    """The content of a file that its first bytes may show to be compressed."""
    start = file.peek(8)
    opened = (opener(file) for magic, opener in _DECOMPRESSORS.items() if re.match(magic, start))
    stream, size = next(opened, file), 0
    while block := stream.read(BLOCK_BYTES):
        size += len(block)
        if file.seekable():
            limits.check_unpacked(size, file.tell())
        yield block


def as_utf8(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The encoding is detected where the text first goes beyond ASCII, and then holds."""
    blocks = iter(blocks)
    for block in blocks:
        if block.isascii():
            yield block
            continue
        block += next(blocks, b"")  # The evidence may have been cut in two.
        decoder = codecs.getincrementaldecoder(_encoding(block))()
        try:
            yield decoder.decode(block).encode()
            yield from (decoder.decode(following).encode() for following in blocks)
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise InputError(f"It is not a text file in one encoding: {error}.") from error


def whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Blocks that each end with a line break."""
    rest = b""
    for block in blocks:
        rest += block
        if end := (rest.rfind(b"\n") + 1 or rest.rfind(b"\r", 0, -1) + 1):
            yield rest[:end]
            rest = rest[end:]
        limits.check_row(len(rest))
    if rest:
        yield rest + b"\n"


def _encoding(block: bytes) -> str:
    import chardet

    # ASCII says nothing about an encoding, and in a table it drowns what does.
    words = dict.fromkeys(w for w in block.translate(_AS_SPACES).split() if not w.isascii())
    found = chardet.detect_all(
        b" ".join(words), ignore_threshold=True, include_encodings=_ENCODINGS
    )
    best = max(found, key=lambda guess: guess["confidence"] * _ODDS.get(guess["encoding"] or "", 1))
    if not (encoding := best["encoding"] or "utf-8").startswith("Windows"):
        return encoding
    # Files that were joined may differ in encoding. As UTF-8, they are refused and not garbled.
    in_utf8 = sum(word.decode(errors="ignore").encode() == word for word in words)
    return "utf-8" if in_utf8 > len(words) / 4 else encoding
