"""A file as bytes that can be read more than once, and text in any encoding as UTF-8."""

import codecs
import gzip
import re
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.messages import Message, Setting

# What Windows saves. Left unrestricted, the detector takes a few accents for some rarer code page.
_ENCODINGS = ["utf-8", "cp932", "gb18030", "cp949", "big5hkscs", *(f"cp{page}" for page in range(1250, 1258))]
_MOST_IN_MEMORY = 1 << 28


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    is_compressed = path.suffix.lower() == ".gz"
    with gzip.open(path) if is_compressed else path.open("rb") as file:
        try:
            with _copy_of(_rest_of(file)) if is_compressed or not file.seekable() else file as seekable:
                yield seekable
        except (EOFError, zlib.error) as error:
            raise StepwiseError(f"It is damaged ({error}).") from error


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return _rest_of(file)


def _rest_of(file: Any) -> Iterator[bytes]:
    return iter(partial(file.read, 1 << 18), b"")


def _guessed(text: bytes) -> str:
    import chardet

    found = chardet.detect_all(text, ignore_threshold=True, include_encodings=_ENCODINGS, compat_names=False)
    # A few accents fit many code pages about as well, and the Western one is by far the commonest.
    return max(found, key=lambda own: own["confidence"] + 0.01 * (own["encoding"] == "cp1252"))["encoding"] or "utf-8"


@contextmanager
def as_utf8(file: IO[bytes], given: str | None, notes: list[str | Message]) -> Iterator[tuple[IO[bytes], str]]:
    """The text in UTF-8, and the encoding that it came in."""
    top, is_ascii = next(blocks(file)), all(map(bytes.isascii, blocks(file)))
    file.seek(0)
    # Only cells beyond ASCII tell anything, and figures or repeats among them mislead the detector.
    lines = b"" if is_ascii else b"".join(islice((line for line in file if not line.isascii()), 300))
    cells = [*dict.fromkeys(cell for cell in re.split(rb'[,;"\t\r\n]', lines) if not cell.isascii())]
    known = given or ("utf-16" if top.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else None)
    encoding = known or ("utf-8" if is_ascii else _guessed(b" ".join(cells).removeprefix(codecs.BOM_UTF8)))
    other = Setting("encoding", "cp1250" if encoding.endswith("1252") else "cp1252")
    unreadable = partial(Message, "It cannot be read as {} ({}). Name its encoding, as in {other}.", other=other)
    if not known and top[:1000].rstrip(b"\0").count(0) > 1:
        advice = "Use CSV, Excel, Parquet, SAS, SPSS or Stata; if it is text, name its encoding, as in {}."
        raise StepwiseError("It does not look like text.", Message(advice, Setting("encoding", "utf-16-le")))
    try:
        "".encode(encoding)  # refuses an unknown name, and codecs such as base64 that are not of text
    except (LookupError, UnicodeError) as error:
        raise StepwiseError(unreadable(encoding, error)) from error
    encoding = codecs.lookup(encoding).name
    decoded = codecs.iterdecode(blocks(file), encoding)
    with ExitStack() as stack:
        try:
            if encoding != "utf-8":
                file = stack.enter_context(_copy_of(map(str.encode, decoded)))
            elif not is_ascii:
                deque(decoded, 0)  # only to find any bytes that are not UTF-8
        except UnicodeError as error:
            raise StepwiseError(unreadable(encoding, error)) from error
        if not known and encoding != "utf-8":
            accented = listing([repr(cell.decode(encoding)[:30]) for cell in cells[:3]])
            guess = "The encoding is a guess, and gives {}. If that is wrong, name it, as in {}."
            notes.append(Message(guess, accented, other))
        yield file, encoding


@contextmanager
def _copy_of(pieces: Iterator[bytes]) -> Iterator[IO[bytes]]:
    with SpooledTemporaryFile(_MOST_IN_MEMORY) as copy:
        for piece in pieces:
            copy.write(piece)
        yield copy
