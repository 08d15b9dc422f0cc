"""The final model: its coefficients, its terms, and made-up cases that show how to score with it."""

from functools import cached_property
from typing import Any

import numpy as np

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.rule import Rule


class Final:
    def __init__(self, assessment: Assessment, names: Names, rule: Rule) -> None:
        selection = assessment.selection
        self._model, self._names, self._rule = selection.final, names, rule
        self.formula = selection.formula
        self.aliased = [names.coefficient(name) for name in self._model.aliased]
        self.diagnostics = assessment.diagnostics

    @cached_property
    def coefficients(self) -> list[dict[str, Any]]:
        model = self._model
        return [
            row | {"name": name, "label": self._names.coefficient(name), "separated": bool(separated)}
            for name, row, separated in zip(
                model.names, model.coefficients.to_dict("records"), model.diverging, strict=True
            )
        ]

    @property
    def separated(self) -> bool:
        return bool(self._model.diverging.any())

    @property
    def references(self) -> list[str]:
        """The level that each factor's coefficients are measured from."""
        encoder, found = self._model.design.encoder, []
        for term in self._model.terms:
            factor, *others = term.factors
            levels, products = encoder.transforms[factor].levels, encoder.codings[term].products
            if levels and not others:
                unused = np.flatnonzero(~np.array([parts[0].column for parts in products]).any(axis=0))
                column = factor.refs[0].column
                found += [f"{self._names.term(term.label)}: {self._names.level(column, levels[i])}" for i in unused[:1]]
        return found

    @cached_property
    def terms(self) -> list[dict[str, Any]]:
        """Each term's joint test and VIF, with its expected and observed signs."""
        rows = self._model.term_tests.reset_index().to_dict("records")
        for term, row in zip(self._model.terms, rows, strict=True):
            coding = self._model.design.encoder.codings[term]
            values = self._model.coefficients["estimate"].reindex(coding.names[: len(coding.products)]).dropna()
            row |= {
                "label": self._names.term(term.label),
                "expected": self._rule.expected_signs.get(term.label, ""),
                "observed": "" if len(coding.products) > 1 or values.empty else "+" if values.iloc[0] > 0 else "−",
            }
        return rows

    @cached_property
    def checks(self) -> list[dict[str, Any]]:
        return self.diagnostics.tests.reset_index(names="name").to_dict("records")
