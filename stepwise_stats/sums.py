"""Adding up what each part of the rows gives."""

from typing import Any


def added(one: Any, other: Any) -> Any:
    """Tuples add place by place, and dicts key by key. Neither is changed, since Dask may hand it out again.

    >>> added((1, {"a": 2}, [3], None), (10, {"a": 20, "b": 1}, [4], None))
    (11, {'a': 22, 'b': 1}, [3, 4], None)
    """
    if one is None or other is None:
        return other if one is None else one
    if isinstance(one, tuple):
        return getattr(one, "_make", tuple)(map(added, one, other))
    if isinstance(one, dict):
        return {key: added(one.get(key), other.get(key)) for key in one | other}
    return one + other
