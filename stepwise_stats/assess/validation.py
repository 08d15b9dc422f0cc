"""What the whole search achieves when it is rerun on other rows."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess import reruns, resamples
from stepwise_stats.assess.calibration import measure_named, resampled_measure
from stepwise_stats.assess.finding import as_table
from stepwise_stats.assess.reruns import Batch
from stepwise_stats.assess.validation_findings import validation_findings
from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.features.fallback import LevelFallback
from stepwise_stats.fitting import linalg
from stepwise_stats.messages import Message, Setting
from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.model.selection import Selection
from stepwise_stats.options import is_count
from stepwise_stats.outcomes import measures
from stepwise_stats.progress import with_progress
from stepwise_stats.search.figures import measure_fits

MAX_RESAMPLES = 100_000
_MOST_SHUFFLES = 100


def check_settings(resamples: Any = "auto", method: str = "cv", n_jobs: int | None = None, seed: int = 0) -> None:
    """Refuse what no data could make valid, so that a front can ask before it searches."""

    def invalid(setting: Setting, advice: str) -> StepwiseError:
        return StepwiseError(Message("{} is not valid.", setting), advice)

    if not isinstance(method, str) or method not in ("cv", "bootstrap"):
        raise invalid(Setting("method", method), "Use 'cv' or 'bootstrap'.")
    if not is_count(seed):
        raise invalid(Setting("seed", seed), "Use a whole number, 0 or more.")
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise invalid(Setting("n_jobs", n_jobs), "Use a number of processes, or -1 for all.")
    if isinstance(resamples, str) and resamples == "auto":
        return
    count = resamples if is_count(resamples) else _count_given(resamples)
    if not count:
        raise invalid(
            Setting("resamples", resamples) if np.isscalar(resamples) else Setting("resamples"),
            "Use 'auto', a count from 1 up, or a 2-D array of row positions, one resample a row.",
        )
    if count > MAX_RESAMPLES:
        raise StepwiseError(
            Message("{} asks for {:,}, past the limit of {:,}.", Setting("resamples"), count, MAX_RESAMPLES),
            "A thousand are enough for most uses.",
        )


def _count_given(positions: Any) -> int:
    """How many resamples these row positions hold; 0 if they are anything else."""
    try:
        positions = np.asarray(positions)
    except ValueError:
        return 0
    return len(positions) if positions.ndim == 2 and positions.size and positions.dtype.kind in "iu" else 0


def validate(
    selection: Selection, given: Any = "auto", method: str = "cv", n_jobs: int | None = None, seed: int = 0
) -> "Validation":
    check_settings(given, method, n_jobs, seed)
    problem, fallback, steps = selection.problem, LevelFallback.of(selection.design), len(selection.rounds)
    count, positions = resamples.read_resamples(problem, given)
    size = resamples.lanes_at_once(problem)
    jobs: list[tuple[Any, ...]] = [
        (
            reruns.bootstrap,
            fallback,
            seed,
            own,
            None if positions is None else positions[own],
            steps * (method == "bootstrap"),
        )
        for own in _ranges(count, size)
    ]
    folds = resamples.fold_count(problem) if method == "cv" else 0
    repeats = max(1, round(count / folds)) if folds else 0
    jobs_of_folds = [(reruns.cross_validate, fallback, seed, own, steps) for own in _ranges(repeats * folds, size)]
    batches = _run(selection, jobs + jobs_of_folds, n_jobs)
    boots, tests = _joined(batches[: len(jobs)]), _joined(batches[len(jobs) :])
    if not len(boots.numbers) or (folds and not len(tests.numbers)):
        raise StepwiseError(
            f"The search failed in every {'fold' if len(boots.numbers) else 'resample'}, for a constant response or "
            "too few rows for the starting model.",
            "Start smaller, or pass validation=None to report().",
        )
    return Validation(selection, method, count, folds, repeats, seed, n_jobs, boots, tests)


def _ranges(count: int, size: int) -> Iterator[range]:
    return (range(count)[some] for some in linalg.blocks(count, size))


def _run(selection: Selection, jobs: list[tuple[Any, ...]], n_jobs: int | None) -> list[Batch]:
    from joblib import Parallel, delayed

    calls = (delayed(work)(selection.problem, *arguments) for work, *arguments in jobs)
    # Batches are fixed by the problem alone, so the figures do not depend on who works on them.
    done = Parallel(n_jobs=n_jobs, return_as="generator")(calls)
    return list(with_progress(done, selection.options.progress, "batch", len(jobs)))


def _joined(batches: list[Batch]) -> Batch:
    batches = [batch for batch in batches if len(batch.numbers)] or [Batch(np.empty(0, int))]
    return Batch(
        np.concatenate([batch.numbers for batch in batches]),
        {name: np.concatenate([batch.arrays[name] for batch in batches]) for name in batches[0].arrays},
        [fold for batch in batches for fold in batch.tested],
        sum(batch.unseen for batch in batches),
    )


def _four_digits(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def _mean(values: Any) -> np.ndarray:
    """Over the resamples in which the figure exists."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.nanmean(values, axis=0)


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """The whole search, rerun in folds and bootstrap resamples. Made by `StepwiseResult.validate`.

    Attributes
    ----------
    method : str
        Where performance comes from: "cv" or "bootstrap". Stability always comes from the bootstrap.
    resamples, folds, repeats : int
        How many bootstrap resamples; and under "cv", how many folds, how many times over.
    """

    selection: Selection
    method: str
    resamples: int
    folds: int
    repeats: int
    seed: int
    n_jobs: int | None
    _boots: Batch
    _tests: Batch
    as_html: Callable[["Validation"], str] | None = None
    """How a notebook shows it. Documents build on this layer, so the result hands it down."""

    @property
    def measure(self) -> str:
        """The headline measure: "r2" or "auc"."""
        return self.selection.problem.family.outcome.measures[0]

    @property
    def failed(self) -> int:
        """Resamples and folds in which the search could not run. They are left out of every figure."""
        return self.resamples + self.folds * self.repeats - len(self._boots.numbers) - len(self._tests.numbers)

    @property
    def unseen(self) -> int:
        """How often a scored row had a level that its model had not seen, so that the commonest stood in."""
        return self._boots.unseen + self._tests.unseen

    @cached_property
    def full_model(self) -> FittedModel | None:
        """The model with every candidate, unless it has as many coefficients as there are rows."""
        selection, problem = self.selection, self.selection.problem
        if problem.data.width >= selection.nobs:
            return None
        if problem.start.all():
            return selection.model(0)
        fit = problem.scorer(problem.data, np.ones((1, len(problem.start)), bool)).current
        return FittedModel(selection.design, problem, selection.design.terms, fit)

    @cached_property
    def performance(self) -> pd.DataFrame:
        """For each measure: `apparent`, `optimism`, `corrected`, and the corrected figure of the `full_model`."""
        names = self.selection.problem.family.outcome.measures
        apparent = self._apparent(self.selection.final)
        if self.method == "bootstrap":
            corrected = apparent - _mean(self._boots.arrays["final"])
            full = self._apparent(self.full_model) - _mean(self._boots.arrays["full"])
        else:
            corrected, full = np.array([self._cross_validated(name) for name in names]).T
        columns = {"apparent": apparent, "optimism": apparent - corrected, "corrected": corrected, "full_model": full}
        table = pd.DataFrame(columns, index=pd.Index(names, name="measure"))
        # Predictions that do not vary have no slope to calibrate.
        table.loc[np.isnan(apparent), "corrected"] = np.nan
        return table

    def _apparent(self, model: FittedModel | None) -> np.ndarray:
        family, data = self.selection.problem.family, self.selection.problem.data
        if model is None:
            return np.full(len(family.outcome.measures), np.nan)
        predictor = model.linear_predictor[None] - data.shift[-1]
        return np.array(
            [measure_named(family, name)(data.y, predictor, data.weights)[0] for name in family.outcome.measures]
        )

    def _by_repeat(self) -> list[np.ndarray]:
        repeat = self._tests.numbers // self.folds
        return [np.flatnonzero(repeat == number) for number in np.unique(repeat)]

    def _cross_validated(self, name: str) -> np.ndarray:
        """Of the final and the full model. Pooling would bias AUC, since each fold's model has its own level."""
        measure, tested = (
            resampled_measure(self.selection.problem.family, name, self.selection.nobs),
            self._tests.tested,
        )
        parts = tested if name == "auc" else (np.hstack([tested[fold] for fold in own]) for own in self._by_repeat())
        models = 1 if self.full_model is None or any(np.isnan(fold[3, 0]) for fold in tested) else 2
        found = _mean([measure(part[0], part[2 : 2 + models], part[1:2]) for part in parts])
        return np.append(found, [np.nan] * (2 - models))

    @cached_property
    def path(self) -> pd.DataFrame:
        """The headline measure after each step, `apparent` and `corrected`.

        A rerun that has stopped stands still, and the last row is where every rerun ended.
        """
        steps, data = self.selection.steps, self.selection.problem.data
        coef = np.vstack([round_.position.fits.coef for round_ in self.selection.rounds])
        apparent = measure_fits(measures.MEASURES[self.measure], data, np.zeros(len(coef), int), coef)
        if self.method == "bootstrap":
            corrected = apparent - _mean(self._boots.arrays["path"])
        elif reruns.fold_measure(self.selection.problem) == self.measure:
            corrected = _mean(self._tests.arrays["path"])
        else:
            sizes = np.array([fold[1].sum() for fold in self._tests.tested])
            error = np.average(self._tests.arrays["path"] ** 2, axis=0, weights=sizes)
            corrected = 1 - error * data.gram[0, 0, 0] / self.selection.problem.null_deviance[0]
        return steps[["step", "action", "term"]].assign(apparent=apparent, corrected=corrected)

    @cached_property
    def selections(self) -> pd.DataFrame:
        """Which candidates (columns) each bootstrap resample (rows) ended with."""
        labels = [candidate.label for candidate in self.selection.design.candidates]
        return pd.DataFrame(self._boots.arrays["inside"], pd.Index(self._boots.numbers, name="resample"), labels)

    @cached_property
    def inclusion(self) -> pd.DataFrame:
        """The `frequency` with which each candidate was chosen, highest first, and whether it is `selected` here."""
        selected = self.selection.position.inside[0]
        table = pd.DataFrame({"frequency": self.selections.mean(), "selected": selected}).rename_axis("term")
        return table.sort_values("frequency", ascending=False, kind="stable")

    @cached_property
    def models(self) -> pd.DataFrame:
        """Each distinct model that the resamples chose, the most frequent first."""
        selected = tuple(self.selections.columns[self.selection.position.inside[0]])
        counts = Counter(self._labelled(self._boots.arrays["inside"])).most_common()
        rows = [(terms, len(terms), count, count / len(self.selections), terms == selected) for terms, count in counts]
        return pd.DataFrame(rows, columns=["terms", "n_terms", "count", "frequency", "selected"])

    def _labelled(self, inside: np.ndarray) -> list[tuple[str, ...]]:
        labels = np.array([candidate.label for candidate in self.selection.design.candidates], dtype=object)
        return [tuple(labels[row]) for row in inside]

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """Each coefficient over the resamples, counting 0 where it was not chosen.

        `rmsd_ratio` and `conditional_bias` (in percent) are relative to the full model, as in Heinze, Wallisch
        and Dunkler (2018).
        """
        design, full = self.selection.design, self.full_model
        draws, frequency = self._boots.arrays["coef"].copy(), self._boots.arrays["kept"].mean(axis=0)
        draws[:, 0] += design.shift[-1] - draws @ design.shift[:-1]
        table = pd.DataFrame(
            {"term": ["Intercept", *(term.label for term, span in design.spans.items() for _ in span)]}, design.names
        )
        table["frequency"] = frequency
        table["estimate"] = self.selection.coefficients["estimate"].reindex(design.names, fill_value=0.0)
        table["full_estimate"] = np.nan if full is None else full.coefficients["estimate"].mask(full.diverging)
        table["full_std_error"] = np.nan if full is None else full.coefficients["std_error"]
        table["low"], table["median"], table["high"] = np.percentile(draws, [2.5, 50, 97.5], axis=0)
        table["rmsd_ratio"] = (
            np.sqrt(((draws - table["full_estimate"].to_numpy()) ** 2).mean(axis=0)) / table["full_std_error"]
        )
        table["conditional_bias"] = 100 * (draws.mean(axis=0) / table["frequency"] / table["full_estimate"] - 1)
        return table.iloc[int(not design.intercept) :]

    @cached_property
    def noise(self) -> pd.DataFrame:
        """What the same search finds in a shuffled response, one row a shuffle. Computed on first use."""
        size = resamples.lanes_at_once(self.selection.problem)
        jobs = [(reruns.shuffle, self.seed, own) for own in _ranges(min(self.resamples, _MOST_SHUFFLES), size)]
        found = _joined(_run(self.selection, jobs, self.n_jobs)).arrays
        columns = {"n_terms": found["inside"].sum(axis=1), self.measure: found["apparent"]}
        return pd.DataFrame(columns | {"terms": self._labelled(found["inside"]), "nobs": found["nobs"].astype(int)})

    @cached_property
    def findings(self) -> pd.DataFrame:
        """What a reviewer must know about this validation: `code`, `severity` and `message`."""
        return as_table(validation_findings(self))

    def __repr__(self) -> str:
        how = (
            f"{self.folds}-fold cross-validation, {counted(self.repeats, 'repeat')}" if self.folds else "the bootstrap"
        )
        return "\n".join(
            [
                f"The whole search, validated by {how} ({self.failed} failed)",
                self.performance.rename_axis(None).to_string(float_format=_four_digits),
                f"\nChosen in {counted(len(self.selections), 'bootstrap resample')} "
                f"({counted(len(self.models), 'distinct model')})",
                self.inclusion.rename_axis(None).to_string(
                    formatters={"frequency": "{:.0%}".format, "selected": {True: "yes", False: ""}.get}, max_rows=40
                ),
            ]
        )

    def _repr_html_(self) -> str | None:
        return None if self.as_html is None else self.as_html(self)
