"""One model of the path, in the caller's units and under patsy's names."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from stepwise_stats.families import Family
from stepwise_stats.features.design import Design
from stepwise_stats.features.terms import Term
from stepwise_stats.fitting.covariance import Curvature
from stepwise_stats.fitting.data import Index, ModelData
from stepwise_stats.fitting.inference import Contrasts, Inference
from stepwise_stats.fitting.nested import CurrentModels, Nested
from stepwise_stats.fitting.protocol import Fits, Layout, Moves
from stepwise_stats.model.baseline import BaselineHazard
from stepwise_stats.model.description import Description, describe
from stepwise_stats.model.freezing import freeze
from stepwise_stats.model.frozen import FrozenModel
from stepwise_stats.search.figures import Figures
from stepwise_stats.search.problem import Problem
from stepwise_stats.search.tables import denominator_column
from stepwise_stats.search.weighing import log_pvalue, test_statistic


@dataclass(frozen=True, eq=False)
class FittedModel:
    design: Design
    problem: Problem
    terms: list[Term]
    fit: Fits
    """As the search found it, by maximum likelihood."""

    @classmethod
    def at(cls, design: Design, problem: Problem, terms: list[Term], curvature: Curvature) -> "FittedModel":
        model = cls(design, problem, terms, curvature.fits)
        vars(model)["search_curvature"] = curvature
        return model

    @cached_property
    def formula(self) -> str:
        return self.design.formula_of(self.terms)

    @property
    def data_columns(self) -> list[str]:
        return list(dict.fromkeys(column for term in self.terms for column in term.columns))

    @cached_property
    def columns(self) -> np.ndarray:
        """Its independent columns of the design's matrix, in the order of its coefficients."""
        ordered = np.array(
            [
                *[0] * self.design.shows_intercept,
                *(c for term in self.design.in_column_order(self.terms) for c in self.design.spans[term]),
            ],
            int,
        )
        return ordered[self.fit.kept[0, ordered]]

    @cached_property
    def names(self) -> list[str]:
        return [self.design.names[column] for column in self.columns]

    @property
    def aliased(self) -> list[str]:
        """The columns of its terms that have no coefficient, because the others explain them."""
        return [self.design.names[c] for term in self.terms for c in self.design.spans[term] if not self.fit.kept[0, c]]

    @property
    def figures(self) -> Figures:
        return Figures(self.problem, self.fit)

    @cached_property
    def _reported(self) -> Fits:
        return self.problem.estimates(self.fit)

    @property
    def firth(self) -> bool:
        """Whether the estimates are Firth's."""
        return self._reported is not self.fit

    @property
    def profiled(self) -> bool:
        """Whether the intervals and tests of separated coefficients come from the penalised likelihood."""
        return self._inference.profiles

    @property
    def coef(self) -> np.ndarray:
        """What predicts: (width,), on the shifted columns."""
        return self._reported.coef[0]

    @cached_property
    def search_curvature(self) -> Curvature:
        return Curvature.of(self.problem.family, self.problem.data, self.fit)

    @cached_property
    def curvature(self) -> Curvature:
        """At the reported estimates."""
        return (
            Curvature.of(self.problem.family, self.problem.data, self._reported)
            if self.firth
            else self.search_curvature
        )

    @cached_property
    def _unshift(self) -> np.ndarray:
        """Takes the compact coefficients of the shifted columns to those of `columns` as given."""
        compact = self.curvature.columns[0]
        unshift = (self.columns[:, None] == compact).astype(float)
        if self.design.shows_intercept:
            unshift[0] -= self.design.shift[compact]
        return unshift

    @cached_property
    def estimates(self) -> np.ndarray:
        return self._unshift @ self.coef[self.curvature.columns[0]] + self.design.shift[-1] * (self.columns == 0)

    @cached_property
    def root(self) -> np.ndarray:
        """root @ root' is the classical covariance of the estimates, without the error variance."""
        return self._unshift @ self.curvature.root[0]

    @cached_property
    def _inference(self) -> Inference:
        return Inference(self.curvature, self.search_curvature, self.problem.options.robust)

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the estimates; robust if the options say so."""
        if not len(self.columns):
            return np.empty((0, 0))
        return self._inference.covariance(self._unshift)

    def contrasts(self, weights: np.ndarray) -> Contrasts:
        """Tests and 95% intervals of linear functions (contrasts, coefficients) of the estimates."""
        return self._inference.contrasts(weights @ self._unshift, weights @ self.estimates)

    def joint_test(self, weights: np.ndarray, values: np.ndarray) -> tuple[float, float]:
        """The robust statistic, and its denominator's df, for linear functions of the estimates having `values`."""
        return self._inference.joint_test(weights @ self._unshift, weights @ self.estimates - values)

    @cached_property
    def separated(self) -> np.ndarray:
        """Which coefficients maximum likelihood sends to infinity."""
        curvature = self.search_curvature
        return curvature.diverging[0, np.searchsorted(curvature.columns[0], self.columns)]

    @property
    def diverging(self) -> np.ndarray:
        """Which of the reported estimates are merely where the iterations stopped. None of Firth's is."""
        return self.separated & (not self.firth)

    @cached_property
    def column_terms(self) -> list[str]:
        terms = self.design.terms
        return ["Intercept" if term < 0 else terms[term].label for term in self.problem.term_of[self.columns]]

    def coefficient_columns(self) -> dict[str, np.ndarray | list[str]]:
        found = self.contrasts(np.eye(len(self.columns)))
        columns = {name: values for name, values in found._asdict().items() if name != "df"}
        columns |= denominator_column(self.problem, found.df)
        for place in np.flatnonzero(self.diverging).tolist():
            found.std_error[place] = found.ci_low[place] = found.ci_high[place] = np.nan
            found.statistic[place], found.pvalue[place] = self._without_wald(place)
        if ratio := self.problem.family.ratio:
            with np.errstate(over="ignore"):
                columns[ratio.lower().replace(" ", "_")] = np.where(self.diverging, np.nan, np.exp(found.estimate))
        return {"term": self.column_terms, **columns}

    def _without_wald(self, place: int) -> tuple[float, float]:
        """What stand in for z and p where the estimate is infinite. A factor's levels are left to the term's test."""
        label = self.column_terms[place]
        if label == "Intercept" or self.column_terms.count(label) > 1:
            return np.nan, np.nan
        test = self.term_tests.loc[label]
        return float(np.sign(self.estimates[place]) * np.sqrt(test["statistic"])), float(test["pvalue"])

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        return pd.DataFrame(self.coefficient_columns(), index=self.names)

    @cached_property
    def _removals(self) -> Nested:
        problem = self.problem
        layout = Layout(problem.term_of, self.design.intercept)
        places = np.array([problem.term_of[self.design.spans[term].start] for term in self.terms], int)
        inside = np.isin(np.arange(len(self.design.terms)), places)[None]
        here = CurrentModels(problem.family, problem.data, layout, problem.scorer(problem.data, inside, layout), inside)
        moves = Moves(np.zeros(len(places), int), places, np.zeros(len(places), bool))
        return Nested(here, moves, here.scorer.weigh(moves, coefficients=True))

    @cached_property
    def term_tests(self) -> pd.DataFrame:
        """Each term's joint test for removal and its VIF. The test of a `margin` holds where its partners are 0."""
        nested, inflation = self._removals, self.search_curvature.inflation(self.problem.term_of)[0]
        statistic, df_denom = test_statistic(self.problem, nested)
        by_term = dict(zip(self.problem.term_of[self.curvature.columns[0]], inflation, strict=True))
        separated = {label for label, gone in zip(self.column_terms, self.separated, strict=True) if gone}
        margins = {margin for term in self.terms for margin in self.design.scope.index.margins(term)}
        table = {
            "df": nested.charged_df,
            **denominator_column(self.problem, df_denom),
            "statistic": statistic,
            "pvalue": np.exp(log_pvalue(self.problem, statistic, nested.charged_df, df_denom)),
            "vif": [by_term.get(place, np.nan) for place in nested.moves.candidates],
            "separated": [term.label in separated for term in self.terms],
            "margin": [term in margins for term in self.terms],
        }
        return pd.DataFrame(table, index=pd.Index([term.label for term in self.terms], name="term"))

    @cached_property
    def linear_predictor(self) -> np.ndarray:
        """On the fitted rows at hand, with any offset and baseline hazard: the link of the prediction."""
        return self.predictor_on(self.problem.data.at_hand, slice(None))

    def predictor_on(self, data: ModelData, columns: Index) -> np.ndarray:
        """For any rows, which have these of the design's columns."""
        predictor = data.predictor(self.coef[None, columns])[0] + self.design.shift[-1]
        if self._baseline is None:
            return predictor
        strata = data.exposure.strata
        return predictor + self._baseline.levels(data.exposure.horizon)[0 if strata is None else strata]

    @cached_property
    def _baseline(self) -> BaselineHazard | None:
        """For the shifted columns."""
        data = self.problem.data
        return None if self.family.by_row else BaselineHazard.of(data, data.predictor(self.coef[None])[0])

    @cached_property
    def family(self) -> Family:
        """With any nuisance parameter at its estimate."""
        return self.problem.family.given(None if self.fit.nuisance is None else float(self.fit.nuisance[0]))

    @property
    def fitted(self) -> np.ndarray:
        return self.problem.family.mean(self.linear_predictor)

    def smearing(self, coef: np.ndarray) -> float:
        """Duan's factor for these coefficients, if the response is a logarithm."""
        if not (logarithm := self.design.response.logarithm):
            return 1.0
        family, is_precision = self.family, self.problem.options.weights is not None

        def sums(part: ModelData) -> np.ndarray:
            weights = np.ones(part.rows) if part.weights is None or is_precision else part.weights[0]
            residuals = part.y - family.mean(part.predictor(coef[None])[0])
            return np.array([weights @ np.exp(residuals * logarithm.scale), weights.sum()])

        return float(np.divide(*self.problem.data.fold(sums)))

    @cached_property
    def frozen(self) -> FrozenModel:
        frozen, baseline = freeze(self.design, self.columns, self.estimates, self.smearing(self.coef)), self._baseline
        if baseline:
            baseline = replace(
                baseline, reference=baseline.reference - self.coef[0] + self.coef @ self.design.shift[:-1]
            )
        return replace(frozen, family=self.family, baseline=baseline)

    @cached_property
    def description(self) -> Description:
        places = self.problem.term_of[self.columns]
        return describe(
            self.design, self.frozen, [self.design.terms[place] if place >= 0 else None for place in places]
        )
