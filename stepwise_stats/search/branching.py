"""Branch and bound over subsets. A set of candidates is an integer, in which candidate i is bit i."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stepwise_stats.errors import StepwiseError
from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.protocol import Fits
from stepwise_stats.fitting.subsets import Nodes, Tree, coefficients_of
from stepwise_stats.search.constraints import forced_columns
from stepwise_stats.search.criteria import Criterion
from stepwise_stats.search.figures import Figures
from stepwise_stats.search.problem import Problem
from stepwise_stats.search.rules import rounding

# Work is counted in the numbers that are updated, so that a search is refused on every machine or on none.
MOST_WORK, _WORK_OF_A_NODE = 1e9, 150
_NEVER_REFUSED = 22
# The numbers in a batch of nodes, and the nodes of each size that a first, greedy descent keeps.
_BATCH, _BEAM = 2**17, 2
_NOBODY = np.iinfo(np.int64).max


def members(sets: np.ndarray, count: int) -> np.ndarray:
    return sets[:, None] >> np.arange(count) & 1 > 0


class Links(NamedTuple):
    """What `include`, the screen, the hierarchy and `one_of` ask for, as sets."""

    forced: int
    barred: int
    margins: np.ndarray
    """By candidate, like the next two: what must be in with it."""
    rivals: np.ndarray
    """What cannot be in with it."""
    dependants: np.ndarray
    """What cannot be in without it."""

    @classmethod
    def of(cls, problem: Problem) -> "Links":
        bits = 1 << np.arange(len(problem.forced))
        needs, clashes = np.eye(len(bits), dtype=bool), np.zeros((len(bits), len(bits)), bool)
        needs[tuple(problem.hierarchy)] = True
        for columns in problem.alternatives:
            own = problem.layout.owner[columns.argmax(axis=1)]
            clashes[np.ix_(own, own)] = own[:, None] != own
        return cls(problem.forced @ bits, problem.barred[0] @ bits, needs @ bits, clashes @ bits, needs.T @ bits)

    def allow(self, sets: np.ndarray) -> np.ndarray:
        inside = members(sets, len(self.margins))
        needed = np.bitwise_or.reduce(inside * self.margins, axis=1) | self.forced
        return (needed == sets) & (sets & (np.bitwise_or.reduce(inside * self.rivals, axis=1) | self.barred) == 0)


class Leaders:
    """The best subset of each size so far. Of those that tie, it is the one that ends earliest in the formula."""

    def __init__(self, problem: Problem, each_size: bool = True) -> None:
        """Unless the best of `each_size` is wanted, only the best of all is sure. Far more is then ruled out."""
        self.problem, self.count, self.each_size = problem, len(problem.forced), each_size
        self.criterion = Criterion(problem, problem.options.criterion)
        self.signs = problem.signs * ~forced_columns(problem)
        self.sets, self.merit = np.full(self.count + 1, _NOBODY), np.full(self.count + 1, -np.inf)
        # A merit between these two ties with the best.
        self.low, self.high = self.merit.copy(), self.merit.copy()
        self.met_wrong_signs, self.work = False, 0.0

    @property
    def found(self) -> np.ndarray:
        return members(self.sets[self.sets != _NOBODY], self.count)

    def spend(self, work: float) -> None:
        self.work += work
        if self.work > MOST_WORK / (1 if self.each_size else 10) and self.count > _NEVER_REFUSED:
            raise StepwiseError(
                f"best_subsets reached its limit on work: too few subsets of these {self.count} candidates can be "
                "ruled out without fitting them.",
                "Lower max_terms, offer fewer, force some in with include=, or use stepwise().",
            )

    def merit_of(self, fits: Fits) -> np.ndarray:
        figures = Figures(self.problem, fits)
        # One definition of R² for all, even if some subsets happen to add up to a constant.
        vars(figures)["has_constant"] = self.problem.layout.intercept
        sign = 1 if self.criterion.statistic.higher_is_better else -1
        return np.fmax(sign * figures[str(self.criterion.name)], -np.inf)

    def within_bounds(self, size: np.ndarray) -> np.ndarray:
        return (size >= self.problem.min_terms) & (size <= self.problem.max_terms)

    def could_lead(self, sets: np.ndarray, size: np.ndarray, rank: np.ndarray, merit: np.ndarray) -> np.ndarray:
        fits = self.within_bounds(size) & (rank < self.problem.data.nobs[0])
        return fits & ((merit > self.high[size]) | ((merit >= self.low[size]) & (sets < self.sets[size])))

    def offer(self, sets: np.ndarray, size: np.ndarray, fits: Fits) -> None:
        """Least squares finds coefficients only for as many as it takes to meet the right signs."""
        merit, data, at_once = self.merit_of(fits), self.problem.data, 4
        waiting = np.flatnonzero(self.could_lead(sets, size, fits.rank, merit))
        waiting = waiting[np.argsort(-merit[waiting], kind="stable")]
        while len(waiting):
            some, waiting = np.split(waiting, [at_once if self.signs.any() else len(waiting)])
            if self.signs.any():
                coef = fits.coef[some]
                if not coef.shape[1]:
                    self.spend(10.0 * (fits.rank[some] ** 2).sum())
                    coef = coefficients_of(data, self.problem.layout, members(sets[some], self.count), fits.rank[some])
                wrong = (coef * self.signs < 0).any(axis=1)
                self.met_wrong_signs |= bool(wrong.any())
                some, at_once = some[~wrong], min(4 * at_once, 1024)
            self._admit(sets[some], size[some], merit[some])
            waiting = waiting[self.could_lead(sets[waiting], size[waiting], fits.rank[waiting], merit[waiting])]

    def _admit(self, sets: np.ndarray, size: np.ndarray, merit: np.ndarray) -> None:
        sizes = np.arange(self.count + 1)
        sets, size, merit = np.append(sets, self.sets), np.append(size, sizes), np.append(merit, self.merit)
        top = self.merit.copy()
        np.maximum.at(top, size, merit)
        top = top if self.each_size else np.full_like(top, top.max())
        noise = rounding(self.criterion, top)
        self.low, self.high = np.maximum(self.low, top - noise), np.maximum(self.high, top + noise)
        order = np.lexsort([sets, merit < self.low[size], size])
        first = order[np.searchsorted(size[order], sizes)]
        self.sets, self.merit = sets[first], merit[first]


class _Branches(NamedTuple):
    """The sets that go with some nodes: (nodes,) each."""

    taken: np.ndarray
    size: np.ndarray
    needed: np.ndarray
    banned: np.ndarray


_Batch = tuple[Nodes, _Branches]


def branch_and_bound(leaders: Leaders, links: Links) -> None:
    """Offer `leaders` every least-squares model that no bound rules out."""
    problem = leaders.problem
    tree = Tree(problem.data, problem.layout, leaders.signs, problem.forced | problem.barred[0])
    root = tree.root, _Branches(*np.array([[0], [0], [links.forced], [links.barred]]))
    _offer(leaders, tree, root)
    for greedy in (True, False):
        waiting: list[list[_Batch]] = [[root], *([] for _ in range(leaders.count))]
        while depths := [depth for depth, batches in enumerate(waiting[:-1]) if batches]:
            # Full batches go deepest first, which bounds the memory. The others wait to be filled from above.
            full = (depth for depth in depths if sum(nodes.dual.size for nodes, _ in waiting[depth]) >= _BATCH)
            depth = depths[0] if greedy else max(full, default=depths[0])
            batch = _joined(waiting[depth], np.inf if greedy else _BATCH)
            waiting[depth + 1] += _children(leaders, links, tree, batch, greedy)
            waiting[-1].clear()


def _joined(batches: list[_Batch], numbers: float) -> _Batch:
    """Take about that many numbers off the end of the list."""
    some = [batches.pop()]
    while batches and (numbers := numbers - some[-1][0].dual.size) > 0:
        some.append(batches.pop())
    nodes, branches = (map(np.concatenate, zip(*parts, strict=True)) for parts in zip(*some, strict=True))
    return Nodes(*nodes), _Branches(*branches)


def _fits(rss: np.ndarray, rank: np.ndarray) -> Fits:
    nothing = np.empty((rss.size, 0))
    return Fits(np.zeros(rss.size, int), rss.ravel(), rank.ravel(), nothing, nothing)


def _offer(leaders: Leaders, tree: Tree, batch: _Batch) -> None:
    nodes, (taken, size, needed, banned) = batch
    legal = (taken == needed) & (taken & banned == 0)
    leaders.offer(taken[legal], size[legal], _fits(tree.rss(nodes)[legal], nodes.rank[legal]))


def _children(leaders: Leaders, links: Links, tree: Tree, batch: _Batch, greedy: bool) -> Iterator[_Batch]:
    """Split the nodes that could hold a leader."""
    nodes, (taken, size, needed, banned) = batch
    leaders.spend(nodes.dual.size * tree.widths[-nodes.free.shape[1] :].mean() + _WORK_OF_A_NODE * len(size))
    costs, free = tree.costs(nodes), 1 << nodes.free
    rss, rank = tree.bounds(nodes, costs, *(sets[:, None] >> tree.signed & 1 > 0 for sets in (taken, banned)))
    merit = leaders.merit_of(_fits(rss, rank)).reshape(rss.shape)
    earliest = taken[:, None] + np.sort(free, axis=1).cumsum(axis=1)
    more = np.arange(1, free.shape[1] + 1)
    hopeful = leaders.could_lead(earliest, size[:, None] + more, rank, merit)
    wanted, unwanted = free & needed[:, None] > 0, free & banned[:, None] > 0
    hopeful &= (more >= wanted.sum(axis=1)[:, None]) & (more <= (~unwanted).sum(axis=1)[:, None])
    which = np.flatnonzero(hopeful.any(axis=1) & (needed & banned == 0))
    if greedy:
        which = np.union1d(*(which[_lowest_of_each(size[which], by[which])] for by in (tree.rss(nodes), rss[:, -1])))
        which = which[:: 1 + len(which) * nodes.dual[0].size // linalg.MODEST]
    if not len(which):
        return
    chosen, taking, dropping = tree.split(nodes, which, np.where(wanted | unwanted, np.inf, costs[0])[which])
    taken, size, needed, banned = (part[which] for part in batch[1])
    grown = _Branches(taken | 1 << chosen, size + 1, needed | links.margins[chosen], banned | links.rivals[chosen])
    _offer(leaders, tree, (taking, grown))
    yield dropping, _Branches(taken, size, needed, banned | links.dependants[chosen])
    yield taking, grown


def _lowest_of_each(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    order = np.lexsort([values, groups])
    return order[np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < _BEAM]
