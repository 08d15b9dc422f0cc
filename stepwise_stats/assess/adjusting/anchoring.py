"""A stand-in for a search that least squares cannot rerun exactly: of another family, or on robust tests.

Each move's fall in the working sum of squares is turned into a chi-square, with the design effect and the degrees of
freedom that its robust test had in the log. The root of that is then shifted to the logged one. So on the data as they
are, the stand-in repeats the search move for move, and the shift fades as a move's statistic leaves its logged value.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from stepwise_stats.assess.adjusting.truncated import NORMAL_DF
from stepwise_stats.families import Family
from stepwise_stats.families.ols import Ols
from stepwise_stats.fitting.data import ModelData
from stepwise_stats.fitting.likelihood import log_likelihood
from stepwise_stats.fitting.ols import OlsScorer
from stepwise_stats.fitting.protocol import Fits, Layout, Moves, Scorer
from stepwise_stats.model.selection import Selection
from stepwise_stats.search.log import Round
from stepwise_stats.search.problem import Problem
from stepwise_stats.search.weighing import uses_f_test


class _KnownVariance(Ols):
    estimates_dispersion = False

    def __init__(self, like: Family) -> None:
        """AIC and BIC count as they do for that family."""
        self.further_parameters, self.outcome = like.further_parameters, like.outcome

    def log_likelihood(self, deviance: np.ndarray, nobs: np.ndarray) -> np.ndarray:
        return -deviance / 2


@dataclass(frozen=True)
class Anchors:
    """What the log says of each move. The tables are (steps, candidates)."""

    dispersion: float
    offsets: np.ndarray
    """Take each step's working deviance to its -2 log-likelihood: (steps,)."""
    scale: np.ndarray
    df_denom: np.ndarray
    root: np.ndarray
    shift: np.ndarray

    @classmethod
    def of(cls, selection: Selection, observed: ModelData) -> "Anchors":
        """`observed` is the working data, unmoved. A candidate that a step did not weigh keeps its latest figures."""
        problem, rounds = selection.problem, selection.rounds
        scorer = OlsScorer(observed, problem.layout, problem.start[None])
        dispersion = float(selection.final.curvature.dispersion[0])
        logged: list[list[float]] = []
        offsets, places = [], np.full((len(rounds), len(problem.start)), np.nan)
        for step, round_ in enumerate(rounds):
            moves, now = round_.moves, scorer.current.deviance[0]
            offsets.append(_deviance(problem, round_.position.fits.deviance)[0] - now / dispersion)
            fall = np.abs(scorer.weigh(moves, coefficients=False).deviance - now) / dispersion
            own = _logged(problem, round_, fall, dispersion)[round_.weighed.df > 0]
            places[step, moves.candidates[round_.weighed.df > 0]] = len(logged) + np.arange(len(own))
            logged += own.tolist()
            if step < len(rounds) - 1:
                scorer.take(moves.pick(round_.verdict.best))
        unweighed = pd.DataFrame(logged, columns=range(4), dtype=float).median().fillna(1).to_numpy() * [1, 1, 0, 0]
        places = pd.DataFrame(places).ffill().bfill().fillna(-1).to_numpy(int)
        return cls(dispersion, np.array(offsets), *np.array([*logged, unweighed]).T[:, places])

    def chi_square(self, step: int, candidates: np.ndarray, fall: np.ndarray, df: np.ndarray) -> np.ndarray:
        at = min(step, len(self.offsets) - 1), candidates
        root = _root(fall / self.dispersion * self.scale[at], df, self.df_denom[at])
        return np.maximum(root + self.shift[at] * np.exp(-((root - self.root[at]) ** 2) / 2), 0) ** 2 * (df > 0)


def _deviance(problem: Problem, deviance: np.ndarray) -> np.ndarray:
    """As -2 log-likelihood, less the part that is due to precision weights."""
    return problem.data.log_precision * problem.family.least_squares - 2 * log_likelihood(
        problem.family, problem.data, np.zeros(1, int), deviance
    )


def _root(wald: np.ndarray, df: np.ndarray, df_denom: np.ndarray) -> np.ndarray:
    """Of the chi-square that has nearly the p-value of F = wald / df."""
    return np.sqrt(np.maximum(df_denom + df / 2 - 1, 0.1) * np.log1p(wald / df_denom))


def _logged(problem: Problem, round_: Round, fall: np.ndarray, dispersion: float) -> np.ndarray:
    """The four tables' entries for one round: (moves, 4)."""
    weighed, now = round_.weighed, round_.position.fits.deviance
    df, scale, df_denom = weighed.df, np.ones(len(fall)), np.full(len(fall), NORMAL_DF)
    with np.errstate(all="ignore"):
        if problem.options.by_pvalue:
            exact = np.where(weighed.score > -700, special.chdtri(df, np.exp(weighed.score)), -2.1 * weighed.score)
        else:
            exact = np.abs(_deviance(problem, weighed.deviance) - _deviance(problem, now))
        if problem.options.by_pvalue and problem.options.robust:
            wald = weighed.statistic * (df if uses_f_test(problem) else 1)
            scale = wald * dispersion / np.maximum(np.abs(weighed.deviance - now), 1e-12 * dispersion)
            df_denom = np.minimum(weighed.df_denom, NORMAL_DF)
        root = _root(fall * scale, df, df_denom)
        return np.column_stack([scale, df_denom, root, np.sqrt(exact) - root])


class _AnchoredScorer(OlsScorer):
    def __init__(self, data: ModelData, layout: Layout, inside: np.ndarray, anchors: Anchors) -> None:
        super().__init__(data, layout, inside)
        self.anchors, self.step, self.offsets = anchors, 0, np.full(data.lanes, anchors.offsets[0])
        self._anchor()

    def _anchor(self) -> None:
        self.working = self.current
        self.current = replace(self.working, deviance=self.working.deviance / self.anchors.dispersion + self.offsets)

    def weigh(self, moves: Moves, coefficients: bool) -> Fits:
        anchored, self.current = self.current, self.working
        fits = super().weigh(moves, coefficients)
        self.current = anchored
        fall = np.abs(fits.deviance - self.working.deviance[moves.lanes])
        df = np.abs(fits.rank - self.working.rank[moves.lanes])
        change = self.anchors.chi_square(self.step, moves.candidates, fall, df)
        return replace(fits, deviance=anchored.deviance[moves.lanes] + np.where(moves.adding, -change, change))

    def take(self, moves: Moves) -> None:
        super().take(moves)
        self.step += 1
        self.offsets[moves.lanes] = self.anchors.offsets[min(self.step, len(self.anchors.offsets) - 1)]
        self._anchor()


@dataclass(frozen=True, eq=False)
class _AnchoredProblem(Problem):
    anchors: Anchors

    def scorer(self, data: ModelData, inside: np.ndarray, layout: Layout | None = None) -> Scorer:
        return _AnchoredScorer(data, self.layout, inside, self.anchors)

    def is_perfect(self, fits: Fits) -> np.ndarray:
        return np.zeros(len(fits.lanes), bool)


def stand_in(selection: Selection, observed: ModelData) -> Problem:
    """The search as it is rerun on the working data. For least squares with no robust test, it is the search itself."""
    problem = selection.problem
    classical = dict.fromkeys(("cov_type", "hac_lags", "cluster", "sample_weights", "enter_test", "remove_test"))
    options = replace(problem.options, **classical, engine="fast")  # type: ignore[arg-type]
    plain = replace(problem, options=options, data=observed)
    if problem.family.least_squares and not (problem.options.robust and options.by_pvalue):
        return plain
    return _AnchoredProblem(
        **vars(replace(plain, family=_KnownVariance(problem.family))), anchors=Anchors.of(selection, observed)
    )
