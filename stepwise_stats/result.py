"""What `stepwise` returns."""

import os
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from stepwise_stats import text
from stepwise_stats.assess.assessment import Assessment, ValidationSource
from stepwise_stats.assess.diagnostics import Diagnostics
from stepwise_stats.assess.finding import as_table
from stepwise_stats.assess.samples import Samples
from stepwise_stats.assess.validation import Validation, validate
from stepwise_stats.assess.verification import verify
from stepwise_stats.assess.yardstick import Origin, Yardstick
from stepwise_stats.errors import StepwiseError
from stepwise_stats.features.columns import snapshot
from stepwise_stats.messages import Wording
from stepwise_stats.model.fates import fate_table
from stepwise_stats.model.frozen import FrozenModel
from stepwise_stats.options import Options
from stepwise_stats.output import write_whole
from stepwise_stats.record.writing import contents_of
from stepwise_stats.scoring import Scoring
from stepwise_stats.settings import is_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from stepwise_stats.report.content import Content
    from stepwise_stats.report.excerpts import Excerpts


class Summary(str):
    """Text that a notebook shows as tables."""

    assessment: Assessment

    def worded(self, word: Wording) -> str:
        """With another spelling of the options that it mentions."""
        return text.summary(self.assessment, word)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return _notebook_html("result", self.assessment)


def _notebook_html(name: str, assessment: Assessment, validation: Validation | None = None) -> str:
    from stepwise_stats.report import notebook

    return notebook.shown(name, assessment.finished(notebook.needs(name, assessment), validation))


class StepwiseResult(Scoring):
    """A finished search. Tables and models are built on first use.

    Examples
    --------
    >>> import stepwise_stats as ss
    >>> result = ss.stepwise("y ~ .", ss.datasets.hald(), direction="backward", criterion="bic")
    >>> result.formula
    'y ~ x1 + x2'
    >>> result.steps["term"].tolist()
    ['', 'x3', 'x4']
    """

    def __init__(self, assessment: Assessment) -> None:
        self._assessment, self._selection = assessment, assessment.selection
        self._fitted: dict[int, Any] = {}
        self._validation: Validation | None = None

    @property
    def selected(self) -> list[str]:
        """The final terms: the starting ones in formula order, then the others by entry."""
        return self._selection.selected

    @property
    def formula(self) -> str:
        """The final model as a formula that statsmodels accepts."""
        return self._selection.formula

    @property
    def stop_reason(self) -> str:
        """Why the search ended, in a sentence."""
        return self._selection.stop_reason

    @property
    def nobs(self) -> int:
        """The rows used, counting repeats."""
        return self._selection.nobs

    @property
    def model(self) -> str:
        """Which model was fitted, as the option `model` names it."""
        return self._selection.design.family.model

    @property
    def dispersion(self) -> float:
        """The final model's error variance for OLS, Pearson's dispersion for Gamma, and 1 / theta for the negative
        binomial. 1 for the models that have none."""
        final = self._selection.final
        return float(final.curvature.dispersion[0] if final.fit.nuisance is None else 1 / final.fit.nuisance[0])

    @property
    def event(self) -> Any:
        """The outcome that is coded 1, or None for a plain number."""
        return self._selection.design.response.event

    @property
    def options(self) -> Options:
        """The options of the run."""
        return self._selection.options

    @property
    def selected_columns(self) -> list[str]:
        """The columns of the data that the final terms read, which are all that `predict` needs."""
        return self._frozen.given_columns

    @property
    def chosen_step(self) -> int:
        """The step of the final model: the last, unless `choose` says otherwise."""
        return self._selection.chosen_step

    # The tables are the caller's own copies, so that editing one changes no report or record.
    @cached_property
    def steps(self) -> pd.DataFrame:
        """One row a step, row 0 being the start: the move, its test, and the statistics of the model it led to."""
        return snapshot(self._assessment.steps)

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """Every move weighed in every round, the last fruitless one too."""
        return snapshot(self._selection.candidates)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The final model, indexed by patsy's column names. Its figures are classical: see `adjusted`."""
        return snapshot(self._selection.coefficients)

    @cached_property
    def adjusted(self) -> pd.DataFrame:
        """The final coefficients with 95% intervals and p-values that allow for the selection, and their `method`."""
        return snapshot(self._assessment.adjustment.table)

    @cached_property
    def coefficient_path(self) -> pd.DataFrame:
        """`coefficients` for every step, with a `step` column."""
        return snapshot(self._selection.coefficient_path)

    @cached_property
    def terms(self) -> pd.DataFrame:
        """Each candidate's `fate`, the `step` and figures that decided it, and the `reason` in words."""
        return snapshot(fate_table(self._selection))

    @cached_property
    def bins(self) -> pd.DataFrame:
        """Each binned `term` and `bin`: its `rows`, `events`, `rate`, weight of evidence `woe` and part of `iv`."""
        return snapshot(self._selection.bins)

    @cached_property
    def term_tests(self) -> pd.DataFrame:
        """Each final term's joint test and VIF (GVIF^(1/df) for several columns)."""
        return snapshot(self._selection.final.term_tests)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """What a reviewer must know: `code`, `severity` (serious, caution or note) and `message`."""
        return as_table(self._assessment.findings)

    @cached_property
    def samples(self) -> Samples:
        """Performance, deciles, PSI and refitted coefficients on the fitted rows and each holdout."""
        return Samples(self._selection)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Residuals, influence and specification tests of the final model."""
        return Diagnostics(self.samples)

    @property
    def final_model(self) -> Any:
        """The final model as statsmodels results."""
        return self.model_at(self.chosen_step)

    def model_at(self, step: int) -> Any:
        """The model after a step as statsmodels results, on the search's rows. It predicts from a raw frame."""
        from stepwise_stats.model.statsmodels_results import as_statsmodels

        last = len(self._selection.rounds) - 1
        if not is_count(step) or step > last:
            raise StepwiseError(f"There is no step {step!r}. Use a number from 0 to {last}.")
        if step not in self._fitted:
            self._fitted[step] = as_statsmodels(self._selection.model(step))
        return self._fitted[step]

    @property
    def _frozen(self) -> FrozenModel:
        return self._selection.final.frozen

    @property
    def _shrinkable(self) -> FrozenModel:
        return (self._validation or self.validate()).shrinkable

    @property
    def _yardstick(self) -> Yardstick:
        return Yardstick.of(self._assessment.samples, self._validation)

    @property
    def _origin(self) -> Origin:
        design = self._selection.design
        return Origin(design.labels, [*design.all_columns, *self.terms["term"]], design.marks)

    def summary(self) -> Summary:
        """The steps, the final model and the findings, as text. A notebook shows them as tables.

        Intervals and p-values are those of `adjusted`. A large search shows them only once that has been read.
        """
        summary = Summary(text.summary(self._assessment))
        summary.assessment = self._assessment
        return summary

    def plot(
        self, kind: str = "score", ax: "Axes | None" = None, validation: Validation | None = None, **content: Any
    ) -> "Figure":
        """Draw the search or the final model. An unknown `kind` is an error that lists the kinds.

        Kinds that need resampling use `validation`, or else the latest `validate()`, or else run one.
        `content` is as for `report`: `labels`, `units`, `levels`, `increments` and `style` bear on a plot.
        """
        from stepwise_stats.report import needs, plots

        plots.check_axes(ax)
        fresh = self.validate if plots.kind_named(kind).needs == "validation" else None
        checked = self._content(content)
        finished = self._assessment.finished(needs.of_plot(kind), validation or self._validation or fresh)
        return plots.plot(finished, kind, ax, checked)

    def table(self, name: str, format: str = "markdown", validation: Any = "auto", **content: Any) -> str:
        """A table of the documents, whole, as "markdown", "latex" (booktabs) or "html" text.

        An unknown `name` is an error that lists the names. `validation` and `content`, such as `labels`, `units`
        and `levels`, are as for `report`.

        Examples
        --------
        >>> import stepwise_stats as ss
        >>> table = ss.stepwise("y ~ x1 + x2", ss.datasets.hald()).table("equation", labels={"x1": "Aluminate"})
        >>> "| Aluminate | 1.468 × Aluminate |" in table
        True
        """
        return self._excerpts(validation, content).table(name, format)

    def methods(self, validation: Any = "auto", **content: Any) -> str:
        """The documents' methods paragraph, as plain text. `validation` and `content` are as for `report`."""
        return self._excerpts(validation, content).methods()

    def _excerpts(self, validation: Any, content: dict[str, Any]) -> "Excerpts":
        from stepwise_stats.report.excerpts import Excerpts

        finish = partial(self._assessment.finished, validation=self._validation_source(validation))
        return Excerpts(self._assessment, finish, self._content(content))

    def _content(self, given: dict[str, Any]) -> "Content":
        from stepwise_stats.report.content import read_content
        from stepwise_stats.report.documents import check_content

        return check_content(self._selection.design, read_content(given))

    def _validation_source(self, validation: Any) -> ValidationSource:
        if isinstance(validation, str) and validation == "auto":
            return self._validation or self.validate
        if validation is not None and getattr(validation, "selection", None) is not self._selection:
            raise StepwiseError("validation must be 'auto', None, or what this result's validate() returned.")
        return validation

    def validate(
        self,
        resamples: Any = "auto",
        method: str = "cv",
        n_jobs: int | None = None,
        seed: int = 0,
        challengers: Any = None,
    ) -> Validation:
        """Rerun the whole search, constraints and all, on resampled rows.

        Parameters
        ----------
        resamples : "auto", int or 2-D array
            How many bootstrap resamples, or their positions among the rows used, one resample a row. "auto" is
            200, falling to 10 as the problem grows.
        method : {"cv", "bootstrap"}
            Take performance from repeated 10-fold cross-validation with about as many fits, or from Harrell's
            optimism correction, which is itself optimistic when there is little signal.
        n_jobs : int, optional
            joblib's number of processes. The figures are the same for any.
        seed : int
            Of the resamples, folds and shuffles.
        challengers : dict, optional
            Name to "lasso", "ridge", a scikit-learn estimator, or a column that holds an existing model's
            predictions. Each meets the same folds, and gets a column of `performance`.
        """
        validation = validate(self._selection, resamples, method, n_jobs, seed, challengers)
        self._validation = replace(validation, as_html=partial(_notebook_html, "validation", self._assessment))
        return self._validation

    def report(
        self, path: str | os.PathLike[str], template: Any = "analyst", validation: Any = "auto", **content: Any
    ) -> Path:
        """Write a document, as HTML, PDF or Word by the suffix of `path`, and return the path.

        Parameters
        ----------
        template : str or Path
            "analyst", "brief", "paper", "regulatory", "handout", "exercise", "key", or the path of your own.
        validation : "auto", Validation or None
            "auto" uses the latest `validate()`, or runs one. None skips resampling, and the document says so.
        **content
            Your text, labels, units, policy limits and house style.
        """
        from stepwise_stats.report.documents import check_request, write_report

        validation = self._validation_source(validation)
        request = check_request(path, template, content)
        return write_report(request, self._selection.design, partial(self._assessment.finished, validation=validation))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the JSON record that `load` opens and `replay` reruns, and return the path."""
        return write_whole(path, contents_of(self._assessment, self._validation).to_json())

    def verify(self) -> pd.DataFrame:
        """Refit each step's formula on the raw rows with statsmodels, and set its figures beside the log's."""
        return verify(self._selection)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fitted": {}}

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
