"""Where along a line the search makes the same choice: found by rerunning it on a grid, and narrowing the edges."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stepwise_stats.assess.adjusting.anchoring import stand_in
from stepwise_stats.assess.adjusting.working import WorkingProblem
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.ols import OlsScorer
from stepwise_stats.model.selection import Selection
from stepwise_stats.search.choosing import chosen_steps
from stepwise_stats.search.loop import search
from stepwise_stats.search.problem import Problem

# The grid is even within about this many standard errors of the estimate, and geometric beyond.
_EVEN_WITHIN = 2.0
_CAP_SHIFTS = sorted(np.linspace(-0.4, 0.4, 41), key=abs)


class Resolution(NamedTuple):
    points: int
    """On each side of the estimate."""
    parts: int
    """Into which a gap with an edge is cut, each time."""
    cuts: int


def effort(selection: Selection) -> float:
    """Of one rerun, in entries of the tableau. Weighing a move costs about 100, and falling back on QR 100,000."""
    problem, steps = selection.problem, len(selection.rounds)
    ends = problem.start[None], selection.position.inside
    needs_qr = any(OlsScorer(problem.data, problem.layout, inside).delicate[0] for inside in ends)
    sweeps = steps + selection.rounds[0].position.fits.rank[0] / 2
    return sweeps * problem.data.width**2 + steps * (100 * len(problem.start) + 100_000 * needs_qr)


class Regions:
    def __init__(self, selection: Selection, working: WorkingProblem, work: float) -> None:
        """`work` is the `effort` of one rerun."""
        self.selection, self.working = selection, working
        self.unmoved = np.zeros((1, len(working.factor)))
        self.resolution = (
            Resolution(24, 16, 3) if work < 2e3 else Resolution(14, 4, 3) if work < 3e4 else Resolution(9, 2, 5)
        )

    @cached_property
    def problem(self) -> Problem | None:
        """The search that is rerun; None if, on the data as they are, it cannot be made to choose the same.

        Away from least squares, VIFs move with each model's weights. The cap is shifted to make up for that.
        """
        plain = stand_in(self.selection, self.working.moved(self.unmoved))
        cap, tries = plain.options.max_vif, [plain]
        if cap is not None and not self.selection.problem.family.least_squares:
            tries = [replace(plain, options=replace(plain.options, max_vif=cap ** np.exp(s))) for s in _CAP_SHIFTS]
        return next((own for own in tries if self._same_choice(own, self.unmoved)[0]), None)

    def along(self, lines: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """The pieces (lines, pieces, 2) of each region, within `reach` (lines,) times its line on either side.

        A region with fewer pieces than others is padded with empty ones.
        """
        points, parts, cuts = self.resolution
        grid = np.arcsinh(reach / _EVEN_WITHIN)[:, None] * np.linspace(-1, 1, 2 * points + 1)
        grid = _EVEN_WITHIN * np.sinh(grid)
        same = self._same_at(lines, grid)
        same[:, points] = True
        owners, places = np.nonzero(np.diff(same, axis=1))
        low, gap, before = grid[owners, places], np.diff(grid)[owners, places], same[owners, places, None]
        for _ in range(cuts if len(owners) else 0):
            gap /= parts
            unchanged = self._same_at(lines[owners], low[:, None] + gap[:, None] * np.arange(1, parts)) == before
            low += gap * unchanged.cumprod(axis=1).sum(axis=1)
        edges = np.column_stack([grid[:, 0], np.zeros((len(lines), 2 * points)), grid[:, -1]])
        edges[owners, places + 1] = low + gap / 2
        changes = np.diff(same, axis=1, prepend=False, append=False)
        counts = changes.sum(axis=1)
        regions = np.zeros((len(lines), counts.max()))
        regions[np.arange(counts.max()) < counts[:, None]] = edges[changes]
        return regions.reshape(len(lines), -1, 2)

    def _same_at(self, lines: np.ndarray, distances: np.ndarray) -> np.ndarray:
        owners, flat = np.arange(len(lines)).repeat(distances.shape[1]), distances.ravel()
        batches = linalg.blocks(len(flat), linalg.MODEST // (self.working.data.width + 20) ** 2)
        assert self.problem
        same = [self._same_choice(self.problem, lines[owners[some]] * flat[some, None]) for some in batches]
        return np.concatenate(same).reshape(distances.shape)

    def _same_choice(self, problem: Problem, changes: np.ndarray) -> np.ndarray:
        problem = replace(problem, data=self.working.moved(changes))
        path = [round_.position for round_ in search(problem, whole_log=False)]
        inside = np.array([position.inside for position in path])
        return (inside[chosen_steps(problem, path), np.arange(len(changes))] == self.selection.position.inside).all(1)
