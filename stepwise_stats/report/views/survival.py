"""A Cox model's curves and checks, in the reader's names."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.assess.hazards import OVERALL, risk_groups
from stepwise_stats.assess.samples import TRAINING
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.performance import sample_label

_GROUP_NAMES = {1: ["All"], 2: ["Lower", "Higher"], 3: ["Lowest", "Middle", "Highest"]}


class Survival:
    def __init__(self, assessment: Assessment, names: Names) -> None:
        self._assessment, self._names = assessment, names
        scored = assessment.samples.scored
        self._name = next((name for name in list(scored)[1:] if scored[name].response.any()), TRAINING)
        self.sample, self.is_apparent = sample_label(self._name), self._name == TRAINING
        """The sample that the curves are of: the first holdout with an event, or else the fitted rows."""
        self._scored, self._groups = scored[self._name], risk_groups(scored[TRAINING], scored[self._name])
        self._times = np.asarray(self._scored.exposure.time)
        self.last = float(self._times.max())

    @cached_property
    def curves(self) -> dict[str, pd.DataFrame]:
        """By risk group, the lowest first."""
        table = self._assessment.samples.survival
        groups = sorted(set(table["group"]))
        names = dict(zip(groups, _GROUP_NAMES.get(len(groups), ["Lowest", "Low", "High", "Highest"]), strict=True))
        return {names[group]: own for group, own in table[table["sample"] == self._name].groupby("group")}

    def at_risk(self, group: str, times: list[float]) -> list[int]:
        members = self._groups == self.curves[group]["group"].iloc[0]
        return [round(self._scored.counts @ (members & (self._times >= time))) for time in times]

    @cached_property
    def tests(self) -> list[dict[str, Any]]:
        """Of proportional hazards: each term, and lastly all together."""
        table = self._assessment.diagnostics.proportional_hazards
        return [
            row | {"term": term, "label": "All terms" if term == OVERALL else self._names.term(term)}
            for term, row in table.to_dict("index").items()
        ]

    @property
    def over_time(self) -> pd.DataFrame:
        """The scaled Schoenfeld residuals of each coefficient, those whose terms have the smallest p-values first."""
        final, pvalues = self._assessment.selection.final, {row["term"]: row["pvalue"] for row in self.tests}
        terms = dict(zip(final.names, final.column_terms, strict=True))
        names = sorted((name for name in terms if terms[name] in pvalues), key=lambda name: pvalues[terms[name]])
        return self._assessment.diagnostics.schoenfeld[names] if names else pd.DataFrame()
