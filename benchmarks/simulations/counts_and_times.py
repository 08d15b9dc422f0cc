"""What is particular to counts and to times to an event."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from simulations import Row
from simulations._sources import SOURCES, clustered
from simulations.tests import AIC_RATE, SIZE
from stepwise_stats.assess.scored import Scored
from stepwise_stats.families import family_named
from stepwise_stats.outcomes.exposure import Exposure

TITLE = "Overdispersion, proportional hazards and risks by a horizon"
POISSON, NEGBIN, COX = (SOURCES[name] for name in ("Poisson", "Negative binomial", "Cox"))
SLOPES, HORIZON = np.array([0.6, -0.4, 0.3, 0, 0]), 0.8


def simulate(scale: float) -> Iterator[Row]:
    for part in (_noise_admitted, _checks, _c_intervals, _at_the_horizon):
        yield from part(np.random.default_rng(0), scale)


def _noise_admitted(rng: np.random.Generator, scale: float) -> Iterator[Row]:
    """The counts vary about 2.4 times as much as Poisson's. One column matters, and 20 do not."""
    runs, found = max(5, int(50 * scale)), []
    for _ in range(runs):
        x = rng.normal(size=(500, 21))
        data = NEGBIN.rows(rng, x, 0.4 * x[:, 0])
        results = POISSON.search(data), NEGBIN.search(data), POISSON.search(data, cov_type="HC3")
        warned = "overdispersion" in {*results[0].findings["code"]}
        found.append([*(len({*result.selected} - {"x0"}) / 20 for result in results), warned])
    poisson, negbin, robust, warned = np.mean(found, axis=0)
    yield Row("Overdispersed: noise enters by Poisson's AIC", runs, *AIC_RATE, poisson, known=(0.3, 0.45))
    yield Row("Overdispersed: the finding says so", runs, 0.95, 1, warned)
    yield Row("Overdispersed: noise enters by the negative binomial's AIC", runs, *AIC_RATE, negbin)
    yield Row("Overdispersed: noise enters by Poisson with HC3", runs, *AIC_RATE, robust)


def _checks(rng: np.random.Generator, scale: float) -> Iterator[Row]:
    """After a search, in data that follow the model."""
    runs = max(5, int(400 * scale))
    cases = [
        (POISSON, "overdispersion", 60, 1),
        (POISSON, "overdispersion", 500, 1),
        (POISSON, "overdispersion", 300, 10),
        (COX, "non_proportional_hazards", 60, 1),
        (COX, "non_proportional_hazards", 500, 1),
        (COX, "non_proportional_hazards", 300, 10),
    ]
    for source, code, rows, size in cases:
        site, pvalues, fired = np.arange(rows) // size, [], []
        options = {"cluster": "site", "cov_type": "CR1"} if size > 1 else {}
        for _ in range(runs // (1 + (size > 1))):
            x = clustered(rng, site, len(SLOPES) + 1)
            result = source.search(source.rows(rng, x[:, 1:], x[:, 1:] @ SLOPES, x[:, 0]).assign(site=site), **options)
            pvalues += result.diagnostics.tests["pvalue"].tolist()
            fired.append(code in {*result.findings["code"]})
        case = f"{rows} rows" + f" in {rows // size} clusters" * (size > 1)
        if pvalues:
            name = result.diagnostics.tests.index[0]
            known = (0.015, SIZE[1]) if source is POISSON else None
            yield Row(f"{name} test rejects: {case}", len(pvalues), *SIZE, np.mean(np.less(pvalues, 0.05)), known=known)
        yield Row(f"`{code}` is a false alarm: {case}", len(fired), 0, 0.05, np.mean(fired))
    fired = []
    for _ in range(runs // 8):
        x = rng.normal(size=(300, len(SLOPES)))
        data = COX.rows(rng, x, x @ SLOPES)
        # Those who outlast 0.4 start afresh, with no effect of x0.
        later = 0.4 + COX.rows(rng, x, x[:, 1:] @ SLOPES[1:])["y"]
        data = data.assign(time=data["y"].where(data["y"] < 0.4, later), status=1)
        fired.append("non_proportional_hazards" in {*COX.search(data).findings["code"]})
    yield Row("`non_proportional_hazards` finds an effect that ends: 300 rows", len(fired), 0.8, 1, np.mean(fired))


def _c_intervals(rng: np.random.Generator, scale: float) -> Iterator[Row]:
    """Of a fixed score. The truth is the share of a million independent pairs that it puts in order."""
    runs, cox = max(5, int(600 * scale)), family_named("cox")
    for rows, size, slope in ((40, 1, 0.8), (300, 1, 0.8), (100, 1, 3), (150, 10, 0.8), (250, 5, 0.8)):
        x = rng.normal(size=(2_000_000, 1))
        score, time, status = COX.rows(rng, x, slope * x[:, 0])[["x0", "time", "status"]].to_numpy().T.reshape(3, 2, -1)
        truth = (score[0] > score[1])[(time[0] < time[1]) & (status[0] == 1)].mean()
        site, covered = np.arange(rows) // size, []
        for _ in range(runs):
            x = clustered(rng, site, 2)
            score, time, status = COX.rows(rng, x, slope * x[:, 0], x[:, 1])[["x0", "time", "status"]].to_numpy().T
            exposure, groups = Exposure(time=time, horizon=HORIZON), site if size > 1 else None
            found = Scored.of(cox, status, exposure, score, None, np.ones(rows), groups).concordance_figures()
            covered.append(found["c_index_low"] <= truth <= found["c_index_high"])
        case = f"{rows} rows" + f" in {rows // size} clusters" * (size > 1)
        yield Row(f"C-index interval covers {truth:.2f}: {case}", runs, 0.925, 0.985, np.mean(covered))


def _at_the_horizon(rng: np.random.Generator, scale: float) -> Iterator[Row]:
    """Corrected figures from censored rows, against fresh rows of which none is censored."""
    runs = max(5, int(80 * scale))

    def draw(rows: int, strata: int) -> pd.DataFrame:
        x, ward = rng.normal(size=(rows, len(SLOPES))), np.arange(rows) % strata
        return COX.rows(rng, x, x @ SLOPES + 0.5 * np.sin(ward)).assign(ward=ward)

    for case, strata in (("300 rows", 1), ("300 rows in 30 strata", 30), ("60 matched sets of 5", 60)):
        gaps = []
        for _ in range(runs):
            result, fresh = COX.search(draw(300, strata), "strata(ward)", horizon=HORIZON), draw(3000, strata)
            risk, event = result.predict(fresh), fresh["y"] <= HORIZON
            index = fresh[["y", "ward"]].assign(x0=result.predict(fresh, kind="link"), time=fresh["y"], status=1)
            slope = COX.search(index, "strata(ward)", start="full", max_steps=0).coefficients["estimate"].iloc[0]
            truth = {"brier": ((event - risk) ** 2).mean(), "observed_to_predicted": event.mean() / risk.mean()}
            gaps.append(result.validate(10).performance["corrected"] - pd.Series(truth | {"calibration_slope": slope}))
        table = pd.DataFrame(gaps)
        for label, measure, allowed in (
            ("Brier score", "brier", 0.01),
            ("observed over predicted", "observed_to_predicted", 0.03),
            ("calibration slope", "calibration_slope", 0.05),
        ):
            if len(own := table[measure].dropna()):
                reach = allowed + 2 * own.sem()
                yield Row(f"Corrected {label}, less fresh: {case}", len(own), -reach, reach, own.mean(), "+.3f")
