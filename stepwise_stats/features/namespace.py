"""The names that a formula's Python can use."""

import builtins
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

_STANDARD = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__} | {"np": np, "pd": pd}


def visible_names(caller: Mapping[str, Any]) -> Mapping[str, Any]:
    """patsy's own functions come first, as in patsy."""
    return ChainMap(_STANDARD, caller, vars(builtins))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Namespace:
    """Just those of the caller's names that a formula uses."""

    constants: dict[str, Any]
    modules: dict[str, str]
    """Held by name, since a module cannot be pickled."""

    @classmethod
    def of(cls, used: Iterable[str], visible: Mapping[str, Any]) -> "Namespace":
        own = {name: visible[name] for name in used if name not in _STANDARD}
        own = {name: value for name, value in own.items() if value is not vars(builtins).get(name, ...)}
        modules = {name: value.__name__ for name, value in own.items() if isinstance(value, ModuleType)}
        return cls({name: value for name, value in own.items() if name not in modules}, modules)

    def names(self) -> dict[str, Any]:
        return _STANDARD | self.constants | {name: import_module(path) for name, path in self.modules.items()}
