"""Stepwise selection for OLS, Logit and other models, with the document that explains the choice."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stepwise_stats.errors import StepwiseError, StepwiseWarning
from stepwise_stats.version import __version__

if TYPE_CHECKING:
    from stepwise_stats import datasets
    from stepwise_stats.api import add1, best_subsets, drop1, replay, stepwise
    from stepwise_stats.assess.validation import Validation
    from stepwise_stats.files import read_table
    from stepwise_stats.loading import Record, load
    from stepwise_stats.monitoring import Monitoring
    from stepwise_stats.result import StepwiseResult
    from stepwise_stats.selector import StepwiseSelector

__all__ = [
    "Monitoring",
    "Record",
    "StepwiseError",
    "StepwiseResult",
    "StepwiseSelector",
    "StepwiseWarning",
    "Validation",
    "__version__",
    "add1",
    "best_subsets",
    "datasets",
    "drop1",
    "load",
    "read_table",
    "replay",
    "stepwise",
]

# Imported on first use, so that `--help` does not wait for pandas and scikit-learn stays optional.
_HOMES = {
    "Monitoring": "monitoring",
    "Record": "loading",
    "StepwiseResult": "result",
    "StepwiseSelector": "selector",
    "Validation": "assess.validation",
    "add1": "api",
    "best_subsets": "api",
    "drop1": "api",
    "load": "loading",
    "read_table": "files",
    "replay": "api",
    "stepwise": "api",
}


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module(f"{__name__}.datasets")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
