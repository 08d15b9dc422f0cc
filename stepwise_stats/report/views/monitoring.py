"""New rows against the training rows, as the model's owner reads them."""

from functools import cached_property
from typing import Any

import numpy as np

from stepwise_stats.assess.accuracy import RATIO, observed_to_predicted
from stepwise_stats.assess.departures import LARGE_PSI
from stepwise_stats.assess.finding import Finding
from stepwise_stats.assess.monitoring import Comparison
from stepwise_stats.assess.monitoring_findings import PeriodName
from stepwise_stats.assess.yardstick import Origin
from stepwise_stats.messages import Message, Name, Setting
from stepwise_stats.report import numbers
from stepwise_stats.report.content import Content, Policy
from stepwise_stats.report.views import policy
from stepwise_stats.report.views.exposure import Given
from stepwise_stats.report.views.names import Names, require_in_data
from stepwise_stats.report.views.resampled import with_gini
from stepwise_stats.report.views.scorecard import grade_ranges
from stepwise_stats.report.views.shifts import Shift
from stepwise_stats.statistics import MEASURE_LABELS

_SHORT = {"calibration_slope": "Slope", "brier": "Brier", RATIO: "Obs. / pred."}


def checks_by_period(comparison: Comparison, limits: Policy, variables: list[str]) -> list[list[policy.Check]]:
    """`variables` names the score and each driver."""
    policy.check_applies(limits, comparison.model.family.outcome, monitoring=True)

    def figures(name: str, period: int) -> list[tuple[float, str]]:
        if name == "psi":
            return list(zip(comparison.psi[:, period].tolist(), variables, strict=True))
        if period not in comparison.outcomes:
            return []
        own = comparison.outcomes[period].figures
        ratio = float(observed_to_predicted(comparison.model.response, own["mean"], own["predicted"]))
        return [(ratio if name == RATIO else own[name], "")]

    return [
        [policy.Check.worst(key, limit, figures(key[4:], period)) for key, limit in limits.limits().items()]
        for period in range(len(comparison.nobs))
    ]


class ModelNames(Names):
    """The names that need no more than the frozen model."""

    def __init__(self, comparison: Comparison, origin: Origin, content: Content) -> None:
        self.content, self._response, self._by = content, comparison.model.response, comparison.periods.by
        self.labels = {name: label for name, label in (origin.labels | content.labels).items() if label}
        inputs = (node for transform in comparison.model.transforms for node in transform.inputs)
        self.lagged = {node.ref.shown(): node for node in inputs if node.ref.lag} | comparison.model.lagged
        known = [*origin.known, *comparison.columns, self._response.label]
        known += [own.label for own in self._response.transforms]
        for key in ("labels", "units", "levels"):
            require_in_data(key, getattr(content, key), known)

    @cached_property
    def response(self) -> str:
        label, logarithm = self._response.label, self._response.logarithm
        label = label if label in self.labels else self._response.transform.label
        is_plain_log = logarithm and logarithm.column and logarithm[1:] == (0, 1, 1) and label not in self.labels
        return f"log {self.column(self._response.columns[0])}" if is_plain_log else self.column(label)

    @cached_property
    def outcome(self) -> str:
        if not self._response.events:
            return self.response
        event = self.level(self._response.columns[0], self._response.event)
        return self._with_event(self._response, self.response, event, named=True)

    def word(self, part: Name | Setting) -> str:
        return self.level(self._by or "", part.text) if isinstance(part, PeriodName) else self.column(str(part))


class Watch:
    """The `run` of a monitoring template."""

    large_psi = LARGE_PSI

    def __init__(self, comparison: Comparison, findings: list[Finding], origin: Origin, content: Content) -> None:
        self.comparison, self.content = comparison, content
        self.names = ModelNames(comparison, origin, content)
        self.family, self.model = comparison.model.family, comparison.model.family.name
        self.given = Given(comparison.model, self.names)
        self.by, self.every, self.roles = comparison.periods.by, comparison.periods.every, comparison.roles
        self.findings = [
            {"code": own.code, "severity": own.severity, "message": self.names.in_message(own.fact)} for own in findings
        ]
        self.labels = [self.names.word(PeriodName(label)) for label in comparison.periods.labels]
        self.labels = self.labels if self.by else [f"New {content.rows}"]
        self.shifts = [Shift(comparison, place, self.names, self.labels) for place in range(len(comparison.psi))]
        """Of the score, and then of each driver."""
        self._checks = checks_by_period(comparison, content.policy, [shift.label for shift in self.shifts])
        self.nobs, self.unscored = int(comparison.nobs.sum()), int(comparison.unscored.sum())
        self.training, self.corrected = comparison.yardstick.performance, with_gini(comparison.yardstick.corrected)
        self.pooled = comparison.pooled.figures if comparison.pooled else None
        self.measures = {name: _SHORT.get(name, MEASURE_LABELS[name]) for name in self.family.outcome.summary}
        self.measure = self.family.outcome.measures[0]

    @cached_property
    def periods(self) -> list[dict[str, Any]]:
        comparison = self.comparison
        return [
            {
                "label": label,
                "nobs": comparison.nobs[place],
                "unscored": comparison.unscored[place],
                "psi": comparison.psi[0, place],
                "driver_psi": comparison.psi[1:, place].max(initial=0) if comparison.nobs[place] else None,
                "figures": comparison.outcomes[place].figures if place in comparison.outcomes else None,
                "checks": checks,
                "breached": sum(check.met is False for check in checks),
                "unchecked": sum(check.met is None for check in checks),
            }
            for place, (label, checks) in enumerate(zip(self.labels, self._checks, strict=True))
        ]

    @cached_property
    def breaches(self) -> list[dict[str, Any]]:
        """For each limit that is breached: its worst check, and the period of that."""
        found = []
        for checks in zip(*self._checks, strict=True):
            if failed := [
                (check, label) for check, label in zip(checks, self.labels, strict=True) if check.met is False
            ]:
                check, label = max(failed, key=lambda pair: abs(pair[0].figure - pair[0].bound))
                found.append({"check": check, "period": label})
        return found

    @cached_property
    def by_drift(self) -> list[Shift]:
        """The score, and then the drivers that moved most."""
        return [self.shifts[0], *sorted(self.shifts[1:], key=lambda shift: -shift.highest)]

    @cached_property
    def causes(self) -> list[dict[str, Any]]:
        """Why rows have no score."""
        found, nobs = [], self.comparison.nobs
        for (cause, name), rows in self.comparison.snags.items():
            if cause != "extrapolated":
                worst = int(np.argmax(rows / np.maximum(nobs, 1)))
                found.append(
                    {"cause": cause, "label": self.names.in_message(Message("{}", Name(name))), "rows": rows.sum()}
                    | {"period": self.labels[worst], "share": rows[worst] / nobs[worst]}
                )
        return sorted(found, key=lambda row: -row["rows"])

    @cached_property
    def grades(self) -> list[dict[str, Any]]:
        """Over all periods with outcomes."""
        rows = self.comparison.pooled.grades.to_dict("index") if self.comparison.pooled else {}
        labels = list(self.ranges) or self.shifts[0].bins
        return [row | {"label": labels[place]} for place, row in rows.items()]

    @cached_property
    def ranges(self) -> dict[str, str]:
        """What each of the owner's grades takes. Empty if there are none."""
        return grade_ranges(self.comparison.model.rating)

    @property
    def grades_by_period(self) -> list[tuple[str, dict[str, dict[str, Any]]]]:
        """Each period with outcomes, and the back-test of each of the owner's grades that has rows in it."""
        grades = dict(enumerate(self.ranges))
        outcomes = self.comparison.outcomes.items()
        return [(self.labels[place], own.grades.rename(grades).to_dict("index")) for place, own in outcomes]

    @property
    def longest_lag(self) -> int:
        return max((lag.periods for lag in self.comparison.model.lags), default=0)

    def shown(self, check: policy.Check) -> str:
        """To the decimals of its column, unless it takes more to tell the figure from its limit."""
        usual = (
            numbers.significant(check.figure, 4) if check.name in ("rmse", "mae") else numbers.fixed(check.figure, 3)
        )
        return check.value if abs(check.figure - check.bound) < 1e-3 * max(1, abs(check.bound)) else usual
