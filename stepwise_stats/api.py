"""The public functions."""

import inspect
import os
import sys
import warnings
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import pandas as pd

from stepwise_stats import text
from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.assess.findings import serious_findings
from stepwise_stats.errors import StepwiseError, StepwiseWarning, listing
from stepwise_stats.features.build import build_design
from stepwise_stats.features.columns import Table, read
from stepwise_stats.features.factors import ColumnRef
from stepwise_stats.features.identifiers import unfit_as
from stepwise_stats.features.setting_aside import by_name
from stepwise_stats.features.trust import require_safe
from stepwise_stats.files.frames import as_frame
from stepwise_stats.files.partitions import is_partitioned
from stepwise_stats.loading import load
from stepwise_stats.messages import Message, Setting
from stepwise_stats.model.selection import select
from stepwise_stats.options import Options
from stepwise_stats.progress import with_progress
from stepwise_stats.record.comparison import require_same_run
from stepwise_stats.record.contents import Contents
from stepwise_stats.record.fingerprint import require_equal, require_same
from stepwise_stats.record.writing import data_fingerprint, holdout_fingerprints
from stepwise_stats.result import StepwiseResult
from stepwise_stats.search import subsets
from stepwise_stats.search.log import Round
from stepwise_stats.search.notes import Notes
from stepwise_stats.search.tables import best_first, log_table


def stepwise(formula: str, data: Any, **options: Any) -> StepwiseResult:
    """Select the terms of a model step by step: OLS, Logit, or another that `model` names.

    Parameters
    ----------
    formula : str
        The largest model to consider, in patsy's language. `.` is every other column, and backticks go around
        awkward names. It runs as Python, with `np` and your own functions in reach. It may have an `offset()`, and for
        a Cox model `Surv(time, status)` and `strata()`.
    data : DataFrame
        A pandas, Polars or Arrow table, or a Dask DataFrame, which may be larger than memory. It is never changed.
    **options
        See `Options`. One that cannot apply is an error.

    Examples
    --------
    >>> import stepwise_stats as ss
    >>> result = ss.stepwise("weight ~ .", ss.datasets.fish(), direction="forward", criterion="adj_r2")
    >>> result.selected
    ['food', 'temperature', 'water_cleanliness']
    """
    return StepwiseResult(_run(formula, data, Options.of(options), _callers_names()))


# help() and notebooks then show every option, from its one definition.
vars(stepwise)["__signature__"] = inspect.signature(stepwise).replace(
    parameters=[
        *list(inspect.signature(stepwise).parameters.values())[:2],
        *(inspect.Parameter(o.name, inspect.Parameter.KEYWORD_ONLY, default=o.default) for o in fields(Options)),
    ]
)


def add1(formula: str, data: Any, start: Sequence[str] | None = None, **options: Any) -> pd.DataFrame:
    """Weigh adding each candidate to the terms in `start`: one round of `candidates`, best first.

    `chosen` marks the move that a search would make. The options are those of `stepwise`.

    Examples
    --------
    >>> import stepwise_stats as ss
    >>> ss.add1("y ~ .", ss.datasets.hald(), start=["x4"])["term"].tolist()
    ['x1', 'x3', 'x2']
    """
    return _first_round(_run(formula, data, _one_round("forward", options | {"start": start}), _callers_names()))


def drop1(formula: str, data: Any, **options: Any) -> pd.DataFrame:
    """Weigh removing each term of the formula: one round of `candidates`, best first.

    Examples
    --------
    >>> import stepwise_stats as ss
    >>> ss.drop1("y ~ .", ss.datasets.hald())["term"].tolist()
    ['x3', 'x4', 'x2', 'x1']
    """
    return _first_round(_run(formula, data, _one_round("backward", options), _callers_names()))


def best_subsets(formula: str, data: Any, **options: Any) -> pd.DataFrame:
    """The best model of each size among all subsets, to show what a greedy path missed.

    OLS takes up to 60 candidates, by branch and bound; past 22, a search that proves too long is refused. Other
    models take 14. The options are `criterion`, `include`, `exclude`, `groups`, `signs`, `one_of`, `min_terms`,
    `max_terms`, `model`, `event`, `missing`, `weights`, `freq_weights`, `time`, `bins`, `min_iv` and `prepare`.

    Returns
    -------
    DataFrame
        Indexed by size: `n_terms`, `terms`, `score`, the statistics of a step, and `formula`.

    Examples
    --------
    >>> import stepwise_stats as ss
    >>> ss.best_subsets("y ~ .", ss.datasets.hald()).loc[2, "terms"]
    ('x1', 'x2')
    """
    settled = Options.of(options)
    subsets.check_options(settled)
    design = build_design(formula, data, settled, _callers_names())
    return subsets.best_of_each_size(design, settled)


def replay(path: str | os.PathLike[str], data: Any, trust: bool = False, **options: Any) -> StepwiseResult:
    """Rerun a saved record, and return the result or raise naming the first difference.

    Parameters
    ----------
    path : str or Path
        A file written by `StepwiseResult.save`.
    data : DataFrame
        The data of the recorded run.
    trust : bool
        Run the formula even if it holds more than columns, arithmetic, patsy's functions and NumPy's maths.
    **options
        What JSON could not hold: a criterion function, a splitter, holdout frames.

    Examples
    --------
    >>> import stepwise_stats as ss
    >>> path = ss.stepwise("y ~ .", ss.datasets.hald()).save(getfixture("tmp_path") / "run.json")
    >>> ss.replay(path, ss.datasets.hald()).selected
    ['x4', 'x1', 'x2']
    """
    record = load(path)
    if not trust:
        require_safe(record.formula)
    if needed := [name for name in record.not_recorded if options.get(name) is None]:
        raise StepwiseError(
            f"The record cannot hold {listing(needed)}. Give it again: replay(path, data, {needed[0]}=...)."
        )
    settled = Options.of(record.options | options)
    # Partitions show their fingerprint only as the search reads them.
    formula, holdouts = record.formula, by_name(settled.holdout)
    if not is_partitioned(data):
        require_same(record.fingerprint, data := as_frame(data), "The data")
        formula = _as_offered(record, data)
    for name, recorded in record.holdout_fingerprints.items():
        if name not in holdouts:
            raise StepwiseError(
                Message(
                    "The recorded run had a holdout named {!r}. Give it under that name in {}.",
                    name,
                    Setting("holdout"),
                )
            )
        if not is_partitioned(holdouts[name]):
            require_same(recorded, as_frame(holdouts[name]), f"The holdout {name!r}")
    names = ChainMap(record.constants, _callers_names() if trust else {})
    try:
        assessment = _run(formula, data, settled, names)
    except StepwiseError as error:
        if record.version > 1:
            raise
        raise StepwiseError(
            Message("The record is from before a correction, and its run is now refused. {}", error.cause)
        ) from error
    if is_partitioned(data):
        require_equal(record.fingerprint, data_fingerprint(assessment.selection), "The data")
        for name, found in holdout_fingerprints(assessment.selection).items():
            require_equal(record.holdout_fingerprints.get(name, found), found, f"The holdout {name!r}")
    require_same_run(record, assessment)
    return StepwiseResult(assessment)


def _as_offered(record: Contents, frame: pd.DataFrame) -> str:
    """The formula, naming any column that `.` offered when it was recorded and would now leave out."""
    table, offered = Table(frame), record.terms["term"][~record.terms["fate"].isin(["left out", "excluded"])]
    columns = (name for name in offered if record.version == 1 and name in record.fingerprint["columns"])
    dropped = [
        name for name in columns if unfit_as(name, read(table[name], ColumnRef(name)), True) not in (None, "date")
    ]
    return record.formula + "".join(f" + `{name.replace('`', '``')}`" for name in dropped)


def _callers_names() -> ChainMap[str, Any]:
    """Of whoever called the public function that calls this."""
    frame = sys._getframe(2)
    return ChainMap(frame.f_locals, frame.f_globals)


def _run(formula: str, data: Any, options: Options, names: Mapping[str, Any]) -> Assessment:
    def watch(rounds: Iterable[Round], notes: Notes) -> Iterable[Round]:
        if options.trace:
            rounds = text.traced(rounds, notes)
        return with_progress(rounds, options.progress or (False if options.trace else options.progress), "step")

    assessment = Assessment(select(build_design(formula, data, options, names), options, watch))
    assessment.holdout_path  # noqa: B018  A holdout that cannot be scored fails now, not on first use.
    for finding in serious_findings(assessment.selection):
        warnings.warn(StepwiseWarning(finding.fact, finding.advice), stacklevel=3)
    return assessment


def _one_round(direction: str, options: Mapping[str, Any]) -> Options:
    for name in ("direction", "max_steps", "choose"):
        if name in options:
            raise StepwiseError(f"{name} does not apply to a single round. Use stepwise(), or leave it out.")
    return Options.of({**options, "direction": direction, "max_steps": 0})


def _first_round(assessment: Assessment) -> pd.DataFrame:
    selection = assessment.selection
    table = log_table(selection.notes, [selection.rounds[0].without_step_limit()]).explained()
    # A start that breaks a constraint has its repairs weighed too, in the other direction.
    table = table[table["action"] == ("add" if selection.options.direction == "forward" else "remove")]
    return best_first(table, selection.criterion, selection.options.by_pvalue).drop(columns="why")
