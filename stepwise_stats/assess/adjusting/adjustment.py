"""The final model's intervals and p-values, given that the search chose it."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from stepwise_stats.assess.adjusting.regions import Regions, effort
from stepwise_stats.assess.adjusting.truncated import NORMAL_DF, Hybrid, Statistics
from stepwise_stats.assess.adjusting.working import WorkingProblem
from stepwise_stats.model.selection import Selection
from stepwise_stats.search.constraints import is_constrained
from stepwise_stats.search.criteria import describe
from stepwise_stats.search.weighing import uses_f_test

CONDITIONAL, SIMULTANEOUS, CLASSICAL = "conditional", "simultaneous", "classical"
TOO_FEW_ROWS, TOO_FEW_CLUSTERS = "none: too few rows", "none: too few clusters"
PERFECT_FIT, SEPARATION = "none: perfect fit", "none: separation"
BINNED, PREPARED = "none: bins were learnt from the response", "none: columns were prepared with the response"

# In coefficients times the effort of a rerun.
_MOST_WORK, _QUICK_WORK = 2e8, 1.5e6
# Rows times squared columns.
_QUICK_PASS = 5e8
# With few rows beyond the full model's columns, a truncated t is too rough, and with fewer still t has no variance.
_SPARE_TO_TRUNCATE, _FEWEST_SPARE_ROWS = 10, 3


class Adjustment:
    """Everything is worked out on first use, and kept."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self._known: dict[bytes, np.ndarray] = {}

    @property
    def is_quick(self) -> bool:
        """Whether `table` takes no more than some tenths of a second, judged by size alone."""
        problem = self.selection.problem
        if self._nothing_is_free or self._learnt:
            return True
        reads_rows = problem.options.robust or not problem.family.least_squares
        passing = problem.data.width**2 * (problem.data.rows if reads_rows else problem.data.width)
        return passing / _QUICK_PASS + self._can_rerun * self._work / _QUICK_WORK <= 1

    @cached_property
    def method(self) -> str:
        """Of the model as a whole. A single contrast may still have no interval."""
        problem, final = self.selection.problem, self.selection.final
        if self._learnt:
            return self._learnt
        if self._nothing_is_free:
            return CLASSICAL
        if problem.is_perfect(final.fit)[0]:
            return SEPARATION if problem.family.separable else PERFECT_FIT
        if self._spare_rows < _FEWEST_SPARE_ROWS:
            return TOO_FEW_ROWS
        reruns = self._can_rerun and self._spare_rows >= _SPARE_TO_TRUNCATE
        return CONDITIONAL if reruns and self._regions.problem else SIMULTANEOUS

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each coefficient but the intercept."""
        final = self.selection.final
        slopes = np.flatnonzero(final.columns > 0)
        table = self.of_contrasts(np.eye(len(final.columns))[slopes])
        table.index = pd.Index([final.names[place] for place in slopes], dtype=object)
        table.insert(0, "term", pd.Series(final.column_terms, index=final.names, dtype=object).iloc[slopes].to_numpy())
        table.insert(5, "term_pvalue", self.term_pvalues[table["term"]].to_numpy())
        return table

    def of_contrasts(self, matrix: Any) -> pd.DataFrame:
        """`estimate`, `ci_low`, `ci_high`, `pvalue` and `method` for each row of weights on the final estimates.

        Each new direction costs as much as a coefficient, and a multiple of a known one nothing.
        """
        final, weights = self.selection.final, np.atleast_2d(np.asarray(matrix, float))
        estimate, figures = weights @ final.estimates, np.zeros((len(weights), 3))
        figures[:, 0] = np.nan
        if len(some := np.flatnonzero(weights.any(axis=1))):
            size = weights[some, np.abs(weights[some]).argmax(axis=1)]
            figures[some] = self._of_directions(weights[some] / size[:, None])
            figures[some, 1:] = np.sort(figures[some, 1:] * size[:, None])
        lacking = TOO_FEW_ROWS if final.problem.data.clusters is None else TOO_FEW_CLUSTERS
        method = np.where(np.isnan(figures[:, 1]) & self._has_intervals, lacking, self.method)
        method = np.where((weights != 0) @ final.diverging, SEPARATION, method)
        pvalue, low, high = figures.T
        return pd.DataFrame({"estimate": estimate, "ci_low": low, "ci_high": high, "pvalue": pvalue, "method": method})

    @cached_property
    def term_pvalues(self) -> pd.Series:
        """Each final term's joint test. A margin is tested with its interactions, so no reference level has a say."""
        final = self.selection.final
        pvalues, tests = np.full(len(final.terms), np.nan), self._tests
        depths = np.array([len(weights) for weights in tests], int)
        if len(single := np.flatnonzero(depths == 1)):
            pvalues[single] = self._of_directions(np.vstack([tests[place] for place in single]))[:, 0]
        if len(joint := np.flatnonzero(depths > 1)) and self._has_intervals:
            radial, radius, df = map(np.array, zip(*(self._joint(tests[place]) for place in joint), strict=True))
            pvalues[joint] = self._figures(radial, radial @ final.estimates / radius, depths[joint], df)[:, 0]
        return pd.Series(pvalues, index=pd.Index([term.label for term in final.terms], name="term"))

    def joint_pvalue(self, places: np.ndarray) -> float:
        """Of several coefficients that are not one term's, such as those of x and its square."""
        final = self.selection.final
        if not self._has_intervals:
            return np.nan
        radial, radius, df = (np.array([part]) for part in self._joint(np.eye(len(final.columns))[places]))
        return float(self._figures(radial, radial @ final.estimates / radius, np.array([len(places)]), df)[0, 0])

    @cached_property
    def _tests(self) -> list[np.ndarray]:
        """For each final term, the contrasts that pick its coefficients and those of its interactions."""
        final, margins = self.selection.final, self.selection.design.scope.index.margins
        labels = {term: [term.label] for term in final.terms}
        for term in final.terms:
            for margin in labels.keys() & margins(term):
                labels[margin].append(term.label)
        identity = np.eye(len(final.columns))
        return [identity[np.isin(final.column_terms, own)] for own in labels.values()]

    def _joint(self, weights: np.ndarray) -> tuple[np.ndarray, float, float]:
        """The contrast along a term's radius, that radius, and the degrees of freedom of its variance."""
        final, problem = self.selection.final, self.selection.problem
        estimates, covariance = weights @ final.estimates, weights @ final.covariance @ weights.T
        if (weights @ final.diverging).any() or not np.isfinite(covariance).all():
            return weights[0], np.nan, np.nan
        unit = 1 / np.sqrt(covariance.diagonal())
        radial = unit * np.linalg.lstsq(covariance * unit * unit[:, None], unit * estimates, rcond=None)[0]
        wald, df = radial @ estimates, final.curvature.df_resid[0] if uses_f_test(problem) else np.inf
        if problem.options.robust:
            statistic, df = final.joint_test(weights, np.zeros(len(weights)))
            wald = statistic * (len(weights) if uses_f_test(problem) else 1)
        return radial @ weights, np.sqrt(wald), df

    def _of_directions(self, weights: np.ndarray) -> np.ndarray:
        """The p-values and limits (contrasts, 3) of contrasts whose largest weight is 1."""
        if not self._has_intervals:
            return np.full((len(weights), 3), np.nan)
        final, keys = self.selection.final, [(row.astype(np.float32) + 0).tobytes() for row in weights]
        if new := {key: place for place, key in enumerate(keys) if key not in self._known}:
            own = weights[list(new.values())]
            classical = final.contrasts(own)
            error = np.where((own != 0) @ final.diverging, np.nan, classical.std_error)
            if self.method == CLASSICAL:  # As they are, since Firth's limits come from the likelihood's profile.
                figures = np.array([classical.pvalue, classical.ci_low, classical.ci_high]).T
            else:
                figures = self._figures(own, error, np.ones(len(own)), classical.df)
            self._known.update(zip(new, np.where(error[:, None] > 0, figures, np.nan), strict=True))
        return np.array([self._known[key] for key in keys])

    def _figures(self, weights: np.ndarray, error: np.ndarray, depth: np.ndarray, df: np.ndarray) -> np.ndarray:
        """The p-values and limits (contrasts, 3), given the classical standard errors. NaN where those are."""
        final, figures = self.selection.final, np.full((len(weights), 3), np.nan)
        if not len(known := np.flatnonzero((error > 0) & (df > 0))):
            return figures
        weights, depth, estimate = weights[known], depth[known], weights[known] @ final.estimates
        # Each line points away from 0.
        step = np.where(estimate < 0, -1, 1) * error[known]
        statistics = Statistics(estimate / step, depth, np.minimum(df[known], NORMAL_DF), depth)
        if self.method != CLASSICAL:
            step *= np.sqrt(self._variance_ratio)
            df = np.minimum(statistics.df, self._spare_rows if final.problem.family.estimates_dispersion else np.inf)
            dimensions = self._working.rank - (
                final.design.intercept & ((weights[:, 0] == 0) | (not final.design.shows_intercept))
            )
            statistics = replace(statistics, observed=estimate / step, df=df, dimensions=dimensions)
        if self.method == CONDITIONAL or (self.method == SIMULTANEOUS and self._is_only_too_large):
            statistics = hybrid = Hybrid(**vars(statistics), entry=self._entry, bias=self._bias(weights))
        if self.method == CONDITIONAL:
            found = hybrid.conditional(self._regions.along(self._working.lines(weights) * step[:, None], hybrid.reach))
        else:
            found = statistics.simultaneous()
        figures[known] = np.column_stack([found[0], np.sort(found[1:].T * step[:, None])])
        return figures

    def _bias(self, weights: np.ndarray) -> np.ndarray:
        """In standard errors, were each other term of the model selected for being one of its own too high or low:
        the sum of each contrast's multiple correlations with them."""
        root = self.selection.final.root
        units = weights @ root / np.linalg.norm(weights @ root, axis=1, keepdims=True)
        bias = np.zeros(len(weights))
        for tested in self._tests:
            correlation = np.linalg.norm(units @ np.linalg.qr((tested @ root).T)[0], axis=1)
            bias += np.where(correlation < 1 - 1e-9, correlation, 0)
        return bias

    @property
    def _entry(self) -> float:
        """The chance that a noise column gets in: it must pass the rule, and win one of the places."""
        options = self.selection.options
        rules = options.criterion, options.choose
        price = np.log(self.selection.problem.size[0]) if "bic" in rules else 2
        level = options.remove_above if options.direction == "backward" else options.enter_below
        return min(special.chdtrc(1, price), level if options.by_pvalue else 1, self.selection.position.inside.mean())

    @property
    def _has_intervals(self) -> bool:
        return self.method in (CONDITIONAL, SIMULTANEOUS, CLASSICAL)

    @property
    def _learnt(self) -> str:
        """Why no interval can be valid, if the final model's columns have seen the response."""
        design, final = self.selection.design, self.selection.final
        factors = {factor for term in final.terms for factor in term.factors}
        return (
            PREPARED if design.prepared else BINNED * bool(design.binning and factors & design.binning.replaced.keys())
        )

    @property
    def _nothing_is_free(self) -> bool:
        problem, options = self.selection.problem, self.selection.options
        no_move = not len(self.selection.rounds[0].moves.lanes) and not is_constrained(problem)
        return not problem.barred.any() and (
            no_move or options.max_steps == 0 or bool(problem.forced.all()) or problem.min_terms == len(problem.start)
        )

    @cached_property
    def _effort(self) -> float:
        return effort(self.selection)

    @property
    def _work(self) -> float:
        return len(self.selection.final.columns) * self._effort

    @property
    def _can_rerun(self) -> bool:
        return not self._rule_reads_rows and self._work <= _MOST_WORK

    @property
    def _is_only_too_large(self) -> bool:
        return not self._rule_reads_rows and self._work > _MOST_WORK and self._spare_rows >= _SPARE_TO_TRUNCATE

    @property
    def _rule_reads_rows(self) -> bool:
        """A rule that scores single rows cannot follow a change of the cross-products."""
        options = self.selection.options
        rules = [options.criterion, options.choose] if isinstance(options.choose, str) else [options.criterion]
        return (
            options.cv is not None
            or options.learns_columns
            or any(describe(rule, options).needs_predictions for rule in rules)
        )

    @cached_property
    def _working(self) -> WorkingProblem:
        return WorkingProblem(self.selection.final)

    @cached_property
    def _regions(self) -> Regions:
        return Regions(self.selection, self._working, self._effort)

    @property
    def _spare_rows(self) -> float:
        return float(self.selection.nobs - self._working.rank)

    @cached_property
    def _variance_ratio(self) -> float:
        """The search flatters the final model's error variance, so the full model's stands in if it is larger. It is
        smaller where real effects were left out, and those are part of the final model's error."""
        final = self.selection.final
        if not final.problem.family.estimates_dispersion:
            return 1.0
        return max(1.0, self._working.full_deviance / self._spare_rows / final.curvature.dispersion[0])
