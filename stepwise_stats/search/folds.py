"""The folds of `cv`, as the share of each row that each fold trains and tests on."""

import warnings
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.features.copies import find_copies, kept_together
from stepwise_stats.features.design import Design
from stepwise_stats.features.repeats import written_out
from stepwise_stats.features.splitting import split_rows
from stepwise_stats.fitting.completion import Completion
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.messages import Message, Setting
from stepwise_stats.options import Options
from stepwise_stats.settings import is_count

MAX_REFITTED_LOO = 2_000


@dataclass(frozen=True)
class Folds:
    train: np.ndarray
    """(folds, rows). A resample multiplies these, so its repeats of a row share a fold. The leave-one-out of least
    squares needs no refits, and has no folds."""
    test: np.ndarray
    pooled: bool = False
    """Measure all predictions together, rather than average over the folds."""
    copies: np.ndarray | None = None
    completion: Completion | None = None
    """None if there is no factor, and so no coding for a score to depend on."""

    def take(self, rows: np.ndarray) -> "Folds":
        """For a table of counts that is written out. It has no copies."""
        return replace(self, train=self.train[:, rows], test=self.test[:, rows])


def copies_of(design: Design) -> np.ndarray | None:
    """The codes of `find_copies` for the fitted rows."""
    names = dict.fromkeys(column for term in design.terms for column in term.columns)
    return find_copies(chain([design.y], map(design.column, names)), design.rows.counts)


def make_folds(design: Design, data: ModelData, options: Options) -> Folds | None:
    rows, cv = design.rows, options.cv
    if cv is None:
        return None
    copies = copies_of(design) if isinstance(cv, str) or is_count(cv) else None
    units = kept_together(copies, design.exposure.matched_sets(rows.nobs) if rows.clusters is None else rows.clusters)
    if is_count(cv) and rows.periods is not None:
        folds = _successive_folds(rows.periods, cv)
        _check_measurable(folds, design, options)
    elif not isinstance(cv, str):
        folds = _random_folds(design, units, cv, options.seed) if is_count(cv) else _from_splitter(design, data, cv)
        _check_measurable(folds, design, options)
    elif design.family.least_squares and rows.clusters is None and options.engine == "fast":
        folds = Folds(np.empty((0, rows.count)), np.empty((0, rows.count)), pooled=True)
    else:
        folds = _one_out(design, units)
    has_factor = any(shape.levels for shape in design.encoder.transforms.values())
    return replace(folds, copies=copies, completion=Completion.of(design, data) if has_factor else None)


def _one_out(design: Design, together: np.ndarray | None) -> Folds:
    rows = design.rows
    units = np.arange(rows.count) if together is None else together
    if units.max() >= MAX_REFITTED_LOO:
        raise StepwiseError(
            Message(
                "{} would refit each candidate {:,} times, past the limit of {:,}. Use {}.",
                Setting("cv", "loo"),
                units.max() + 1,
                MAX_REFITTED_LOO,
                Setting("cv", 10),
            )
        )
    test = np.arange(units.max() + 1)[:, None] == units
    one_copy = 1 if rows.counts is None or together is not None else 1 / rows.counts
    return Folds(1 - test * one_copy, test, pooled=True)


def _successive_folds(periods: np.ndarray, count: int) -> Folds:
    """Each tests on a stretch of periods and trains on all before it, as scikit-learn's TimeSeriesSplit."""
    total = int(periods.max()) + 1
    if count >= total:
        raise StepwiseError(
            Message("{} needs more than the {} that there are.", Setting("cv", count), counted(total, "period")),
            "Use fewer folds.",
        )
    length = total // (count + 1)
    starts = (total - length * np.arange(count, 0, -1))[:, None]
    return Folds(1.0 * (periods < starts), 1.0 * ((periods >= starts) & (periods < starts + length)))


def _random_folds(design: Design, together: np.ndarray | None, count: int, seed: int) -> Folds:
    rows = design.rows
    units, unit = (rows.nobs, "row") if together is None else (int(together.max()) + 1, "distinct row")
    unit = unit if rows.clusters is None else "cluster"
    if count > units:
        raise StepwiseError(
            Message(
                "{} asks for more folds than the {}. Use fewer, or 'loo'.", Setting("cv", count), counted(units, unit)
            )
        )
    strata = design.family.outcome.strata(design.y)
    rng = np.random.default_rng(seed)
    test = split_rows(np.full(count, 1 / count), rng, rows.count, rows.counts, strata, together)
    test = test if rows.counts is None else test / rows.counts
    return Folds(1 - test, test)


def _from_splitter(design: Design, data: ModelData, splitter: Any) -> Folds:
    rows = design.rows
    copies = written_out(rows.count, rows.counts)
    groups = [] if rows.clusters is None else [rows.clusters[copies]]
    features = (data if rows.counts is None else data.take(copies)).columns(slice(1, -1)).T
    try:
        with warnings.catch_warnings():
            # Whether it kept the clusters whole is checked below.
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            splits = list(splitter.split(features, design.y[copies], *groups))
        train, test = (
            np.array([np.bincount(copies[split[side]], minlength=rows.count) for split in splits], float)
            for side in (0, 1)
        )
    except (ValueError, TypeError, IndexError) as error:
        advice = Message("A splitter that needs groups gets them from the option {}.", Setting("cluster"))
        if rows.count < rows.total:
            advice = Message(
                "It sees only those, not the {:,} given: drop the others beforehand. {}", rows.total, advice
            )
        raise StepwiseError(
            f"The splitter {type(splitter).__name__} could not split the {counted(len(copies), 'row')} used ({error}).",
            advice,
        ) from error
    if not splits or not (train.any(axis=1) & test.any(axis=1)).all():
        raise StepwiseError(
            f"The splitter {type(splitter).__name__} gave no folds, or an empty one. Check its settings."
        )
    if rows.clusters is not None and any(
        np.isin(rows.clusters[a > 0], rows.clusters[b > 0]).any() for a, b in zip(train, test, strict=True)
    ):
        raise StepwiseError(
            f"The splitter {type(splitter).__name__} puts rows of one cluster on both sides of a fold, which "
            "flatters the score.",
            "Use GroupKFold, or a fold count.",
        )
    return Folds(train, test) if rows.counts is None else Folds(train / rows.counts, test / rows.counts)


def _check_measurable(folds: Folds, design: Design, options: Options) -> None:
    for name in {"auc", "r2", "deviance_explained"} & {
        c for c in (options.criterion, options.choose) if isinstance(c, str)
    }:
        if any(np.ptp(design.y[test > 0]) == 0 for test in folds.test):
            other = {"auc": "log_loss", "r2": "rmse"}.get(name)
            raise StepwiseError(
                f"The response does not vary in one fold of cv, so {name} is undefined there.",
                Message("Use fewer folds, or {!r}, which {} can measure too.", other, Setting("cv", "loo"))
                if other
                else "Use fewer folds.",
            )
