"""Whether what was read from JSON has the shape that its annotation promises."""

from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict


def checked(value: Any, kind: Any) -> Any:
    """The value, or a TypeError.

    >>> checked({"a": [1, 2.5]}, dict[str, list[float]])
    {'a': [1, 2.5]}
    """
    if not _conforms(value, kind):
        raise TypeError(f"not {kind}")
    return value


def _conforms(value: Any, kind: Any) -> bool:
    origin, parts = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        members = get_type_hints(kind).items()
        return isinstance(value, dict) and all(name in value and _conforms(value[name], own) for name, own in members)
    if origin is UnionType:
        return any(_conforms(value, part) for part in parts)
    if origin is not None:
        return isinstance(value, origin) and all(
            _conforms(item, parts[-1]) for item in (value.values() if origin is dict else value)
        )
    return kind is Any or type(value) is kind or (kind is float and type(value) is int)
