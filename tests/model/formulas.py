"""Seeded random formulas on simulated data, and what statsmodels predicts from them."""

import numpy as np

from tests.support import simulated

OF_NUMBERS = [
    "{x}",
    "center({x})",
    "standardize({x})",
    "scale({x}, ddof=1)",
    "I({x}**2)",
    "I(center({x})**3)",
    "np.log(np.abs({x}) + 1)",
    "np.sqrt(np.abs({x}))",
    "np.tanh(standardize({x}))",
    "bs({x}, df=4)",
    "bs({x}, df=5, degree=2)",
    "bs({x}, df=3, degree=1)",
    "cr({x}, df=3, constraints='center')",
    "cc({x}, df=3, constraints='center')",
    "bs(np.exp(center({x}) / 9), df=4)",
    "np.maximum(center({x}), 0)",
    "I(center({x}) > 0)",
]
OTHERS = ["np.log(p)", "np.log1p(p)", "np.log10(p)", "I(site / f)", "I(site // 7)", "C(site % 3)", "np.round(w, 1)"]
OTHERS += [
    "I(h == 'm')",
    "p.clip(upper=2)",
    "np.where(w > 1, w, 1)",
    "pd.cut(w, [0, 1, 2, 5])",
    "site.isin([1, 2, 3, 5, 8])",
]
FACTORS = ["g", "C(g, Sum)", "C(g, Treatment('v'))", "C(g, Poly)", "C(g, Helmert)"]


def case(seed):
    """A formula, the rows to fit, and new rows within their range. Even seeds have gaps in `d` and `k`."""
    rng = np.random.default_rng(seed)
    data = simulated(seed, rows=700).assign(k=rng.choice(["r", "s", "t"], 700))
    a, b, d = (rng.choice(OF_NUMBERS).format(x=x) for x in "abd")
    g, others = rng.choice(FACTORS), rng.choice(OTHERS, 2, replace=False)
    crossed = rng.choice([f"{g} * {a} + {b}", f"{g} * C(f) + {a} + {b}", f"{g} + {a} * {b}", f"{g} * h * c + {a}"])
    if seed % 2 == 0:
        data.loc[::9, "d"] = data.loc[::11, "k"] = np.nan
    train, new = data[:500], data[500:]
    numbers = ["a", "b", "d"]
    new = new[~((new[numbers] < train[numbers].min()) | (new[numbers] > train[numbers].max())).any(axis=1)]
    response = "event" if seed % 3 == 0 else "y"
    return f"{response} ~ {crossed} + {d} + k + {' + '.join(others)}", train, new
