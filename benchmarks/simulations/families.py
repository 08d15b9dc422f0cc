"""The same promises for every family: corrected performance, adjusted intervals, tests and false alarms."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from simulations import Row
from simulations._sources import SOURCES, Source, clustered
from simulations.performance import HIGH, LOW
from simulations.samples import HOLDOUT_CODES
from simulations.tests import SIZE
from stepwise_stats.statistics import MEASURE_LABELS

TITLE = "Every family"
ROWS, FRESH = 200, 4000
# In standard errors of a sample of that size: one effect is clear, and two are often missed.
EFFECTS = np.array([6, 3, -2, 0, 0, 0, 0, 0]) / ROWS**0.5
CORRELATION = 0.3 + 0.7 * np.eye(len(EFFECTS))
ALARMS = {*HOLDOUT_CODES, "overdispersion", "excess_zeros", "non_proportional_hazards", "separation", "leak"}
# Where the method itself misses the size of a test, and the range that it keeps to.
KNOWN_SIZES: dict[tuple[str, str], tuple[float, float]] = {("Cox", "15 clusters"): (0.03, 0.15)}


def draw(source: Source, rng: np.random.Generator, rows: int, effects: np.ndarray = EFFECTS) -> pd.DataFrame:
    x = rng.normal(size=(rows, len(effects))) @ np.linalg.cholesky(CORRELATION).T
    return source.rows(rng, x, x @ effects * source.error)


def performance(name: str, source: Source, rng: np.random.Generator, scale: float) -> Iterator[Row]:
    runs = max(5, int(40 * scale))
    for case, effects in (("", EFFECTS), (", pure noise", 0 * EFFECTS)):
        fresh, gaps, doubted = draw(source, rng, 5 * FRESH, effects), [], []
        for _ in range(runs):
            result = source.search(draw(source, rng, ROWS, effects), holdout=fresh.sample(FRESH, random_state=rng))
            validation = result.validate(20)
            measure = validation.measure
            gaps.append(validation.performance["corrected"][measure] - result.samples.performance[measure]["holdout"])
            if case:
                doubted.append(not result.selected or "no_better_than_noise" in {*validation.findings["code"]})
        error, label = 2 * pd.Series(gaps).sem(), f"{name}{case}: corrected {MEASURE_LABELS[measure]}, less fresh"
        yield Row(label, runs, LOW - error, HIGH + error, np.mean(gaps), "+.3f")
    least = 19 / 21 - 2 * (19 * 2 / 21**2 / runs) ** 0.5
    yield Row(f"{name}, pure noise: called no better than chance", runs, least, 1, np.mean(doubted), ".0%")


def population(source: Source, rng: np.random.Generator) -> Callable[[list[int]], np.ndarray]:
    """The coefficients that a model of some columns has in the population.

    With normal columns they are those of least squares on the true signal, times a factor that depends only on the
    share of the signal that is left out (Li and Duan, Annals of Statistics 17, 1989). One large sample gives it.
    """
    slopes = EFFECTS * source.error
    variance, shares, factors = slopes @ CORRELATION @ slopes, [0, 0.15, 0.4, 0.9], []
    kept, lost = rng.normal(size=(2, 40_000)) * variance**0.5
    for share in shares:
        x = (1 - share) ** 0.5 * kept
        rows = source.rows(np.random.default_rng(1), x[:, None], x + share**0.5 * lost)
        factors.append(source.search(rows, start="full", max_steps=0).coefficients["estimate"]["x0"])

    def truth(columns: list[int]) -> np.ndarray:
        crossed = CORRELATION[columns] @ slopes
        projected = np.linalg.solve(CORRELATION[np.ix_(columns, columns)], crossed)
        return projected * np.interp(1 - projected @ crossed / variance, shares, factors) / factors[0]

    return truth


def intervals(name: str, source: Source, rng: np.random.Generator, scale: float) -> Iterator[Row]:
    runs, truth, parts = max(5, int(250 * scale)), population(source, rng), []
    for _ in range(runs):
        result = source.search(draw(source, rng, ROWS))
        columns = [int(term[1:]) for term in result.adjusted.index]
        true, found = truth(columns), []
        for table in (result.adjusted, result.coefficients.loc[result.adjusted.index]):
            low, high = table[["ci_low", "ci_high"]].to_numpy().T
            found += [(low <= true) & (true <= high), high - low]
        parts.append([*found, EFFECTS[columns] == 0])
    covers, width, classical, classical_width, is_noise = map(np.concatenate, zip(*parts, strict=True))
    yield Row(f"{name}: adjusted interval covers", runs, 0.93, 0.98, covers.mean())
    yield Row(f"{name}: it covers selected noise", runs, 0.9, 1, covers[is_noise].mean())
    yield Row(f"{name}: the classical one does", runs, 0, 0.9, classical[is_noise].mean())
    yield Row(f"{name}: median width, to classical", runs, 1, 1.4, np.median(width / classical_width), ".2f")


def sizes(name: str, source: Source, rng: np.random.Generator, scale: float) -> Iterator[Row]:
    """Each run tests 25 columns of noise for entry, beside one that matters."""
    runs, robust = max(2, int(80 * scale)), "HC0" if source.model == "cox" else "HC3"
    cases = {
        "its own test, 100 rows": (100, 1, {}),
        f"{robust}, 200 rows": (200, 1, {"cov_type": robust}),
        "15 clusters": (150, 10, {"cluster": "site"}),
        "50 clusters": (250, 5, {"cluster": "site"}),
    }
    for case, (rows, size, options) in cases.items():
        site, pvalues = np.arange(rows) // size, []
        for _ in range(runs):
            x = clustered(rng, site, 27)
            data = source.rows(rng, x[:, :-1], 0.4 * x[:, 0], x[:, -1]).assign(site=site)
            result = source.search(data, include="x0", direction="forward", criterion="pvalue", max_steps=1, **options)
            pvalues += result.candidates.query("step == 1")["pvalue"].tolist()
        known = KNOWN_SIZES.get((name, case))
        yield Row(f"{name}: size at 5%, {case}", len(pvalues), *SIZE, np.mean(np.less(pvalues, 0.05)), known=known)


def alarms(name: str, source: Source, rng: np.random.Generator, scale: float) -> Iterator[Row]:
    runs, fired, monitored = max(5, int(60 * scale)), 0, 0
    for _ in range(runs):
        result = source.search(draw(source, rng, 2 * ROWS), holdout=draw(source, rng, ROWS))
        fired += not ALARMS.isdisjoint(result.findings["code"])
        new = draw(source, rng, ROWS).assign(period=np.arange(ROWS) ** 0.5 // 1)
        monitored += not {"worse", "miscalibrated"}.isdisjoint(result.monitor(new, "period").findings["code"])
    yield Row(f"{name}: false alarm of the model or its holdout", runs, 0, 0.08, fired / runs)
    yield Row(f"{name}: false alarm in monitoring 15 periods of 1 to 27 rows", runs, 0, 0.08, monitored / runs)


def simulate(scale: float) -> Iterator[Row]:
    for name, source in SOURCES.items():
        for part in (performance, intervals, sizes, alarms):
            yield from part(name, source, np.random.default_rng(list(f"{name} {part.__name__}".encode())), scale)
