"""A model of the path as a statsmodels results object.

It is built on the solution that the search found, and on the independent columns only. statsmodels' own solvers
and rank are wrong for columns in extreme units, and a refit would only cost time.
"""

from typing import Any

import numpy as np
import pandas as pd
from statsmodels.base.data import PandasData
from statsmodels.base.model import LikelihoodModelResults
from statsmodels.discrete import discrete_model
from statsmodels.duration import hazard_regression
from statsmodels.genmod import generalized_linear_model as glm
from statsmodels.regression import linear_model

from stepwise_stats.errors import StepwiseError
from stepwise_stats.families import Sample
from stepwise_stats.features.evaluation import Rows
from stepwise_stats.features.refusals import needs_memory
from stepwise_stats.files.frames import as_rows
from stepwise_stats.fitting import linalg
from stepwise_stats.messages import Message, Setting
from stepwise_stats.model.description import Description
from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.model.statsmodels_tests import OwnIntervals, RobustTests


def as_statsmodels(model: FittedModel) -> Any:
    design, rows = model.design, model.design.rows
    if rows.whole:
        raise needs_memory("A statsmodels model", "Use coefficients, steps and predict(), which are of all rows.")
    if not len(model.columns):
        raise StepwiseError(
            "This model has neither terms nor an intercept, which statsmodels cannot hold.",
            Message("Keep the intercept, or pass {}." if design.family.by_row else "Pass {}.", Setting("min_terms", 1)),
        )
    frame = design.frame([*(ref.column for ref in design.given_refs), *model.data_columns])
    values = model.problem.data.columns(model.columns)
    values += design.shift[model.columns, None]
    exog = pd.DataFrame(values.T, frame.index, model.names, copy=False)
    y = pd.Series(design.y, frame.index, name=design.scope.response.name)
    has_constant = bool(model.figures.has_constant[0])
    unfitted = model.family.statsmodels(
        Sample(y, exog, rows.precision, rows.counts, design.exposure), hasconst=has_constant
    )
    unfitted.rank = len(model.columns)
    unfitted.df_model = float(
        unfitted.rank - (has_constant if isinstance(unfitted, linear_model.WLS) else design.family.by_row)
    )
    unfitted.df_resid = float(rows.nobs - unfitted.rank)

    unfitted.data.__class__ = _Data
    unfitted.formula = unfitted.data.formula = model.formula
    unfitted.data.frame = frame
    # statsmodels 0.15 renamed design_info.
    unfitted.data.design_info = unfitted.data.model_spec = model.description

    build = next(build for kind, build in _BUILDERS.items() if isinstance(unfitted, kind))
    wrapper, results = build(unfitted, model)
    if model.problem.options.robust:
        results.make_robust(model)
    return wrapper(results)


class _Data(PandasData):
    """statsmodels would drop the description on pickling, and rerun the formula on loading."""

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))


class _PredictsFromFrames:
    """statsmodels codes new rows with whichever parser its settings name, and may not be able to."""

    model: Any

    def predict(self, exog: Any = None, transform: bool = True, *arguments: Any, **keywords: Any) -> Any:
        if transform and exog is not None:
            exog, offset = _coded(self.model, exog)
            if offset is not None and not isinstance(self.model, glm.GLM):
                return super().predict(exog, False, *arguments, **keywords) + offset  # type: ignore[misc]
            keywords = _with_offset(offset, keywords)
        return super().predict(exog, False, *arguments, **keywords)  # type: ignore[misc]

    def get_prediction(self, exog: Any = None, *arguments: Any, **keywords: Any) -> Any:
        """statsmodels would leave the offset of new rows out."""
        offset = None
        if exog is not None and not arguments and keywords.get("transform", True):
            (exog, offset), keywords = _coded(self.model, exog), keywords | {"transform": False}
        if isinstance(self.model, glm.GLM):
            return super().get_prediction(exog, *arguments, **_with_offset(offset, keywords))  # type: ignore[misc]
        found = super().get_prediction(exog, *arguments, **keywords)  # type: ignore[misc]
        if offset is not None:
            found.predicted = found.predicted + offset
        return found


def _coded(model: Any, rows: Any) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The columns and the offset of new rows."""
    description: Description = model.data.design_info
    frame = as_rows(rows)
    return description.encode(frame), description.model.exposing.offset(Rows.of_frame(frame))


def _with_offset(offset: np.ndarray | None, keywords: dict[str, Any]) -> dict[str, Any]:
    """Unless the caller gave one."""
    is_given = any(keywords.get(name) is not None for name in ("offset", "exposure"))
    return keywords if offset is None or is_given else keywords | {"offset": offset}


class OLSResults(_PredictsFromFrames, RobustTests, linear_model.OLSResults):
    pass


class RegressionResults(_PredictsFromFrames, RobustTests, linear_model.RegressionResults):
    pass


class LogitResults(_PredictsFromFrames, RobustTests, discrete_model.LogitResults):
    pass


class GLMResults(_PredictsFromFrames, RobustTests, glm.GLMResults):
    pass


class PHRegResults(RobustTests, hazard_regression.PHRegResults):
    def predict(
        self,
        endog: Any = None,
        exog: Any = None,
        strata: Any = None,
        offset: Any = None,
        transform: bool = True,
        **keywords: Any,
    ) -> Any:
        """New rows may come first, as for other models."""
        endog, exog = (None, endog) if isinstance(endog, pd.DataFrame) else (endog, exog)
        if transform and exog is not None:
            columns, own = _coded(self.model, exog)
            exog, offset = columns.to_numpy(), own if offset is None else offset
        return super().predict(endog, exog, strata, offset, False, **keywords)


class RegressionResultsWrapper(OwnIntervals, linear_model.RegressionResultsWrapper):
    pass


class BinaryResultsWrapper(OwnIntervals, discrete_model.BinaryResultsWrapper):
    pass


class GLMResultsWrapper(OwnIntervals, glm.GLMResultsWrapper):
    pass


def _least_squares(unfitted: Any, model: FittedModel) -> tuple[Any, Any]:
    root = model.root
    unfitted.normalized_cov_params = root @ root.T
    unfitted.pinv_wexog = root @ (unfitted.wexog @ root).T
    with np.errstate(divide="ignore"):
        unfitted.wexog_singular_values = 1 / np.linalg.svd(root, compute_uv=False)[::-1]
    kind = OLSResults if isinstance(unfitted, linear_model.OLS) else RegressionResults
    results = kind(unfitted, model.estimates, normalized_cov_params=unfitted.normalized_cov_params)
    if kind is RegressionResults:
        # anova_lm would take these from the unweighted columns.
        results.effects = linalg.upper_factor(np.column_stack([unfitted.wexog, unfitted.wendog]))[: len(root), -1]
    return RegressionResultsWrapper, results


def _logit(unfitted: Any, model: FittedModel) -> tuple[Any, Any]:
    maximum = LikelihoodModelResults(unfitted, model.estimates, model.root @ model.root.T, scale=1.0)
    maximum.mle_retvals = {"converged": not model.diverging.any(), "iterations": 0}
    maximum.mle_settings = {"optimizer": "newton", "start_params": model.estimates}
    return BinaryResultsWrapper, LogitResults(unfitted, maximum)


def _proportional_hazards(unfitted: Any, model: FittedModel) -> tuple[Any, Any]:
    return lambda results: results, PHRegResults(unfitted, model.estimates, model.root @ model.root.T)


def _generalised(unfitted: Any, model: FittedModel) -> tuple[Any, Any]:
    unfitted.scaletype, unfitted.mu = None, model.fitted
    unfitted.scale = float(model.curvature.dispersion[0])
    use_t = model.problem.family.estimates_dispersion
    results = GLMResults(unfitted, model.estimates, model.root @ model.root.T, unfitted.scale, use_t=use_t)
    if not model.family.least_squares:
        # statsmodels would take the dispersion as known, or at Pearson's estimate.
        figures = model.figures
        known = {"llf": figures["llf"], "llnull": figures.null_llf, "aic": figures["aic"], "bic_llf": figures["bic"]}
        results._cache.update({name: float(figure[0]) for name, figure in known.items()})
    results.method, results.converged = "IRLS", not model.diverging.any()
    results.fit_history, results.mle_settings = {"iteration": 0}, {"optimizer": "IRLS"}
    return GLMResultsWrapper, results


_BUILDERS = {
    linear_model.WLS: _least_squares,
    discrete_model.Logit: _logit,
    glm.GLM: _generalised,
    hazard_regression.PHReg: _proportional_hazards,
}
