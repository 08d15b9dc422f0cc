"""What `monitor` returns."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess.finding import as_table
from stepwise_stats.assess.monitoring import Comparison
from stepwise_stats.assess.monitoring_findings import monitoring_findings
from stepwise_stats.assess.yardstick import Origin
from stepwise_stats.errors import counted
from stepwise_stats.report.content import read_content
from stepwise_stats.report.numbers import in_ascii, significant
from stepwise_stats.report.views import monitoring as view
from stepwise_stats.statistics import MEASURE_LABELS

_MOST_PRINTED = 40


class Monitoring:
    """New rows against the training rows, for each period: a value of `by`, or "all".

    Examples
    --------
    >>> import stepwise_stats as ss
    >>> loans = ss.datasets.loans()
    >>> result = ss.stepwise("default ~ credit_score + utilization", loans[:2000])
    >>> monitoring = result.monitor(loans[2000:], by="date", every="year")
    >>> monitoring.checks({"min_auc": 0.6})["met"].all().item()
    True
    """

    def __init__(self, comparison: Comparison, origin: Origin) -> None:
        self._comparison, self._origin = comparison, origin
        self._findings = monitoring_findings(comparison)
        drivers = [baseline.name for baseline in comparison.yardstick.baselines[1:]]
        self._names = ["score", *("score (driver)" if name == "score" else name for name in drivers)]

    @cached_property
    def psi(self) -> pd.DataFrame:
        """The population stability index of the `score` and of each driver (rows) in each period (columns)."""
        return pd.DataFrame(self._comparison.psi, self._names, self._comparison.periods.index.rename(None), copy=True)

    @cached_property
    def shifts(self) -> pd.DataFrame:
        """For each `variable`, `period` and `bin`: its `rows`, their `share`, and the share in `training`.

        The bins of the score are those of the linear predictor.
        """
        comparison, tables = self._comparison, []
        for name, baseline, sizes in zip(self._names, comparison.yardstick.baselines, comparison.sizes, strict=True):
            shares = sizes / np.where(comparison.nobs, sizes.sum(axis=1), np.nan)[:, None]
            columns = {
                "variable": name,
                "period": comparison.periods.index.repeat(len(baseline.labels)),
                "bin": baseline.labels * len(sizes),
                "rows": (np.nan_to_num(shares) * comparison.nobs[:, None]).ravel().round().astype(int),
                "share": shares.ravel(),
                "training": baseline.training * len(sizes),
            }
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)

    @cached_property
    def performance(self) -> pd.DataFrame | None:
        """One row for each period with outcomes, or None if none has any.

        It has the mean `predicted`, and the columns of a result's `samples.performance`. It is measured on the
        `nobs` rows that have both a score and an outcome.
        """
        outcomes, periods = self._comparison.outcomes, self._comparison.periods.index
        return pd.DataFrame([own.figures for own in outcomes.values()], periods[list(outcomes)]) if outcomes else None

    @cached_property
    def grades(self) -> pd.DataFrame | None:
        """`predicted` against `observed` in each `period` and each `bin` of the score, or None without outcomes.

        With the option `grades`, those are the bins, and each has its `events` and the Jeffreys test's `pvalue`.
        """
        comparison = self._comparison
        if not comparison.outcomes:
            return None
        labels, periods = comparison.grade_labels, comparison.periods.values
        tables = [own.grades.rename(labels.__getitem__) for own in comparison.outcomes.values()]
        keys = [periods[place] for place in comparison.outcomes]
        return pd.concat(tables, keys=keys, names=["period", "bin"]).reset_index()

    @cached_property
    def findings(self) -> pd.DataFrame:
        """What the model's owner must know: `code`, `severity` and `message`."""
        return as_table(self._findings)

    def checks(self, policy: Mapping[str, float]) -> pd.DataFrame:
        """Your limits in each period: `period`, `check`, `limit`, `value`, `met`, and for PSI the worst `variable`.

        `met` is missing where a period has no such figure yet.

        Parameters
        ----------
        policy : dict
            As for `report`, such as {"max_psi": 0.25, "min_auc": 0.7}.
        """
        made = view.checks_by_period(self._comparison, read_content({"policy": policy}).policy, self._names)
        rows = [
            (period, check.key, check.bound, check.figure, check.met, check.where)
            for period, checks in zip(self._comparison.periods.values, made, strict=True)
            for check in checks
        ]
        table = pd.DataFrame(rows, columns=["period", "check", "limit", "value", "met", "variable"])
        return table.astype({"met": "boolean"})

    def report(self, path: str | os.PathLike[str], template: Any = "monitoring", **content: Any) -> Path:
        """Write the monitoring document, as HTML, PDF or Word by the suffix of `path`, and return the path.

        Parameters
        ----------
        template : str or Path
            "monitoring", or the path of your own that extends it.
        **content
            Your text, labels, units, policy limits and house style.
        """
        from stepwise_stats.report import documents

        request = documents.check_request(path, template, content, documents.MONITORING)
        return documents.write_monitoring(
            request, view.Watch(self._comparison, self._findings, self._origin, request.content)
        )

    def __repr__(self) -> str:
        comparison = self._comparison
        table = pd.DataFrame(
            {"Rows": comparison.nobs, "Not scored": comparison.unscored, "PSI of score": comparison.psi[0]},
            comparison.periods.labels,
        )
        if len(comparison.psi) > 1:
            table["Highest of a driver"] = comparison.psi[1:].max(axis=0)
        measure = comparison.model.family.outcome.measures[0]
        shown = {"predicted": "Predicted", "mean": "Observed", measure: MEASURE_LABELS[measure]}
        for name, label in shown.items() if comparison.outcomes else ():
            figures = {place: own.figures[name] for place, own in comparison.outcomes.items()}
            table[label] = [figures.get(place, np.nan) for place in range(len(table))]
        lines = [
            f"{counted(comparison.nobs.sum(), 'new row')} against the model of {comparison.model.response.label}",
            "",
            table.to_string(
                na_rep="", float_format=lambda value: in_ascii(significant(value, 3)), max_rows=_MOST_PRINTED
            ),
            *[""] * bool(self._findings),
            *(f"{finding.severity.capitalize()}: {finding.message}" for finding in self._findings),
        ]
        return "\n".join(lines)
