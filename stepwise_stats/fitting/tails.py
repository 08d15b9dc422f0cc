"""Upper tails of F and chi-square on the log scale, so that p-values too small for a float still order."""

import numpy as np
from scipy import special

_UNDERFLOW, _LONG = 1e-290, 400


def log_chi2_tail(statistic: np.ndarray, df: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        tail = special.erfc(np.sqrt(statistic / 2))  # For one degree of freedom, at a fiftieth of the cost.
        tail[df != 1] = special.chdtrc(df[df != 1], statistic[df != 1])
        logs = np.log(tail)
        if (far := tail < _UNDERFLOW).any():
            a, x = df[far] / 2, statistic[far] / 2
            logs[far] = a * np.log(x) - x - special.gammaln(a) - np.log(x - a + 1)
    return logs


def log_f_tail(statistic: np.ndarray, df: np.ndarray, df_resid: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        tail = _f_tail(statistic, df, df_resid)
        logs = np.log(tail)
        if (far := tail < _UNDERFLOW).any():
            a, b, odds = df_resid[far] / 2, df[far] / 2, df[far] * statistic[far] / df_resid[far]
            leading = b * np.log(odds) - (a + b) * np.log1p(odds) - np.log(a) - special.betaln(a, b)
            logs[far] = leading - np.log1p(-(a + b) / (a + 1) / (1 + odds))
    return logs


def _f_tail(statistic: np.ndarray, df: np.ndarray, df_resid: np.ndarray) -> np.ndarray:
    """Most of a long log is t² on many rows, for which Hill's (1970) normalising series is good to 1e-13."""
    if statistic.size < _LONG:
        return special.fdtrc(df, df_resid, statistic)
    b, y = 48 * (df_resid - 0.5) ** 2, (df_resid - 0.5) * np.log1p(statistic / df_resid)
    z = np.sqrt(y) * (1 + (y + 3 - (((0.4 * y + 3.3) * y + 24) * y + 85.5) / (0.8 * y**2 + 100 + b)) / b)
    tail, others = (
        special.erfc(z / np.sqrt(2)),
        ~((df == 1) & (df_resid >= 1000) & (df_resid < np.inf) & (statistic < 100)),
    )
    tail[others] = special.fdtrc(df[others], df_resid[others], statistic[others])
    return tail
