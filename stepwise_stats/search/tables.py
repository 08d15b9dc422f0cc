"""The log of a one-lane search as tables."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stepwise_stats.features.design import Design
from stepwise_stats.fitting.nested import likelihood_statistic
from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.search.figures import Figures
from stepwise_stats.search.log import Block, Priority, Round, Stop, Weighed
from stepwise_stats.search.notes import NO_NOTE, Notes
from stepwise_stats.search.problem import Problem
from stepwise_stats.search.weighing import log_pvalue, tests_by_likelihood, uses_f_test
from stepwise_stats.statistics import Statistic

_ACTIONS = np.array(["remove", "add"], dtype=object)


class Log(NamedTuple):
    table: pd.DataFrame
    """Every move, with its remark as text in `note`."""
    why: np.ndarray
    """Each remark as a `Note`."""

    def explained(self) -> pd.DataFrame:
        return self.table.assign(why=pd.Series(self.why, dtype=object, copy=False))


def log_table(notes: Notes, rounds: Sequence[Round], first_step: int = 1) -> Log:
    problem = notes.problem
    weighed = Weighed.stack([round_.weighed for round_ in rounds])
    sizes = [len(round_.moves.lanes) for round_ in rounds]
    chosen, note = np.zeros(sum(sizes), bool), np.zeros(sum(sizes), int)
    remarks = [NO_NOTE]
    offsets = np.cumsum([0, *sizes[:-1]])
    block, priority, best, stop = (
        np.concatenate([getattr(round_.verdict, name) for round_ in rounds])
        for name in ("block", "priority", "best", "stop")
    )
    chosen[(offsets + best)[stop == Stop.NONE]] = True
    remarkable = (block % Block.DIRECTION > 0) | (priority > Priority.RULE_REMOVAL)
    remarkable[(offsets + best)[stop == Stop.REVISIT]] = True
    round_of = np.repeat(np.arange(len(rounds)), sizes)
    for row in np.flatnonzero(remarkable):
        note[row] = len(remarks)
        remarks.append(notes.of_move(rounds[round_of[row]], row - offsets[round_of[row]]))
    before = np.repeat([round_.position.fits.deviance[0] for round_ in rounds], sizes)
    statistic, pvalue = _tests(problem, before, weighed.deviance, weighed.df, weighed.df_denom, weighed.statistic)
    score = pvalue if problem.options.by_pvalue else np.where(weighed.df_resid < 1, np.nan, weighed.score)
    columns = {
        "step": round_of + first_step,
        "action": _text(_ACTIONS, np.concatenate([round_.moves.adding for round_ in rounds]).astype(int)),
        "term": _text([c.label for c in notes.design.candidates], np.concatenate([r.moves.candidates for r in rounds])),
        "df": weighed.df,
        **denominator_column(problem, weighed.df_denom),
        "statistic": statistic,
        "pvalue": pvalue,
        "score": score,
        "chosen": chosen,
        "note": _text([str(remark.message) for remark in remarks], note),
    }
    table, why = pd.DataFrame(columns, copy=False), np.array(remarks, object)[note]
    shown = block != Block.DIRECTION
    return Log(table, why) if shown.all() else Log(table[shown].reset_index(drop=True), why[shown])


def denominator_column(problem: Problem, df: np.ndarray) -> dict[str, np.ndarray]:
    """A robust F or t has degrees of freedom that a reader could not work out, so tables give them."""
    return {"df_denom": df} if problem.options.robust and uses_f_test(problem) else {}


def _tests(
    problem: Problem, before: np.ndarray, after: np.ndarray, df: np.ndarray, df_denom: np.ndarray, statistic: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if tests_by_likelihood(problem):
        statistic = likelihood_statistic(problem.family, before, after, df, df_denom)
    return statistic, np.exp(log_pvalue(problem, statistic, df, df_denom))


def _text(words: Any, codes: np.ndarray) -> Any:
    """Spelt out by a take, since converting a long array of Python strings is slow."""
    return pd.Series(words, dtype=str).array.take(codes)


def step_table(design: Design, problem: Problem, rounds: Sequence[Round]) -> pd.DataFrame:
    options = problem.options
    made = [(round_, int(round_.verdict.best[0])) for round_ in rounds[:-1]]
    after, df, df_denom, statistic = (
        np.array([np.nan, *(getattr(round_.weighed, name)[move] for round_, move in made)])
        for name in ("deviance", "df", "df_denom", "statistic")
    )
    fits = Fits.stack([round_.position.fits for round_ in rounds])
    statistic, pvalue = _tests(problem, np.roll(fits.deviance, 1), after, df, df_denom, statistic)
    columns = {
        "step": np.arange(len(rounds)),
        "action": ["start", *(_ACTIONS[int(round_.moves.adding[move])] for round_, move in made)],
        "term": ["", *(design.candidates[round_.moves.candidates[move]].label for round_, move in made)],
        "df": np.nan_to_num(df).astype(int),
        **denominator_column(problem, df_denom),
        "statistic": statistic,
        "pvalue": pvalue,
        "n_terms": np.array([round_.position.inside.sum() for round_ in rounds]),
        "score": pvalue if options.by_pvalue else np.concatenate([round_.position.score for round_ in rounds]),
        **Figures(problem, fits).logged(),
    }
    if isinstance(options.choose, str) and options.choose != options.criterion:
        columns["choose_score"] = np.concatenate([round_.position.choice_score for round_ in rounds])
    return pd.DataFrame(columns, copy=False)


def best_first(table: pd.DataFrame, criterion: Statistic, by_pvalue: bool) -> pd.DataFrame:
    """One round's moves in the order of the rule. Equal p-values of 0 are told apart by the statistic."""
    if by_pvalue:
        adding = table["action"] == "add"
        keys = [np.where(adding, -1, 1) * table["statistic"], np.where(adding, 1, -1) * table["pvalue"], adding]
    else:
        keys = [table["score"] * (-1 if criterion.higher_is_better else 1)]
    blocked = [note.status != "open" for note in table["why"]]
    return table.iloc[np.lexsort([*keys, blocked, ~table["chosen"]])].reset_index(drop=True)
