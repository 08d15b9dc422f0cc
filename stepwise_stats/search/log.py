"""The records that a search yields."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stepwise_stats.fitting.protocol import Fits, Moves


# These codes fill arrays in the inner loop, where an Enum would cost more than the arithmetic.
class Block:
    """Why a move cannot be made, whatever its score."""

    NONE = 0
    ALIASED = 1
    SATURATED = 2
    PERFECT = 3
    SIGN = 4
    VIF = 5
    MAX_TERMS = 6
    MIN_TERMS = 7
    UNTESTABLE = 8
    ONE_OF = 9
    DIRECTION = 10
    """A removal that a forward search weighed only to see whether its start needs repair."""


class Priority:
    """Why a move may be made. A higher one goes first."""

    NONE = 0
    RULE = 1
    RULE_REMOVAL = 2
    """A removal that qualifies, under a rule that takes those first."""
    BOUNDS_OVER_CONSTRAINTS = 3
    BOUNDS = 4
    OFFENDS = 5
    REDUNDANT = 6


class Stop:
    NONE = 0
    NO_MOVE = 1
    TARGET = 2
    REVISIT = 3
    MAX_STEPS = 4
    UNFIT = 5
    """The starting model cannot be scored."""


@dataclass(frozen=True)
class Weighed:
    """The moves of one round and their figures, one entry a move."""

    deviance: np.ndarray
    df: np.ndarray
    df_resid: np.ndarray
    statistic: np.ndarray
    """NaN where the rule does not need it and it follows from the deviance."""
    df_denom: np.ndarray
    """Of an F statistic: `df_resid`, unless the test is robust."""
    score: np.ndarray
    """The criterion after the move; for a search on p-values, the logarithm of the p-value."""
    block: np.ndarray
    culprit: np.ndarray
    """The column that breaks a constraint."""
    inflation: np.ndarray

    @classmethod
    def stack(cls, parts: Sequence["Weighed"]) -> "Weighed":
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Position:
    """Where each lane stands at the start of a round."""

    inside: np.ndarray
    fits: Fits
    score: np.ndarray
    choice_score: np.ndarray
    """The criterion of `choose`."""
    offending: np.ndarray
    """The columns that break a constraint: (lanes, width), or (lanes, 0) without constraints."""
    admissible: np.ndarray
    """Whether it meets the bounds and the constraints."""


@dataclass(frozen=True)
class Verdict:
    qualifies: np.ndarray
    """Whether the rule alone would take each move."""
    priority: np.ndarray
    merit: np.ndarray
    """Ranks the moves of one priority, higher being better."""
    block: np.ndarray
    best: np.ndarray
    """Each lane's best move, or -1."""
    stop: np.ndarray
    """Why each lane stops here rather than make it."""


@dataclass(frozen=True)
class Round:
    position: Position
    moves: Moves
    weighed: Weighed
    verdict: Verdict

    def without_step_limit(self) -> "Round":
        stop = np.where(self.verdict.stop == Stop.MAX_STEPS, Stop.NONE, self.verdict.stop)
        return replace(self, verdict=replace(self.verdict, stop=stop))
