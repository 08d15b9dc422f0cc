"""What the whole search achieves when it is rerun on other rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from stepwise_stats import settings
from stepwise_stats.assess import resamples
from stepwise_stats.assess.challengers import as_procedures, named
from stepwise_stats.assess.finding import as_table
from stepwise_stats.assess.prepared import Recipe
from stepwise_stats.assess.procedures import Procedure, the_full_model, the_search
from stepwise_stats.assess.reruns import Batch, Reruns, batched, run_jobs
from stepwise_stats.assess.serial import timeline_of
from stepwise_stats.assess.summed_reruns import SummedReruns
from stepwise_stats.assess.validation_figures import ValidationFigures
from stepwise_stats.assess.validation_findings import validation_findings
from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.features import survey
from stepwise_stats.features.refusals import needs_memory
from stepwise_stats.fitting.completion import Completion
from stepwise_stats.messages import Message, Name, Setting
from stepwise_stats.model.selection import Selection
from stepwise_stats.search.folds import copies_of
from stepwise_stats.settings import invalid, is_among, is_count, one_of

MAX_RESAMPLES = 100_000


def check_settings(
    resamples: Any = "auto", method: str = "cv", n_jobs: int | None = None, seed: int = 0, challengers: Any = None
) -> None:
    """Refuse what no data could make valid, so that a front can ask before it searches."""
    named(challengers)
    one_of(["cv", "bootstrap"])("method", method)
    settings.count("seed", seed)
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise invalid("n_jobs", n_jobs, "a number of processes, or -1 for all")
    if is_among(resamples, ["auto"]):
        return
    count = resamples if is_count(resamples) else _count_given(resamples)
    if not count:
        raise invalid(
            "resamples", resamples, "'auto', a count from 1 up, or a 2-D array of row positions, one resample a row"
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
    selection: Selection,
    given: Any = "auto",
    method: str = "cv",
    n_jobs: int | None = None,
    seed: int = 0,
    challengers: Any = None,
    others: Mapping[str, Procedure] | None = None,
) -> "Validation":
    """`challengers` and `others` meet the same folds as the search and the full model, and each gets a column."""
    check_settings(given, method, n_jobs, seed, challengers)
    problem, design = selection.problem, selection.design
    is_partitioned = problem.data.is_partitioned
    for name, is_given in {"challengers": challengers, "n_jobs": n_jobs, "resamples": np.ndim(given)}.items():
        if is_partitioned and is_given:
            why = {"n_jobs": "Leave it out: Dask’s scheduler shares the work.", "resamples": "Give a count."}
            raise needs_memory(Message("{}", Setting(name)), why.get(name, "Leave it out."))
    count, positions = resamples.read_resamples(problem, given)
    timeline = timeline_of(selection)
    if timeline and method == "bootstrap":
        raise StepwiseError(
            Message("{} would test on rows that lie between the training rows in time.", Setting("method", method)),
            Message(
                "Use {}; or if {} orders nothing, search with {}.",
                Setting("method", "cv"),
                Name(timeline.name),
                Setting("time", False),
            ),
        )
    copies, periods = (
        None if is_partitioned and design.rows.counts is None else copies_of(design),
        timeline.periods if timeline else None,
    )
    resampler = resamples.Resampler(problem, seed, copies, periods, design.rows.census.total > survey.SAMPLE_ROWS)
    procedures: dict[str, Procedure] = {"corrected": the_search, "full_model": the_full_model, **(others or {})}
    procedures |= as_procedures(challengers, design, resampler.units, seed) if challengers else {}
    reruns = (SummedReruns if is_partitioned else Reruns)(
        resampler,
        Completion.of(design, problem.data),
        procedures,
        len(selection.rounds),
        Recipe.of(selection),
        selection.final.family,
    )
    folds = resampler.folds if method == "cv" else 0
    repeats = 1 if timeline else max(1, round(count / folds)) if folds else 0
    draws = [
        partial(reruns.bootstrap, own, None if positions is None else positions[own]) for own in batched(problem, count)
    ]
    jobs = [partial(draw, None if folds else "procedures") for draw in draws]
    of_folds = [partial(reruns.cross_validate, own) for own in batched(problem, repeats * folds, folds)]
    batches = run_jobs(problem, jobs + of_folds, n_jobs)
    boots, tests = Batch.joined(batches[: len(jobs)]), Batch.joined(batches[len(jobs) :])
    if not len(boots.numbers) or (folds and not len(tests.numbers)):
        raise StepwiseError(
            f"The search failed in every {'fold' if len(boots.numbers) else 'resample'}, for a constant response or "
            "too few rows for the starting model.",
            Message("Start smaller, or write the report with {}.", Setting("validation", None)),
        )
    return Validation(selection, method, count, folds, repeats, seed, n_jobs, timeline, reruns, boots, tests, draws)


def _four_digits(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


@dataclass(frozen=True, eq=False, repr=False)
class Validation(ValidationFigures):
    """The whole search, rerun in folds and bootstrap resamples. Made by `StepwiseResult.validate`.

    Attributes
    ----------
    method : str
        Where performance comes from: "cv" or "bootstrap". Stability always comes from the bootstrap.
    resamples, folds, repeats : int
        How many bootstrap resamples; and under "cv", how many folds, how many times over.
    timeline : Timeline or None
        The `name` and `times` of the column along which folds trained on the past and tested on what follows.
    """

    as_html: Callable[["Validation"], str] | None = None
    """How a notebook shows it. Documents build on this layer, so the result hands it down."""

    @cached_property
    def findings(self) -> pd.DataFrame:
        """What a reviewer must know about this validation: `code`, `severity` and `message`."""
        return as_table(validation_findings(self))

    def __repr__(self) -> str:
        how = (
            f"{self.folds}-fold cross-validation, {counted(self.repeats, 'repeat')}" if self.folds else "the bootstrap"
        )
        if self.timeline:
            how = f"testing on what follows each of {counted(self.folds, 'point')} along {self.timeline.name}"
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
