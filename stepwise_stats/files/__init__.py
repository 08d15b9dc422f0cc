"""Files and foreign frames to a clean DataFrame."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stepwise_stats.files.reading import read_table

__all__ = ["read_table"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` can list the file options without waiting for pandas.
    if name == "read_table":
        from stepwise_stats.files.reading import read_table

        return read_table
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
