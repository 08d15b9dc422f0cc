"""The user's policy limits, each against the worst figure that the run has for it."""

import math
from dataclasses import dataclass

from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.outcomes import Outcome
from stepwise_stats.report import numbers
from stepwise_stats.report.content import Policy
from stepwise_stats.report.views.data import Data
from stepwise_stats.report.views.model import Final
from stepwise_stats.report.views.performance import Performance
from stepwise_stats.report.views.resampled import Resampled
from stepwise_stats.statistics import MEASURE_LABELS

# The label of each figure that is not a measure, and why it may be absent.
_FIGURES = {
    "psi": ("Population stability index", "there is no holdout"),
    "vif": ("Variance inflation factor", "no term was selected"),
    "pvalue": ("p-value of a term", "no term was selected"),
    "inclusion": ("Inclusion frequency", "no resampled term was selected"),
    "events_per_parameter": ("Events per candidate coefficient", "there is no candidate"),
    "terms": ("Number of terms", ""),
}


@dataclass(frozen=True)
class Check:
    label: str
    limit: str
    value: str
    where: str
    """The sample or term of the worst figure; or, if `met` is None, why there is no figure."""
    met: bool | None


def check_applies(policy: Policy, outcome: Outcome) -> None:
    usable = [*outcome.summary, *(name for name in _FIGURES if outcome.has_events or "events" not in name)]
    for key in policy.limits():
        if key[4:] not in usable:
            others = [name for name in vars(policy) if name[4:] in usable]
            raise StepwiseError(f"policy.{key} does not apply to this model. Use {listing(others, 'or', most=20)}.")


def checks(
    policy: Policy, data: Data, final: Final, performance: Performance, resampled: Resampled | None
) -> list[Check]:
    found = []
    for key, limit in policy.limits().items():
        is_floor, name = key.startswith("min"), key[4:]
        label, absent = _FIGURES.get(name) or (MEASURE_LABELS[name], "the predictions do not vary")
        bound = f"{'≥' if is_floor else '≤'}\u00a0{numbers.plain(limit, 10)}"
        figures = [pair for pair in _figures(name, data, final, performance, resampled) if not math.isnan(pair[0])]
        if not figures:
            found.append(Check(label, bound, numbers.ABSENT, absent, None))
            continue
        value, where = (min if is_floor else max)(figures)
        found.append(
            Check(label, bound, _apart(value, limit, name), where, value >= limit if is_floor else value <= limit)
        )
    return found


def _figures(
    name: str, data: Data, final: Final, performance: Performance, resampled: Resampled | None
) -> list[tuple[float, str]]:
    match name:
        case "psi":
            return (
                [(value, label) for label, values in performance.psi for value in values]
                if performance.holdouts
                else []
            )
        case "vif" | "pvalue":
            return [(term[name], term["label"]) for term in final.terms]
        case "inclusion":
            return [(row["frequency"], row["label"]) for row in resampled.chosen_freely] if resampled else []
        case "events_per_parameter":
            return (
                [(min(data.events, data.used - data.events) / data.parameters, "Training")] if data.parameters else []
            )
        case "terms":
            return [(len(final.terms), "Final model")]
    figures = [(row[name], row["label"]) for row in performance.rows]
    if resampled and name in resampled.measures:
        figures.append((resampled.measures[name]["corrected"], resampled.label))
    return figures


def _apart(value: float, limit: float, name: str) -> str:
    """With enough digits that a near miss does not print as the limit itself."""
    if name == "terms":
        return numbers.count(value)
    if name == "pvalue" and value < min(0.001, limit):
        return numbers.pvalue(value)
    digits = next((d for d in range(3, 16) if value == limit or float(f"{value:.{d}g}") != limit), 16)
    return numbers.significant(value, digits)
