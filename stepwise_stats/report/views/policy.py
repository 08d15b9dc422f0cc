"""The user's policy limits, each against the worst figure that the run has for it."""

import math
from dataclasses import dataclass

from stepwise_stats.assess.accuracy import RATIO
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
    RATIO: ("Observed over predicted", "the mean prediction is not above zero"),
    "vif": ("Variance inflation factor", "no term was selected"),
    "pvalue": ("p-value of a term", "no term was selected"),
    "inclusion": ("Inclusion frequency", "no resampled term was selected"),
    "events_per_parameter": ("Events per candidate coefficient", "there is no candidate"),
    "terms": ("Number of terms", ""),
}


OF_THE_SEARCH = _FIGURES.keys() - {"psi", RATIO}


@dataclass(frozen=True)
class Check:
    key: str
    bound: float
    figure: float
    where: str
    """The sample or term of the worst figure; or, if `met` is None, why there is no figure."""

    @classmethod
    def worst(cls, key: str, bound: float, figures: list[tuple[float, str]], absent: str = "") -> "Check":
        known = [pair for pair in figures if not math.isnan(pair[0])]
        return cls(key, bound, *(min if key.startswith("min") else max)(known, default=(math.nan, absent)))

    @property
    def name(self) -> str:
        return self.key[4:]

    @property
    def label(self) -> str:
        return _FIGURES[self.name][0] if self.name in _FIGURES else MEASURE_LABELS[self.name]

    @property
    def limit(self) -> str:
        return f"{'≥' if self.key.startswith('min') else '≤'}\u00a0{numbers.plain(self.bound, 10)}"

    @property
    def value(self) -> str:
        return numbers.ABSENT if self.met is None else _apart(self.figure, self.bound, self.name)

    @property
    def met(self) -> bool | None:
        if math.isnan(self.figure):
            return None
        return bool(self.figure >= self.bound if self.key.startswith("min") else self.figure <= self.bound)


def check_applies(policy: Policy, outcome: Outcome, monitoring: bool = False) -> None:
    usable = {
        *outcome.summary,
        *(name for name in _FIGURES if outcome.has_events or outcome.is_timed or "events" not in name),
    }
    usable -= OF_THE_SEARCH if monitoring else set()
    for key in policy.limits():
        if key[4:] not in usable:
            others = listing((name for name in vars(policy) if name[4:] in usable), "or", most=20)
            subject = "new rows, but to the search" if monitoring and key[4:] in OF_THE_SEARCH else "this model"
            raise StepwiseError(f"policy.{key} does not apply to {subject}. Use {others}.")


def checks(
    policy: Policy, data: Data, final: Final, performance: Performance, resampled: Resampled | None
) -> list[Check]:
    found = []
    for key, limit in policy.limits().items():
        absent = _FIGURES[key[4:]][1] if key[4:] in _FIGURES else "the predictions do not vary"
        found.append(Check.worst(key, limit, _figures(key[4:], data, final, performance, resampled), absent))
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
            return [(data.limiting[0] / data.parameters, "Training")] if data.parameters else []
        case "terms":
            return [(len(final.terms), "Final model")]
    figures = [(row[name], row["label"]) for row in performance.rows]
    if resampled and name in resampled.corrected:
        figures.append((resampled.corrected[name], resampled.label))
    return figures


def _apart(value: float, limit: float, name: str) -> str:
    """With enough digits that a near miss does not print as the limit itself."""
    if name == "terms":
        return numbers.count(value)
    if name == "pvalue" and value < min(0.001, limit):
        return numbers.pvalue(value)
    digits = next((d for d in range(3, 16) if value == limit or float(f"{value:.{d}g}") != limit), 16)
    return numbers.significant(value, digits)
