"""The merge of neighbouring cells that holds the most information value, for many columns and lanes at once.

A problem is the running totals of its cells' events and non-events, each (cells + 1,), and cut j is the place before
cell j. The event rate rises from bin to bin wherever the bins are cut only at corners of the convex hull of those
totals, so a trend just limits the cuts. Among the cuts that are left, a dynamic programme finds the best bins:

    best[k, j] = the most, over i, of best[k - 1, i] + value(i, j)

where the value of a bin that is too small, or lacks either outcome, is minus infinity.
"""

from dataclasses import dataclass

import numpy as np

_AT_ONCE = 2**16
# A further bin must add this much, so that rounding makes none.
_LEAST_GAIN = 1e-9


@dataclass(frozen=True)
class Problems:
    events: np.ndarray
    """Running totals: (problems, cells + 1)."""
    others: np.ndarray
    totals: np.ndarray
    """Of events and of non-events, with those of the bins that are not merged: (problems, 2)."""
    max_bins: np.ndarray
    min_share: np.ndarray

    def pick(self, which: np.ndarray) -> "Problems":
        return Problems(*(array[which] for array in vars(self).values()))

    def is_bin(self, events: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Whether these sums (problems, ...) are enough for one."""
        shape, whole = (-1, *[1] * (events.ndim - 1)), self.totals.sum(axis=1)
        rounding, least = (1e-12 * whole).reshape(shape), (self.min_share * whole).reshape(shape)
        return (events > rounding) & (others > rounding) & (events + others >= least - rounding)


def best_cuts(problems: Problems, direction: np.ndarray, turn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which cuts (problems, cells + 1) start a bin, and the information value (problems,) of those bins.

    The rate moves in `direction` (1, -1, or 0 for any) up to the cut `turn`, and then the other way.
    """
    events, others = problems.events, problems.others
    # A cut needs a bin on either side of it, and one after an empty cell is its neighbour over again.
    allowed = problems.is_bin(events, others) & problems.is_bin(events[:, -1:] - events, others[:, -1:] - others)
    allowed[:, 1:] &= np.diff(events + others) > 0
    allowed[:, [0, -1]] = True
    if len(bound := np.flatnonzero(direction)):
        allowed[bound] = _corners(events[bound], others[bound], allowed[bound], direction[bound], turn[bound])
    cuts, value = np.zeros(allowed.shape, bool), np.zeros(len(allowed))
    sizes = allowed.sum(axis=1)
    waiting = np.argsort(-sizes, kind="stable")
    while len(waiting):
        some, waiting = np.split(waiting, [max(1, _AT_ONCE // sizes[waiting[0]] ** 2)])
        cuts[some], value[some] = _programme(problems.pick(some), allowed[some])
    return cuts, value


def _corners(
    events: np.ndarray, others: np.ndarray, kept: np.ndarray, direction: np.ndarray, turn: np.ndarray
) -> np.ndarray:
    """Drop every cut across which the rate goes the wrong way, until none does."""
    places, going = np.arange(kept.shape[1]), np.arange(len(kept))
    wanted = direction[:, None] * np.sign(turn[:, None] - places)
    wanted[:, [0, -1]] = 0
    while len(going):
        own, start = kept[going], going[:, None] * len(places)
        before = np.maximum.accumulate(own * places, axis=1)[:, :-2] + start
        after = np.minimum.accumulate(np.where(own, places, places[-1])[:, ::-1], axis=1)[:, -3::-1] + start
        e, o, way = events[going, 1:-1], others[going, 1:-1], wanted[going, 1:-1]
        rise = (events.take(after) - e) * (o - others.take(before)) - (e - events.take(before)) * (
            others.take(after) - o
        )
        wrong = own[:, 1:-1] & (way != 0) & (way * rise <= 0)
        kept[going, 1:-1] &= ~wrong
        going = going[wrong.any(axis=1)]
    return kept


def _programme(problems: Problems, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, sizes = len(allowed), allowed.sum(axis=1)
    each = np.arange(count)
    # The allowed cuts, padded by repeating the last.
    places = np.sort(np.where(allowed, np.arange(allowed.shape[1]), allowed.shape[1] - 1), axis=1)[:, : sizes.max()]
    e, o = (totals[each[:, None], places] for totals in (problems.events, problems.others))
    e, o = e[:, :, None] - e[:, None], o[:, :, None] - o[:, None]
    is_bin = problems.is_bin(e, o)
    with np.errstate(all="ignore"):
        e, o = e / problems.totals[:, 0, None, None], o / problems.totals[:, 1, None, None]
        value = np.where(is_bin, (o - e) * np.log(o / e) - _LEAST_GAIN, -np.inf)
    best, previous = [value[:, :, 0]], [np.zeros(places.shape, int)]
    for _ in range(min(problems.max_bins.max(), sizes.max() - 1) - 1):
        sums = value + best[-1][:, None]
        previous.append(sums.argmax(axis=2))
        best.append(np.take_along_axis(sums, previous[-1][:, :, None], axis=2)[:, :, 0])
    ends = np.where(np.arange(len(best))[:, None] < problems.max_bins, np.array(best)[:, :, -1], -np.inf)
    last, at, cuts = ends.argmax(axis=0), np.full(count, places.shape[1] - 1), np.zeros(allowed.shape, bool)
    for bins in range(len(best) - 1, 0, -1):
        at = np.where(last >= bins, previous[bins][each, at], at)
        cuts[each, places[each, at]] |= last >= bins
    return cuts, ends.max(axis=0)
