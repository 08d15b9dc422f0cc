"""The final model: its coefficients, its terms, and made-up cases that show how to score with it."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.assess.family_findings import Dispersion
from stepwise_stats.features.evidence import Evidence
from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.report.views.bins import trend
from stepwise_stats.report.views.intervals import LEVEL, Intervals
from stepwise_stats.report.views.levels import named_references, reading_order
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.rule import Rule
from stepwise_stats.report.views.series import IN_TIME


def of_curves(model: FittedModel) -> list[bool]:
    """Which coefficients are one of several that make a curve, and so mean nothing alone."""
    pieces: dict[tuple[str, ...], set[tuple[str, int]]] = defaultdict(set)
    keys = []
    for parts in model.frozen.columns:
        numeric = [part for part in parts if part.factor.levels is None]
        read = [tuple(n.ref.shown() for n in part.factor.inputs if not n.ref.keeps_missing) for part in numeric]
        keys.append([*filter(None, read)])
        for key, part in zip(read, numeric, strict=True):
            pieces[key].add((part.factor.label, part.column))
    return [any(len(pieces[key]) > 1 for key in own) for own in keys]


def of_bins(model: FittedModel) -> list[bool]:
    """Which coefficients multiply a weight of evidence, whose unit means nothing to a reader."""
    return [any(isinstance(part.factor.tree, Evidence) for part in parts) for parts in model.frozen.columns]


class Final:
    def __init__(self, assessment: Assessment, names: Names, rule: Rule, intervals: Intervals) -> None:
        selection = assessment.selection
        self._model, self._names, self._rule, self._intervals = selection.final, names, rule, intervals
        self.formula = selection.formula
        self.aliased = [names.coefficient(name) for name in self._model.aliased]
        self.diagnostics = assessment.diagnostics

    @cached_property
    def coefficients(self) -> list[dict[str, Any]]:
        """With the adjusted intervals and p-values. Each row keeps the others under `classical`."""
        model, records = self._model, self._model.coefficients.to_dict("records")
        return [
            row
            | self._intervals.by_coefficient[name]
            | {"classical": row, "name": name, "label": self._names.coefficient(name), "separated": bool(separated)}
            | {"of_a_curve": curved, "of_bins": binned}
            | {"ratio": next((value for key, value in row.items() if key.endswith("_ratio")), np.nan)}
            for name, row, separated, curved, binned in zip(
                model.names, records, model.diverging, of_curves(model), of_bins(model), strict=True
            )
        ]

    @property
    def in_reading_order(self) -> list[dict[str, Any]]:
        """The `coefficients`, with those of a factor's levels as its reader expects them."""
        model, keys = self._model, []
        for place, (term, parts) in enumerate(zip(model.column_terms, model.frozen.columns, strict=True)):
            is_level = len(parts) == 1 and parts[0].factor.levels and np.count_nonzero(parts[0].column) == 1
            order = reading_order(parts[0].factor.levels or ()) if is_level else []
            rank = order.index(int(np.flatnonzero(parts[0].column)[0])) if is_level else np.inf
            keys.append((model.column_terms.index(term), rank, place))
        return [self.coefficients[place] for *_, place in sorted(keys)]

    @property
    def most_changed(self) -> dict[str, Any] | None:
        """The coefficient that best shows what adjusting does: one whose verdict it turns, or a term much widened."""
        rows = [
            row | {"widening": (row["ci_high"] - row["ci_low"]) / width}
            for row in self.coefficients
            if np.isfinite(row["pvalue"]) and (width := row["classical"]["ci_high"] - row["classical"]["ci_low"]) > 0
        ]
        terms = self._model.column_terms

        def merit(row: dict[str, Any]) -> tuple[bool, bool, float]:
            turned = row["classical"]["pvalue"] < LEVEL <= row["pvalue"]
            return turned, terms.count(row["term"]) == 1, row["widening"]

        return max(rows, key=merit, default=None)

    @property
    def dispersion(self) -> float:
        """Pearson's statistic over its degrees of freedom."""
        return Dispersion.of(self._model).ratio

    @property
    def nuisance(self) -> float | None:
        return self._model.family.nuisance

    @property
    def separated(self) -> bool:
        return bool(self._model.diverging.any())

    @property
    def references(self) -> list[str]:
        """The level that each factor's coefficients are measured from."""
        return named_references(self._model.design, self._model.terms, self._names)

    @cached_property
    def terms(self) -> list[dict[str, Any]]:
        """Each term's adjusted joint test and VIF, with its expected and observed signs."""
        rows = self._model.term_tests.reset_index().to_dict("records")
        pvalues = self._intervals.by_term
        for term, row in zip(self._model.terms, rows, strict=True):
            coding = self._model.design.encoder.codings[term]
            values = self._model.coefficients["estimate"].reindex(coding.names[: len(coding.products)]).dropna()
            row |= {
                "classical": dict(row),
                "bins": 0,
                "pvalue": pvalues.get(term.label, np.nan),
                "label": self._names.term(term.label),
                "expected": self._rule.expected_signs.get(term.label, ""),
                "observed": "" if len(coding.products) > 1 or values.empty else "+" if values.iloc[0] > 0 else "−",
            }
            if bins := self._model.design.evidence.get(term):
                # A positive coefficient turns the bins' own trend round.
                turned = {"+": "−", "−": "+", "peak": "valley", "valley": "peak", "": "reversed"}
                own = trend(bins)
                row["observed"] = turned.get(own, own) if row["observed"] == "+" else own
                row["bins"] = len(bins.labels)
        return rows

    @cached_property
    def checks(self) -> list[dict[str, Any]]:
        return self.diagnostics.tests.drop(list(IN_TIME), errors="ignore").reset_index(names="name").to_dict("records")
