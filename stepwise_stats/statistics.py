"""Every statistic of a fit, defined once: its formula, label, direction, format and the outcomes it suits.

The formulas are plain arithmetic on the attributes of `search.figures.Figures`, so they serve one model
or an array of them, and this module loads without NumPy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

CONTINUOUS, BINARY, SURVIVAL = ("continuous",), ("binary",), ("survival",)
OTHER_MEANS = ("count", "amount", "share")
ANY = CONTINUOUS + BINARY + OTHER_MEANS + SURVIVAL


@dataclass(frozen=True)
class Statistic:
    label: str
    outcomes: tuple[str, ...]
    formula: Callable[[Any], Any]
    higher_is_better: bool = False
    decimals: int | None = 4
    """Decimals to print; None for a figure in the response's units, which gets significant digits."""
    criterion: bool = True
    """Whether a search can run on it."""
    penalised: bool = True
    """Whether it charges for each coefficient. A criterion that does not can be cross-validated."""
    logged: bool = True
    """Whether it is always a column of the step log."""
    needs_predictions: bool = False
    magnitude: Callable[[Any], Any] = lambda nobs: 1
    """The size of the numbers that it is a difference of, and so of its rounding noise."""


def _of_rows(nobs: Any) -> Any:
    return nobs


def _aic(fit: Any) -> Any:
    return -2 * fit.llf + 2 * fit.rank


def _aicc(fit: Any) -> Any:
    spare = fit.size - fit.parameters - 1
    return _aic(fit) + 2 * fit.parameters * (fit.parameters + 1) / (spare * (spare > 0) + 0.0)


def _bic(fit: Any) -> Any:
    return -2 * fit.llf + fit.rank * fit.log_size


def _cp(fit: Any) -> Any:
    return fit.rss / fit.full_variance - fit.nobs + 2 * fit.rank


def _rmse(fit: Any) -> Any:
    return (fit.rss / fit.total_weight) ** 0.5


def _adj_r2(fit: Any) -> Any:
    return 1 - fit.rss / fit.tss * (fit.nobs - fit.has_constant) / (fit.nobs - fit.rank)


def _measure(name: str, label: str, outcomes: tuple[str, ...]) -> Statistic:
    return Statistic(label, outcomes, lambda fit: fit.measured(name), True, penalised=False, needs_predictions=True)


STATISTICS = {
    "llf": Statistic("Log-likelihood", ANY, lambda fit: fit.llf, True, 2, criterion=False),
    "aic": Statistic("AIC", ANY, _aic, decimals=2, magnitude=_of_rows),
    "aicc": Statistic("AICc", ANY, _aicc, decimals=2, logged=False, magnitude=_of_rows),
    "bic": Statistic("BIC", ANY, _bic, decimals=2, magnitude=_of_rows),
    "r2": Statistic("R²", CONTINUOUS, lambda fit: 1 - fit.rss / fit.tss, True, penalised=False),
    "adj_r2": Statistic("Adjusted R²", CONTINUOUS, _adj_r2, True),
    "rmse": Statistic("RMSE", CONTINUOUS, _rmse, decimals=None, penalised=False, magnitude=lambda nobs: 0),
    "cp": Statistic("Cp", CONTINUOUS, _cp, decimals=2, magnitude=_of_rows),
    "pseudo_r2": Statistic("Pseudo R²", BINARY, lambda fit: 1 - fit.llf / fit.null_llf, True, criterion=False),
    "adj_pseudo_r2": Statistic(
        "Adjusted pseudo R²", BINARY, lambda fit: 1 - (fit.llf - fit.rank) / fit.null_llf, True, criterion=False
    ),
    "auc": _measure("auc", "AUC", BINARY),
    "deviance_explained": _measure("deviance_explained", "Deviance explained", OTHER_MEANS),
    "c_index": _measure("c_index", "C-index", SURVIVAL),
    "log_loss": Statistic("Log loss", BINARY, lambda fit: -fit.llf / fit.nobs, penalised=False, logged=False),
}

MEASURE_LABELS = {name: statistic.label for name, statistic in STATISTICS.items()} | {
    "mae": "MAE",
    "brier": "Brier score",
    "gini": "Gini",
    "ks": "KS",
    "observed_to_predicted": "Observed over predicted",
    "calibration_intercept": "Calibration intercept",
    "calibration_slope": "Calibration slope",
}


def criteria(outcome: str | None = None) -> list[str]:
    """The names a search can run on, for one kind of outcome or for any."""
    fitting = [name for name, s in STATISTICS.items() if s.criterion and outcome in (None, *s.outcomes)]
    return [*fitting, "pvalue"]
