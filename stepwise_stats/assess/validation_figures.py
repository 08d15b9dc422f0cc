"""The figures of a validation, from what its folds and resamples gave."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats.assess.deciding_rows import DecidingRows, deciding_rows
from stepwise_stats.assess.procedures import Tested, Training
from stepwise_stats.assess.reruns import Batch, Reruns, batched, run_jobs
from stepwise_stats.features.timing import Timeline
from stepwise_stats.fitting.data import ALL
from stepwise_stats.fitting.measuring import measure_fits, measure_named
from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.model.frozen import FrozenModel, Shrinkage
from stepwise_stats.model.selection import Selection

_MOST_SHUFFLES = 100


def _mean(values: Any) -> np.ndarray:
    """Over the resamples in which the figure exists."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.nanmean(values, axis=0)


@dataclass(frozen=True, eq=False, repr=False)
class ValidationFigures:
    selection: Selection
    method: str
    resamples: int
    folds: int
    repeats: int
    seed: int
    n_jobs: int | None
    timeline: Timeline | None
    _reruns: Reruns
    _boots: Batch
    _tests: Batch
    _draws: list[partial[Batch]]
    """The bootstrap's jobs, to be run again for whatever was not asked at first."""

    @property
    def measure(self) -> str:
        """The headline measure: "r2", "auc", "deviance_explained" or "c_index"."""
        return self.selection.problem.family.outcome.measures[0]

    @property
    def challengers(self) -> list[str]:
        """The names of the challengers, which are the last columns of `performance`."""
        return list(self._reruns.procedures)[2:]

    @property
    def failed(self) -> int:
        """Resamples and folds in which the search could not run. They are left out of every figure."""
        return self.resamples + self.folds * self.repeats - len(self._boots.numbers) - len(self._tests.numbers)

    @property
    def block_length(self) -> int | None:
        """How many consecutive periods a resample draws at a time, if it draws blocks of time."""
        return self._reruns.resampler.block_length

    @cached_property
    def copies(self) -> np.ndarray | None:
        """How often each distinct row occurs, if some rows are copies of others."""
        codes, counts = self._reruns.resampler.copies, self.selection.design.rows.counts
        return None if codes is None else np.bincount(codes, counts)

    @cached_property
    def unseen(self) -> int:
        """In how many folds and resamples the chosen terms had an effect that the rows did not determine."""
        layout, leaves_open = self.selection.problem.layout, self._reruns.completion.leaves_open
        choices = (batch.arrays for batch in (self._boots, self._tests) if batch.arrays)
        return sum(sum(map(leaves_open, own["kept"], layout.columns_inside(own["inside"]))) for own in choices)

    @cached_property
    def full_model(self) -> FittedModel | None:
        """The model with every candidate, unless it has as many coefficients as there are rows."""
        selection, problem = self.selection, self.selection.problem
        if problem.data.width >= selection.nobs:
            return None
        if problem.start.all():
            return selection.model(0)
        fit = problem.fitted(problem.offered)
        barred = {
            term for place in np.flatnonzero(problem.barred[0]) for term in selection.design.candidates[place].terms
        }
        return FittedModel(selection.design, problem, [t for t in selection.design.terms if t not in barred], fit)

    @cached_property
    def performance(self) -> pd.DataFrame:
        """For each measure: `apparent`, `optimism`, `corrected`, and the last for `full_model` and each challenger."""
        names, procedures = self.selection.problem.family.outcome.measures, list(self._reruns.procedures)
        apparent = self._apparent("corrected")
        if self.method == "bootstrap":
            figures = np.array([apparent, *map(self._apparent, procedures[1:])]) - _mean(self._boots.arrays["optimism"])
        else:
            figures = np.array([self._over_folds[: len(procedures)], *map(self._pooled, names[1:])]).T
        columns = {
            "apparent": apparent,
            "optimism": apparent - figures[0],
            **dict(zip(procedures, figures, strict=True)),
        }
        table = pd.DataFrame(columns, index=pd.Index(names, name="measure"))
        if self._reruns.resampler.holds_out_strata:
            table.loc[["brier", "observed_to_predicted"], "optimism":] = np.nan
        # Predictions that do not vary have no slope to calibrate.
        table.loc[np.isnan(apparent), "corrected"] = np.nan
        return table

    def _apparent(self, procedure: str) -> np.ndarray:
        problem, reruns = self.selection.problem, self._reruns
        if procedure in ("corrected", "full_model"):
            model = self.selection.final if procedure == "corrected" else self.full_model
            return reruns.apparent(model) if model else reruns.on_all_rows(np.full((1, 1), np.nan))
        models = reruns.procedures[procedure](Training(problem, reruns.completion))
        return reruns.on_all_rows(models.predictor(ALL, Tested(ALL, problem.data)))

    @cached_property
    def _over_folds(self) -> np.ndarray:
        """The headline measure of each procedure, and then after each step."""
        with np.errstate(invalid="ignore"):
            figures = self._tests.arrays["scores"].sum(axis=0) / self._tests.arrays["size"].sum()
        # A model that is just the training mean scores 0, whatever the rounding.
        return np.where(np.abs(figures) < 1e-12, 0.0, figures)

    def _pooled(self, name: str) -> np.ndarray:
        """A measure of each procedure, on all the predictions of a repeat together."""
        repeat = self._tests.numbers // self.folds
        figures = np.full((self.repeats, len(self._reruns.procedures)), np.nan)
        whole = ~np.isnan(self._tests.arrays["scores"][:, : figures.shape[1]]).any(axis=0)
        for number in np.unique(repeat):
            figures[number, whole] = self._reruns.pooled(self._tests, repeat == number, name, whole)
        return _mean(figures)

    @cached_property
    def shrinkable(self) -> FrozenModel:
        """The final model, knowing its shrinkage: the corrected calibration slope, and the intercept to go with it."""
        final, design = self.selection.final, self.selection.design
        # A slope below 0 would turn every effect round, on the evidence that there is none.
        factor = max(0.0, float(np.nan_to_num(self.performance["corrected"]["calibration_slope"], nan=1.0)))
        coef, data = factor * final.coef, final.problem.data
        coef[0] += (factor - 1) * data.shift[-1]
        if final.family.by_row:
            offset = measure_fits(final.family, "calibration_intercept", data, np.zeros(1, int), coef[None])[0]
        else:
            strata, refitted = (
                design.exposure.strata,
                measure_named(final.family, "calibration_intercept", design.exposure),
            )
            fixed = design.exposure.offset_in() + final.frozen.levels[0 if strata is None else strata]
            offset = refitted(design.y, factor * (final.linear_predictor[None] - fixed) + fixed, data.weights)[0]
        coef[0] += offset
        return replace(final.frozen, shrinkage=Shrinkage(factor, float(offset), final.smearing(coef)))

    @property
    def typical(self) -> float:
        """The headline measure in the median fold, which a few rows cannot decide. NaN under the bootstrap."""
        sizes = self._tests.arrays.get("size", np.empty(0))
        return (
            float(np.median(self._tests.arrays["scores"][sizes > 0, 0] / sizes[sizes > 0])) if sizes.any() else np.nan
        )

    @cached_property
    def deciding_rows(self) -> DecidingRows | None:
        """The few rows that decide the cross-validated error, if there are such."""
        can_tell = self._tests.folds and not self.selection.options.learns_columns
        return deciding_rows(self.selection, self._reruns, self._tests) if can_tell else None

    @cached_property
    def path(self) -> pd.DataFrame:
        """The headline measure after each step, `apparent` and `corrected`.

        A rerun that has stopped stands still, and the last row is where every rerun ended.
        """
        problem = self.selection.problem
        fits = problem.estimates(Fits.stack([round_.position.fits for round_ in self.selection.rounds]))
        apparent = measure_fits(self._reruns.family, self.measure, problem.data, fits.lanes, fits.coef)
        if self.folds:
            corrected = self._over_folds[-len(apparent) :]
        else:
            again = Batch.joined(run_jobs(problem, [partial(draw, "steps") for draw in self._draws], self.n_jobs))
            corrected = apparent - _mean(again.arrays["optimism"])
        return self.selection.steps[["step", "action", "term"]].assign(apparent=apparent, corrected=corrected)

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
        draws, kept = self._boots.arrays["coef"].copy(), self._boots.arrays["kept"]
        columns = self.selection.problem.layout.columns_inside(self._boots.arrays["inside"])
        for completed in np.flatnonzero((draws * ~kept).any(axis=1)):
            draws[completed] = self._reruns.completion.reduced(draws[completed], columns[completed])
        frequency = (kept | (draws != 0)).mean(axis=0)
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
        return table.iloc[int(not design.shows_intercept) :]

    @cached_property
    def noise(self) -> pd.DataFrame:
        """What the same search finds in a shuffled response, one row a shuffle. Computed on first use."""
        batches = batched(self.selection.problem, min(self.resamples, _MOST_SHUFFLES))
        jobs = [partial(self._reruns.shuffle, own) for own in batches]
        found = Batch.joined(run_jobs(self.selection.problem, jobs, self.n_jobs)).arrays
        if not found:
            return pd.DataFrame(columns=["n_terms", self.measure, "terms", "nobs"])
        # Fewer rows fit better by chance: a share of the deviance in proportion, and a ranking as the root.
        chance = self.selection.problem.family.outcome.chance
        scale = (found["nobs"] / self.selection.nobs) ** (0.5 if chance else 1)
        columns = {
            "n_terms": found["n_terms"],
            self.measure: found["apparent"] + (found["apparent"] - chance) * (scale - 1),
        }
        return pd.DataFrame(columns | {"terms": self._labelled(found["inside"]), "nobs": found["nobs"].astype(int)})
