"""A finished search on the whole data: its log, its tables and its models."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.features.design import Design
from stepwise_stats.features.evidence import bins_table
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.messages import Message, Setting
from stepwise_stats.model.fitted import FittedModel
from stepwise_stats.options import Options
from stepwise_stats.search.choosing import chosen_steps
from stepwise_stats.search.criteria import describe
from stepwise_stats.search.log import Position, Round, Stop
from stepwise_stats.search.loop import search
from stepwise_stats.search.notes import Notes
from stepwise_stats.search.problem import Problem
from stepwise_stats.search.tables import Log, log_table, step_table
from stepwise_stats.statistics import Statistic

Watcher = Callable[[Iterable[Round], Notes], Iterable[Round]]


def select(
    design: Design,
    options: Options,
    watch: Watcher | None = None,
    data: ModelData | None = None,
    whole_log: bool = True,
) -> "Selection":
    """Run the search. `watch` sees each round as it is made; `data` is the design's, if it exists already."""
    options = options.suited(design.family)
    problem = Problem.of(design, options, data)
    if "cp" in (options.criterion, options.choose) and np.isnan(problem.full_variance[0]):
        raise StepwiseError(
            "Cp needs the error variance of the full model, which has as many coefficients as there are rows.",
            Message("Use {}, or offer fewer candidates.", Setting("criterion", "bic")),
        )
    notes = Notes(design, problem)
    rounds = list(search(problem, whole_log) if watch is None else watch(search(problem), notes))
    if rounds[0].verdict.stop[0] == Stop.UNFIT:
        columns, nobs = int(problem.layout.columns_inside(problem.starts).sum()), design.rows.census.nobs
        raise StepwiseError(
            f"The starting model has {counted(columns, 'column')} and only {counted(nobs, 'row')}, so it "
            "fits perfectly and no term can be tested.",
            Message("Use {} from a smaller start, or fewer terms.", Setting("direction", "forward")),
        )
    if not options.by_pvalue and np.isnan(rounds[0].position.score[0]):
        raise StepwiseError(
            "The criterion is NaN for the starting model, so no move can be compared with it.", "Use another."
        )
    chosen = int(chosen_steps(problem, [round_.position for round_ in rounds])[0])
    if options.choose is not None and not isinstance(options.choose, str) and chosen != options.choose:
        why = "does not meet the size bounds or constraints" if options.choose < len(rounds) else "was not reached"
        raise StepwiseError(
            Message(
                "{} names a step that {}; the path ends at step {}.",
                Setting("choose", options.choose),
                why,
                len(rounds) - 1,
            ),
            Message("Choose another, or lengthen a one-way path with {}.", Setting("stop_early", False)),
        )
    return Selection(design, options, problem, rounds, chosen, notes)


@dataclass(frozen=True, eq=False)
class Selection:
    design: Design
    options: Options
    problem: Problem
    rounds: list[Round]
    """Round i is weighed from the model of step i."""
    chosen_step: int
    notes: Notes
    _models: dict[int, FittedModel] = field(default_factory=dict, init=False, repr=False)

    @property
    def criterion(self) -> Statistic:
        return describe(self.options.criterion, self.options)

    @property
    def nobs(self) -> int:
        return self.design.rows.census.nobs

    @property
    def mean(self) -> float:
        """Of the response, weighted."""
        data = self.problem.data
        return float(data.moments[0, 0] / data.gram[0, 0, 0] + data.shift[-1])

    @cached_property
    def bins(self) -> pd.DataFrame:
        design = self.design
        factors = design.binning.replaced if design.binning else {}
        return bins_table({factor.label: design.encoder.transforms[factor].tree for factor in factors})  # type: ignore[misc]

    @cached_property
    def information_values(self) -> dict[str, float]:
        """Of each term that `bins` or `min_iv` judged."""
        binning, learnt = self.design.binning, self.design.learnt_bins
        return {t.label: float(learnt.iv[0, at]) for t, at in binning.judged.items()} if binning and learnt else {}

    @cached_property
    def stop_reason(self) -> str:
        return self.notes.stop_reason(self.rounds)

    def candidates_at(self, step: int) -> list[int]:
        """The starting candidates in formula order, then the others by entry."""
        inside = dict.fromkeys(np.flatnonzero(self.problem.starts[0]).tolist())
        for round_ in self.rounds[:step]:
            candidate = int(round_.moves.candidates[round_.verdict.best[0]])
            if inside.pop(candidate, True):
                inside[candidate] = None
        return list(inside)

    def model(self, step: int) -> FittedModel:
        if step not in self._models:
            terms = [term for place in self.candidates_at(step) for term in self.design.candidates[place].terms]
            self._models[step] = FittedModel(self.design, self.problem, terms, self.rounds[step].position.fits)
        return self._models[step]

    @property
    def position(self) -> Position:
        """Where the search stood at the chosen step."""
        return self.rounds[self.chosen_step].position

    @property
    def final(self) -> FittedModel:
        return self.model(self.chosen_step)

    @property
    def selected(self) -> list[str]:
        return [term.label for term in self.final.terms]

    @property
    def formula(self) -> str:
        return self.final.formula

    @property
    def coefficients(self) -> pd.DataFrame:
        return self.final.coefficients

    @cached_property
    def steps(self) -> pd.DataFrame:
        return step_table(self.design, self.problem, self.rounds)

    @cached_property
    def _log(self) -> Log:
        return log_table(self.notes, self.rounds)

    @cached_property
    def log(self) -> pd.DataFrame:
        return self._log.explained()

    @property
    def candidates(self) -> pd.DataFrame:
        return self._log.table

    @cached_property
    def coefficient_path(self) -> pd.DataFrame:
        # Not through model(), which would keep every step's covariance matrix.
        models = (replace(self.model(step)) for step in range(len(self.rounds)))
        parts = [
            ({"step": np.full(len(m.names), step)} | m.coefficient_columns(), m.names) for step, m in enumerate(models)
        ]
        columns = {name: np.concatenate([np.asarray(part[name]) for part, _ in parts]) for name in parts[0][0]}
        return pd.DataFrame(columns, index=[name for _, names in parts for name in names])
