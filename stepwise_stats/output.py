"""Only regular files are written, and whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from stepwise_stats.errors import StepwiseError


def writable(path: str | os.PathLike[str]) -> Path:
    """Check a destination before the work that fills it starts."""
    try:
        target = Path(path).expanduser()
        obstacle = _obstacle(target)
    except (OSError, ValueError, RuntimeError) as error:
        raise _failure(path, error) from error
    if obstacle:
        raise StepwiseError(f"Cannot write {target}: {obstacle}")
    return target


@contextmanager
def drafting(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft beside the destination, to be written in pieces. It takes its place only if the block ends well.

    >>> import tempfile
    >>> target = Path(tempfile.mkdtemp(), "scored.csv")
    >>> with drafting(target) as draft, draft.open("w") as file:
    ...     file.writelines(["prediction\\n", "0.5\\n"])
    >>> target.read_text().split()
    ['prediction', '0.5']
    """
    final = writable(path).resolve()
    draft = final.with_name(f".{uuid4().hex}.part")
    try:
        draft.touch()
        if final.exists():
            draft.chmod(final.stat().st_mode)
        yield draft
        draft.replace(final)
    except OSError as error:
        raise _failure(path, error) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_whole(path: str | os.PathLike[str], content: bytes) -> Path:
    """Write a file so that an interruption leaves the old one whole."""
    with drafting(path) as draft:
        draft.write_bytes(content)
    return Path(path).expanduser()


def _obstacle(target: Path) -> str | None:
    with suppress(FileNotFoundError):
        mode = target.stat().st_mode
        if not stat.S_ISREG(mode):
            return f"it is {'a folder' if stat.S_ISDIR(mode) else 'a pipe, socket or device'}. Give a file name."
    final = target.resolve()
    # Callers judge a file by its suffix, which a link could disguise.
    if final.suffix.lower() != target.suffix.lower():
        return f"it is a link to {final}, another kind of file. Choose another name."
    if not final.parent.is_dir():
        return f"the folder {final.parent} does not exist. Create it first."
    if not all(os.access(place, os.W_OK) for place in (final, final.parent) if place.exists()):
        return "permission denied. Choose another place."
    return None


def _failure(path: object, error: Exception) -> StepwiseError:
    reason = str(getattr(error, "strerror", None) or error).rstrip(".")
    return StepwiseError(f"Cannot write {str(path)[:200]}: {reason}. Choose another name or place.")
