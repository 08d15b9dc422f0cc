"""Robust tests for statsmodels' results, which know of only one number of degrees of freedom."""

from typing import Any

import numpy as np
import patsy
from statsmodels.stats.contrast import ContrastResults

from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.search.weighing import uses_f_test


class RobustTests:
    """Gives each contrast its own. A pickled copy keeps those of the coefficients, and tests others on the fewest."""

    _fitted: FittedModel | None = None
    _coefficients: Any = None

    def make_robust(self: Any, model: FittedModel) -> None:
        kind, clusters = model.problem.options.robust, model.design.rows.clusters
        self.cov_type, self.use_t = kind if clusters is None else "cluster", uses_f_test(model.problem)
        cause = "heteroscedasticity" if clusters is None else "cluster correlation"
        self.cov_kwds = {"use_t": self.use_t, "description": f"Standard Errors are robust to {cause} ({kind})"}
        self.cov_params_default = model.covariance
        if clusters is not None:
            self.n_groups = int(clusters.max()) + 1
        found = model.contrasts(np.eye(len(model.columns)))
        vars(self).setdefault("_cache", {}).update(bse=found.std_error, tvalues=found.statistic, pvalues=found.pvalue)
        if self.use_t:
            self._fitted, self._coefficients = (
                model,
                _t_tests(found.estimate, found.statistic, found.std_error, found.df),
            )
            self.df_resid_inference = np.fmin.reduce(found.df)

    def conf_int(self, alpha: float = 0.05, *arguments: Any, **keywords: Any) -> Any:
        if self._coefficients is None or arguments or any(value is not None for value in keywords.values()):
            return super().conf_int(alpha, *arguments, **keywords)  # type: ignore[misc]
        return ContrastResults(**self._coefficients).conf_int(alpha)

    def t_test(self, r_matrix: Any, cov_p: Any = None, use_t: bool | None = None) -> Any:
        if self._fitted is None or cov_p is not None or use_t is False:
            return super().t_test(r_matrix, cov_p, use_t)  # type: ignore[misc]
        weights, values = _constraints(self._fitted, r_matrix)
        found = self._fitted.contrasts(weights)
        statistic = (found.estimate - values) / found.std_error
        return ContrastResults(**_t_tests(found.estimate, statistic, found.std_error, found.df))

    def wald_test(
        self,
        r_matrix: Any,
        cov_p: Any = None,
        invcov: Any = None,
        use_f: bool | None = None,
        *more: Any,
        **keywords: Any,
    ) -> Any:
        if self._fitted is None or cov_p is not None or invcov is not None or use_f is False:
            return super().wald_test(r_matrix, cov_p, invcov, use_f, *more, **keywords)  # type: ignore[misc]
        weights, values = _constraints(self._fitted, r_matrix)
        statistic, df = self._fitted.joint_test(weights, values)
        return ContrastResults(F=statistic, df_denom=df, df_num=len(weights))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fitted": None}


class OwnIntervals:
    """For a results wrapper, which would call statsmodels' `conf_int` past any override."""

    def conf_int(self: Any, *arguments: Any, **keywords: Any) -> Any:
        return self._results.model.data.wrap_output(self._results.conf_int(*arguments, **keywords), "columns")


def _t_tests(effect: np.ndarray, statistic: np.ndarray, error: np.ndarray, df: np.ndarray) -> dict[str, np.ndarray]:
    return {"effect": effect, "t": statistic, "sd": error, "df_denom": df}


def _constraints(model: FittedModel, given: Any) -> tuple[np.ndarray, np.ndarray]:
    constraint = patsy.DesignInfo(model.names).linear_constraint(given)
    return constraint.coefs, constraint.constants.ravel()
