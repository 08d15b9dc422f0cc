"""`result.adjusted` against the truth: the coefficients that the selected model has in the population.

A population is a table of rows with known means, so the truth is an exact fit to those means. Each run draws rows or
clusters from it, and new responses. A noise term has no part in the means, and is tested as null where the selected
model gives it next to no coefficient either.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import patsy
from scipy import special

import stepwise_stats as ss
from simulations import Row

TITLE = "Intervals that allow for the selection"
POPULATION, CLUSTER_ROWS = 4000, 10
# In standard errors of a sample of any size: one effect is clear, and the others are often missed.
EFFECTS = {"x0": 6.0, "x1": 3.0, "x2": -2.0, "g[T.b]": 3.0, "g[T.c]": 1.5, "x0:x1": 2.5}
STRONG = {f"x{i}": 5.0 - i / 4 for i in range(6)}
FACTORS, INTERACTIONS = "g + h + k", "g + h + x0:x1 + x0:x3 + x1:h + x2:x3"
FORWARD, BACKWARD = {"direction": "forward"}, {"direction": "backward"}
BIC, PVALUES = {"criterion": "bic"}, {"criterion": "pvalue"}
SIGNS = {"signs": {"x0": "+", "x1": "+", "x3": "+", "x4": "-", "x5": "+"}}


@dataclass(frozen=True)
class Case:
    name: str
    model: str
    rows: int
    options: dict[str, Any] = field(default_factory=dict)
    numbers: int = 10
    more: str = ""
    effects: dict[str, float] = field(default_factory=lambda: EFFECTS)
    intercept: float = -0.5
    correlation: float = 0.3
    runs: int = 200


TWO = {"x0": 3.0, "x1": 2.0}
ORDINARY = [
    Case("forward AIC", "ols", 100, FORWARD),
    Case("backward AIC, factors", "ols", 150, BACKWARD, 6, FACTORS),
    Case("two-way BIC, factors", "ols", 200, BIC, 6, FACTORS),
    Case("two-way p-values, factors", "ols", 60, PVALUES, 6, FACTORS),
    Case("two-way AIC, interactions", "ols", 300, {}, 4, INTERACTIONS),
    Case("two-way AIC, signs and max_terms", "ols", 150, SIGNS | {"max_terms": 4}),
    Case("two-way AIC, factors", "ols", 100_000, {}, 6, FACTORS, runs=120),
    Case("precision weights", "ols", 100, {"weights": "precision"}, 6, FACTORS),
    Case("HC3 tests, unequal variance", "ols", 200, {"cov_type": "HC3"}, 6, FACTORS, runs=150),
    Case("HC3 after AIC, unequal variance", "ols", 200, {"cov_type": "HC3", "criterion": "aic"}, 6, FACTORS, runs=150),
    Case("40 clusters", "ols", 400, {"cluster": "site"}, 6, FACTORS, runs=150),
    Case("forward AIC", "logit", 200, FORWARD),
    Case("two-way AIC", "logit", 60, {}, 6, effects=TWO, runs=300),
    Case("backward BIC, factors", "logit", 300, BACKWARD | BIC, 6, FACTORS),
    Case("two-way p-values, factors", "logit", 200, PVALUES, 6, FACTORS),
    Case("backward AIC, interactions", "logit", 500, BACKWARD, 4, INTERACTIONS, runs=150),
    Case("backward AIC, signs and max_terms", "logit", 300, BACKWARD | SIGNS | {"max_terms": 4}),
    Case("score and Wald tests", "logit", 200, PVALUES | {"enter_test": "score", "remove_test": "wald"}),
    Case("two-way AIC, frequency weights", "logit", 100_000, {"freq_weights": "count"}, 6, FACTORS, runs=120),
    Case("40 clusters", "logit", 400, {"cluster": "site"}, 6, FACTORS, runs=120),
]
# Here the data say less once the choice is allowed for. They may be wide and cover too often, but never too seldom.
HARD = [
    Case("backward AIC, 10 candidates", "ols", 60, BACKWARD),
    Case("six like effects for three places", "ols", 100, FORWARD | {"max_terms": 3}, effects=STRONG, runs=300),
    Case("candidates correlated at 0.9", "ols", 200, correlation=0.9),
    Case("BIC on 30 candidates, all noise", "ols", 200, BIC, 30, effects={}, runs=500),
    Case("50 candidates", "ols", 3000, {}, 50, runs=50),
    Case("30 candidates", "ols", 45, {}, 30, runs=80),
    Case("10 candidates", "ols", 16, BACKWARD, runs=100),
    Case("12 clusters", "ols", 120, {"cluster": "site"}, 6, FACTORS, runs=120),
    Case("cross-validated RMSE", "ols", 100, {"criterion": "rmse", "cv": 5}, runs=100),
    Case("20 candidates", "logit", 60, {}, 20, effects=TWO, runs=100),
    Case("rare events, often separated", "logit", 120, {}, 4, FACTORS, {"x0": 3.0}, -2.8, runs=120),
    Case("300 candidates, past the size limit", "ols", 1000, {}, 300, runs=30),
    Case("250 candidates at 0.9, backward", "ols", 400, BACKWARD, 250, correlation=0.9, runs=20),
    Case("a max_vif that binds", "logit", 400, {"max_vif": 1.5}, correlation=0.5),
]


class Population:
    def __init__(self, case: Case, rng: np.random.Generator) -> None:
        self.case, self.rng, self.clustered = case, rng, "cluster" in case.options
        common = case.correlation**0.5 * self._normal(POPULATION)
        columns = {
            f"x{i}": common + (1 - case.correlation) ** 0.5 * self._normal(POPULATION) for i in range(case.numbers)
        }
        for name, cuts in {"g": [-0.4, 0.5], "h": [-0.3, 0.6], "k": [-0.7, 0, 0.7]}.items():
            columns[name] = np.array(list("abcd"))[np.digitize(common / 2 + self._normal(POPULATION), cuts)]
        self.frame = pd.DataFrame(columns)
        self.formula = " + ".join([*list(columns)[: case.numbers], *filter(None, [case.more])])
        self.matrix = patsy.dmatrix(self.formula, self.frame, return_type="dataframe")
        error = (2.5 if case.model == "logit" else 1) / case.rows**0.5 * (1.5 if self.clustered else 1)
        slopes = (
            pd.Series(case.effects, dtype=float).reindex(self.matrix.columns).fillna(0)
            * error
            / self.matrix.std().clip(1e-9)
        )
        self.real = set(slopes.index[slopes != 0])
        self.predictor = ((self.matrix - self.matrix.mean()) @ slopes).to_numpy() + case.intercept
        unequal = "weights" in case.options or "cov_type" in case.options
        spread = np.exp(0.4 * self.frame["x3"] + 0.5 * (self.frame["h"] == "c")).to_numpy() ** unequal
        self.spread = spread / np.mean(spread**2) ** 0.5
        self.frame["precision"] = self.spread**-2
        self.truth = cache(self._truth)

    def _normal(self, rows: int) -> np.ndarray:
        """The rows of a cluster, which are neighbours, share 40% of its variance."""
        own = self.rng.normal(size=rows)
        if not self.clustered:
            return own
        return 0.6**0.5 * own + 0.4**0.5 * self.rng.normal(size=rows // CLUSTER_ROWS).repeat(CLUSTER_ROWS)

    def sample(self) -> pd.DataFrame:
        size = CLUSTER_ROWS if self.clustered else 1
        rows = (self.rng.integers(POPULATION // size, size=(self.case.rows // size, 1)) * size + range(size)).ravel()
        noise = self._normal(len(rows))
        if self.case.model == "logit":
            y = 1 * (special.ndtr(noise) < special.expit(self.predictor[rows]))
        else:
            y = self.predictor[rows] + self.spread[rows] * noise
        if "freq_weights" in self.case.options:
            cells, counts = np.unique(2 * rows + y, return_counts=True)
            return self.frame.iloc[cells // 2].assign(y=cells % 2, count=counts)
        return self.frame.iloc[rows].assign(y=y, site=np.arange(len(rows)) // size)

    def _truth(self, names: tuple[str, ...]) -> np.ndarray:
        x = self.matrix[["Intercept", *names]].to_numpy()
        if self.case.model == "ols":
            weighted = x.T * (self.spread**-2 if "weights" in self.case.options else 1)
            return np.linalg.solve(weighted @ x, weighted @ self.predictor)[1:]
        coef, means = np.zeros(x.shape[1]), special.expit(self.predictor)
        for _ in range(8):
            fitted = special.expit(x @ coef)
            coef += np.linalg.solve(x.T * fitted * (1 - fitted) @ x, x.T @ (means - fitted))
        return coef[1:]

    def run(self) -> dict[str, np.ndarray]:
        """An entry for each selected coefficient."""
        result = ss.stepwise(f"y ~ {self.formula}", self.sample(), model=self.case.model, **self.case.options)
        found, classical = result.adjusted, result.coefficients.iloc[1:]
        truth, terms = self.truth(tuple(found.index)), found["term"].to_numpy()
        noise = ~found.index.isin(self.real)
        null = noise & (np.abs(truth) < 0.25 * classical["std_error"].to_numpy())
        factors = [set(term.split(":")) for term in terms]
        tested = np.array([[own <= other for other in factors] for own in factors], bool).reshape(
            len(terms), len(terms)
        )
        columns = {
            "covers": (found["ci_low"] <= truth) & (truth <= found["ci_high"]),
            "classical": (classical["ci_low"] <= truth) & (truth <= classical["ci_high"]),
            "width": (found["ci_high"] - found["ci_low"]) / (classical["ci_high"] - classical["ci_low"]),
            "noise": noise,
            "null": null,
            "null_term": ~found["term"].duplicated() & (tested.sum(axis=1) > 1) & ~(tested & ~null).any(axis=1),
        }
        columns |= {name: found[name] for name in ("pvalue", "term_pvalue", "method")}
        return {name: np.asarray(values) for name, values in columns.items()}


def outcomes(case: Case, runs: int, seed: int) -> pd.DataFrame:
    """Of the coefficients that get an interval."""
    population = Population(case, np.random.default_rng(seed))
    parts = [population.run() for _ in range(runs)]
    table = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    return table[~table["method"].str.startswith("none")]


def simulate(scale: float) -> Iterator[Row]:
    pooled: dict[str, list[pd.DataFrame]] = {"OLS": [], "Logit": []}
    for seed, case in enumerate(ORDINARY + HARD):
        runs, label = max(5, int(case.runs * scale)), "OLS" if case.model == "ols" else "Logit"
        found, name = outcomes(case, runs, seed), f"{label}, {case.rows:,} rows, {case.name}"
        ordinary = seed < len(ORDINARY)
        yield Row(f"Covers: {name}", runs, 0.93, 0.98, found["covers"].mean(), known=(0.93, 0.985 if ordinary else 1))
        if len(noise := found[found["noise"]]) >= 80:
            yield Row(f"Covers noise: {name}", runs, 0.9, 1, noise["covers"].mean())
        width, known = found["width"].median(), None if ordinary else (1, np.inf)
        yield Row(f"Median width, to classical: {name}", runs, 1, 1.4, width, ".2f", known)
        if ordinary:
            pooled[label].append(found)
    for label, parts in pooled.items():
        found = pd.concat(parts)
        noise, null, terms = (found[found[kind]] for kind in ("noise", "null", "null_term"))
        shares = {
            "covers noise": (noise["covers"], 0.93, 0.98),
            "classical interval covers noise": (noise["classical"], 0, 0.9),
            "noise coefficient has p < 0.05": (null["pvalue"] < 0.05, 0.025, 0.07),
            "noise term has joint p < 0.05": (terms["term_pvalue"] < 0.05, 0.02, 0.08),
            "infinite interval": (~np.isfinite(found["width"]), 0, 0),
            "left to the simultaneous bound": (found["method"] == "simultaneous", 0, 0.03),
        }
        for name, (events, low, high) in shares.items():
            yield Row(f"{label}, ordinary cases, by coefficient: {name}", len(events), low, high, events.mean())
