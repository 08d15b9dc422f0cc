"""Everything that a template or a plot can ask about one run. The views only read and word an assessment."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.assess.finding import Finding, gravest_first
from stepwise_stats.errors import listing
from stepwise_stats.report.content import Content
from stepwise_stats.report.views import policy, r_code
from stepwise_stats.report.views.accuracy import Accuracy
from stepwise_stats.report.views.calculation import Lesson
from stepwise_stats.report.views.data import Data
from stepwise_stats.report.views.effects import Effects
from stepwise_stats.report.views.equation import Equation
from stepwise_stats.report.views.exercise import Exercise
from stepwise_stats.report.views.exposure import Given
from stepwise_stats.report.views.groups import Baseline, Groups
from stepwise_stats.report.views.intervals import FLAWS, Intervals
from stepwise_stats.report.views.model import Final
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.path import Path
from stepwise_stats.report.views.performance import Performance
from stepwise_stats.report.views.provenance import Provenance
from stepwise_stats.report.views.resampled import Resampled
from stepwise_stats.report.views.rivals import Rivals
from stepwise_stats.report.views.rule import Rule
from stepwise_stats.report.views.scorecard import Card
from stepwise_stats.report.views.scoring import ScoringByHand
from stepwise_stats.report.views.series import Series
from stepwise_stats.report.views.survival import Survival

CONTRASTS, VARIED = "adjustment", "margins"
"""The parts of an assessment that stand for the effects, and for those at several values of another column."""
_MOST_GROUPED = 4
_OF_HOLDOUTS = ("holdout_miscalibrated", "holdout_worse", "holdout_sign_flip", "holdout_drift")


class Run:
    def __init__(self, assessment: Assessment, content: Content, waits: bool = True) -> None:
        self.assessment, self.selection, self.content = assessment, assessment.selection, content
        self.family = self.selection.design.family
        self.model = self.family.name
        self.names = Names(self.selection.design, content)
        self.intervals = Intervals(assessment, waits)
        self.full = content.detail == "full"
        self.why_not_resampled = assessment.why_not_validated

    @classmethod
    def ready(cls, assessment: Assessment, content: Content, parts: Collection[str]) -> "Run":
        """For a reader of these parts. The intervals of effects rerun the search, and which effects there are depends
        on the reader's increments. So they are asked for here, before anything renders."""
        run = cls(assessment, content)
        if CONTRASTS in parts:
            _ = run.effects.varied if VARIED in parts else run.effects
        return run

    @cached_property
    def resampled(self) -> Resampled | None:
        """None if there is no validation, and `why_not_resampled` then says why."""
        validation = self.assessment.validation
        return None if validation is None else Resampled(validation, self.names)

    @cached_property
    def findings(self) -> list[dict[str, Any]]:
        """Of the search and of its validation, the gravest first."""
        return self._worded([*self.assessment.findings, *self.assessment.validation_findings])

    @property
    def validation_findings(self) -> list[dict[str, Any]]:
        return self._worded(self.assessment.validation_findings)

    def _worded(self, findings: list[Finding]) -> list[dict[str, Any]]:
        # The level of a series drifts by nature.
        prominent = set(_OF_HOLDOUTS) - ({"holdout_drift"} if self.names.lagged else set())
        return [
            {
                "code": finding.code,
                "severity": finding.severity,
                "message": self.names.in_message(finding.fact),
                "on_page_one": finding.severity == "serious" or finding.code in prominent,
            }
            for finding in gravest_first(findings)
        ]

    @cached_property
    def data(self) -> Data:
        return Data(self.selection, self.names)

    @cached_property
    def given(self) -> Given:
        return Given(self.selection.final.frozen, self.names)

    @cached_property
    def survival(self) -> Survival:
        return Survival(self.assessment, self.names)

    @cached_property
    def rule(self) -> Rule:
        return Rule(self.selection, self.names)

    @cached_property
    def path(self) -> Path:
        return Path(self.selection, self.names, self.assessment.steps)

    @cached_property
    def final(self) -> Final:
        return Final(self.assessment, self.names, self.rule, self.intervals)

    @cached_property
    def scoring(self) -> ScoringByHand:
        return ScoringByHand(self.selection.final.frozen, self.data)

    @cached_property
    def card(self) -> Card:
        return Card(self.assessment.samples, self.names, self.scoring)

    @cached_property
    def series(self) -> Series | None:
        """None unless the rows follow one another in time."""
        diagnostics = self.assessment.diagnostics
        return Series(diagnostics, diagnostics.timeline, self.names) if diagnostics.timeline else None

    @property
    def overstated(self) -> str:
        """Why no figure of performance tells how the model will do on other rows, if that is so."""
        codes = {finding.code for finding in self.assessment.findings if finding.severity != "note"}
        # A validation in time allows for serial correlation, and one on random folds is undone only by a strong one.
        is_strong = any(f.code == "serial_correlation" and f.severity == "serious" for f in self.assessment.findings)
        codes -= {"serial_correlation"} if self.series or not is_strong else set()
        return listing(why for code, why in FLAWS.items() if code in codes)

    @cached_property
    def equation(self) -> Equation:
        return Equation(self.selection.final, self.names, self.data, self.given)

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.assessment, self.names, self.data)

    @cached_property
    def performance(self) -> Performance:
        return Performance(self.assessment.samples, self.names)

    @cached_property
    def accuracy(self) -> Accuracy:
        return Accuracy(self.assessment, self.content)

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline(self.assessment.samples, self.names, self.data)

    @cached_property
    def groups_of_leading(self) -> list[Groups]:
        """The plain outcome by each of the few columns that matter most."""
        variables = (self.data.by_name[name] for name in self.effects.importance)
        found = (
            Groups(variable, self.data, self.assessment.margins.drivers[variable.name].bins)
            for variable in variables
            if variable.kind != "date"
        )
        return list(islice((groups for groups in found if len(groups.known) > 1), _MOST_GROUPED))

    @cached_property
    def rivals(self) -> Rivals:
        return Rivals(self.assessment, self.names)

    @cached_property
    def policy(self) -> list[policy.Check]:
        checks = policy.checks(self.content.policy, self.data, self.final, self.performance, self.resampled)
        # A term without a p-value cannot be said to meet a limit on it.
        why = self.intervals.untested or self.intervals.unsound
        return [
            replace(check, figure=math.nan, where=why)
            if why and check.name == "pvalue" and check.met is not False
            else check
            for check in checks
        ]

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance(self.assessment)

    @cached_property
    def lesson(self) -> Lesson:
        return Lesson(self.selection, self.path, self.rule)

    @cached_property
    def exercise(self) -> Exercise:
        return Exercise(self.selection, self.assessment.exercise, self.names, self.rule)

    @cached_property
    def r_code(self) -> r_code.Translation:
        return r_code.translate(self.selection)
