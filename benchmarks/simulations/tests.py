"""How often tests reject a true null hypothesis, and how often intervals cover the truth."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import stepwise_stats as ss
from simulations import Row
from stepwise_stats.search.loop import search

TITLE = "Tests at a nominal 5%, and 95% intervals of a model fixed beforehand"
SIZE, COVERAGE, AIC_RATE = (0.03, 0.075), (0.925, 0.97), (0.12, 0.20)
RESPONSES_A_DESIGN = 100


@dataclass(frozen=True)
class World:
    """The response depends on x. The term `z` is tested; it is a number, or a factor with these `shares`."""

    model: str = "ols"
    rows: int = 200
    shares: tuple[float, ...] = ()
    intercept: float = 0
    effect: float = 0
    """Of z, or of its last level."""
    clusters: int = 0
    """With them, z is the same throughout a cluster unless `within`, and half the error is the cluster's."""
    within: bool = False
    unequal: bool = False
    """Cluster sizes that span a factor of ten, or else an error variance that grows with x and z."""
    options: dict[str, Any] = field(default_factory=dict)

    def design(self, rng: np.random.Generator) -> pd.DataFrame:
        units = self.clusters or self.rows
        sizes = np.geomspace(1, 10 if self.unequal and self.clusters else 1, units)
        site = np.arange(units).repeat(
            np.maximum(np.rint(rng.permutation(sizes) * self.rows / sizes.sum()), 1).astype(int)
        )
        draws = len(site) if self.within else units
        if self.shares:
            levels = np.searchsorted(np.cumsum(self.shares), (np.arange(draws) + 0.5) / draws)
            z = np.array([f"l{level:02}" for level in rng.permutation(levels)])
        else:
            z = rng.normal(size=draws)
        return pd.DataFrame({"x": rng.normal(size=len(site)), "z": z if self.within else z[site], "site": site})

    def responses(self, data: pd.DataFrame, count: int, rng: np.random.Generator) -> np.ndarray:
        z = (data.z == data.z.max() if self.shares else data.z).to_numpy(float)
        signal, error = self.intercept + 0.5 * data.x.to_numpy() + self.effect * z, rng.normal(size=(count, len(data)))
        if self.clusters:
            error = (error + rng.normal(size=(count, self.clusters))[:, data.site]) / np.sqrt(2)
        elif self.unequal:
            error *= np.sqrt(0.3 + data.x.to_numpy() ** 2 + z**2)
        # Through its normal probability, the error becomes logistic and keeps its clustering.
        return signal + error if self.model == "ols" else 1.0 * (special.expit(signal) > special.ndtr(error))

    def fit(self, data: pd.DataFrame, **options: Any) -> ss.StepwiseResult:
        clustered = {"cluster": "site"} if self.clusters else {}
        return ss.stepwise("y ~ x + z", data, model=self.model, include=["x"], **clustered | self.options | options)


def entry_rate(world: World, runs: int, **rule: Any) -> float:
    """How often z enters. Each design's responses are lanes of one search, as the shuffles of `validate` are."""
    rng, entered = np.random.default_rng(0), []
    for _ in range(runs // RESPONSES_A_DESIGN):
        data = world.design(rng)
        responses = world.responses(data, RESPONSES_A_DESIGN, rng)
        first = data.assign(y=responses[responses.std(axis=1).argmax()])
        problem = world.fit(first, direction="forward", **rule)._selection.problem
        lanes = replace(problem.data, responses=responses - problem.data.shift[-1])
        entered.append(next(search(replace(problem, data=lanes))).verdict.best >= 0)
    return float(np.mean(entered))


def coefficient_rate(world: World, runs: int, event: Callable[[pd.Series], bool]) -> float:
    """How often something holds of the printed row of z's last coefficient, in the model with x and z."""
    rng, found = np.random.default_rng(0), []
    while len(found) < runs:
        data = world.design(rng)
        data["y"] = world.responses(data, 1, rng)[0]
        if data.y.nunique() > 1:
            table = world.fit(data, start="full", max_steps=0).coefficients
            found.append(event(table[table.term == "z"].iloc[-1]))
    return float(np.mean(found))


def even(levels: int) -> tuple[float, ...]:
    return (1 / levels,) * levels


def hc(kind: str, **world: Any) -> World:
    return World(options={"cov_type": kind}, **world)


RARE = (0.47, 0.47, 0.03, 0.03)
SCORE = {"enter_test": "score"}
TERM_TESTS = {
    "F, 30 rows": World(rows=30),
    "F, 20 levels in 200 rows": World(shares=even(20)),
    "Likelihood ratio, 100 rows": World("logit", 100),
    "Likelihood ratio, 5 levels in 200 rows": World("logit", shares=even(5)),
    "Likelihood ratio, two levels of 3% in 300 rows": World("logit", 300, RARE, -1.5),
    "Likelihood ratio, 20 levels, 50 events in 500 rows": World("logit", 500, even(20), -2.3),
    "Likelihood ratio, 20 levels, 200 events in 2,000 rows": World("logit", 2000, even(20), -2.3),
    "Score, 100 rows": World("logit", 100, options=SCORE),
    "Score, 20 levels, 50 events in 500 rows": World("logit", 500, even(20), -2.3, options=SCORE),
    "HC2, unequal variances, 50 rows": hc("HC2", rows=50, unequal=True),
    "HC3, unequal variances, 50 rows": hc("HC3", rows=50, unequal=True),
    "HC2, 20 levels in 200 rows": hc("HC2", shares=even(20)),
    "HC3, 20 levels in 200 rows": hc("HC3", shares=even(20)),
    "HC3, Logit, 200 rows": hc("HC3", model="logit"),
    "HC3, Logit, 5 levels in 200 rows": hc("HC3", model="logit", shares=even(5)),
    **{
        f"CR2, {label}, {clusters} {'unequal' if unequal else 'equal'} clusters, {term}": World(
            model, 15 * clusters, shares, clusters=clusters, unequal=unequal, within=within
        )
        for model, label in (("ols", "OLS"), ("logit", "Logit"))
        for term, shares, within, layouts in (
            ("a cluster-level number", (), False, [(10, False), (10, True), (20, True), (50, True)]),
            ("5 cluster-level levels", even(5), False, [(10, False), (20, False), (20, True), (60, True)]),
            ("5 row-level levels", even(5), True, [(10, False), (20, True)]),
        )
        for clusters, unequal in layouts
    },
}
NOISE = {
    "OLS, 10 clusters": World(clusters=10),
    "OLS, 40 unequal clusters": World(rows=600, clusters=40, unequal=True),
    "Logit, 20 clusters": World("logit", 400, clusters=20),
}
COEFFICIENT_TESTS = {
    "Wald, Logit, 100 rows": World("logit", 100),
    "Firth when separated, a level of 3% in 300 rows": World("logit", 300, RARE, -1.5),
    "Firth always, 40 rows": World("logit", 40, options={"firth": True}),
}
INTERVALS = {
    "OLS, 30 rows": World(rows=30, effect=1),
    "Logit, 200 rows": World("logit", effect=1),
    "HC3, unequal variances, 50 rows": hc("HC3", rows=50, unequal=True, effect=1),
    "CR2, OLS, 10 unequal clusters": World(clusters=10, unequal=True, effect=1),
    "CR2, Logit, 20 clusters": World("logit", 300, clusters=20, effect=0.5),
    "Firth when separated, a level of 3% with log odds ratio -1": World("logit", 300, RARE, -1.5, -1),
    "Firth when separated, a level of 10% with log odds ratio 4": World("logit", 100, (0.9, 0.1), -1, 4),
    "Firth when separated, a level of 10% with log odds ratio 7": World("logit", 100, (0.9, 0.1), -1, 7),
    "Firth when separated, 25 rows, slope 4": World("logit", 25, effect=4),
}
# Where the method itself, as R has it too, is outside the range. docs/honesty.md explains these.
CONSERVATIVE = {
    "HC3, Logit, 5 levels in 200 rows",
    "Firth always, 40 rows",
    "Firth when separated, 25 rows, slope 4",
    *(name for name, world in TERM_TESTS.items() if world.shares and 0 < world.clusters <= 20),
}
LIBERAL = {"Likelihood ratio, 20 levels, 50 events in 500 rows"}


def size_row(name: str, runs: int, found: float) -> Row:
    known = (0, SIZE[1]) if name in CONSERVATIVE else (SIZE[0], 0.12) if name in LIBERAL else None
    return Row(f"Size: {name}", runs, *SIZE, found, known=known)


def simulate(scale: float) -> Iterator[Row]:
    many, few = (RESPONSES_A_DESIGN * max(1, round(designs * scale)) for designs in (30, 6))
    for name, world in TERM_TESTS.items():
        yield size_row(name, many, entry_rate(world, many, criterion="pvalue"))
    for name, world in NOISE.items():
        yield Row(f"Cluster-level noise enters by default: {name}", many, *AIC_RATE, entry_rate(world, many))
    for name, world in COEFFICIENT_TESTS.items():
        yield size_row(name, 2 * few, coefficient_rate(world, 2 * few, lambda row: row.pvalue < 0.05))
    for name, world in INTERVALS.items():
        covered = coefficient_rate(world, few, lambda row, truth=world.effect: row.ci_low <= truth <= row.ci_high)
        yield Row(
            f"Coverage: {name}", few, *COVERAGE, covered, known=(COVERAGE[0], 1) if name in CONSERVATIVE else None
        )
