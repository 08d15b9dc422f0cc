"""A model of a time series: its periods, its fit over time, and the checks that such a model needs."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess.diagnostics import Diagnostics
from stepwise_stats.features.timing import Timeline, periods_of
from stepwise_stats.report.views import times
from stepwise_stats.report.views.intervals import LEVEL
from stepwise_stats.report.views.names import Names

IN_TIME = ("Durbin-Watson", "Breusch-Godfrey")
_MOST_POINTS, _POOLED = 400, 60
_VERDICTS = {(True, False): "stationary", (False, True): "not stationary"}


class Series:
    def __init__(self, diagnostics: Diagnostics, timeline: Timeline, names: Names) -> None:
        self._diagnostics, self._timeline, self._names = diagnostics, timeline, names
        selection = diagnostics.selection
        self.label, self.period = names.column(timeline.name), times.period_of(timeline.times)
        self.periods = int(timeline.periods.max()) + 1
        self.is_pooled = self.periods < len(timeline.periods)
        """Whether rows share a time, and so count by their mean."""
        outcome = set(selection.design.response.columns)
        self.lags_outcome = any(r.lag and r.column in outcome for term in selection.final.terms for r in term.refs)

    @property
    def serial_tests(self) -> dict[str, dict[str, float]]:
        return {name: row for name, row in self._diagnostics.tests.to_dict("index").items() if name in IN_TIME}

    @cached_property
    def stationarity(self) -> list[dict[str, Any]]:
        """The two tests have opposite nulls, so a verdict needs one to reject and the other not."""
        names, rows = self._names, self._diagnostics.stationarity.reset_index().to_dict("records")
        labels = {names.design.response.label: names.outcome, "(residuals)": "Residuals"}
        return [
            row
            | {"label": labels.get(row["series"]) or names.term(row["series"])}
            | {"is_residuals": row["series"] == "(residuals)"}
            | {"verdict": _VERDICTS.get((row["adf_pvalue"] < LEVEL, row["kpss_pvalue"] < LEVEL), "unclear")}
            for row in rows
        ]

    @cached_property
    def _by_period(self) -> pd.DataFrame:
        table = self._diagnostics.over_time
        return table.assign(place=periods_of(table["time"], self._timeline.name))

    @property
    def axis(self) -> pd.Series:
        """The time at each place along a plot."""
        return self._by_period.drop_duplicates("place").sort_values("place")["time"]

    @property
    def pooling(self) -> int:
        """How many periods make one point of a plot."""
        count = len(self.axis)
        return -(-count // (_POOLED if self.is_pooled else _MOST_POINTS)) if count > _MOST_POINTS else 1

    @property
    def lines(self) -> dict[str, pd.DataFrame]:
        """Each sample's `place`, `observed` and `fitted`."""
        table, found = self._by_period, {}
        for name, own in table.groupby("sample", sort=False):
            group = np.arange(len(own)) * max(1, len(own) // self.pooling) // len(own)
            sums = own[["place", "observed", "fitted"]].mul(own["nobs"], axis=0).groupby(group).sum()
            found[name] = sums.div(own["nobs"].groupby(group).sum(), axis=0)
        return found
