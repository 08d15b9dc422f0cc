"""How often monitoring raises an alarm when nothing has changed, and when something has."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import stepwise_stats as ss
from simulations import Row

TITLE = "Monitoring"
_ALARMS = {"score_drift", "driver_drift", "worse", "miscalibrated"}
_CASES = [
    ("36 periods of 5 rows, no change", 36, 5, {}),
    ("36 periods of 30 rows, no change", 36, 30, {}),
    ("12 periods of 200 rows, no change", 12, 200, {}),
    ("300 rows, a driver moved by 0.7 SD", 1, 300, {"shift": 0.7}),
    ("3,000 rows, a driver that is 93% zeros times 100", 1, 3000, {"stretch": 100}),
    ("1,000 rows, effects cut to 40%", 1, 1000, {"slope": 0.4}),
]


def _rows(
    rng: np.random.Generator, rows: int, model: str, shift: float = 0, slope: float = 1, stretch: float = 1
) -> pd.DataFrame:
    data = pd.DataFrame({"a": rng.normal(size=rows) + shift, "b": rng.exponential(size=rows)})
    data["heaped"] = (rng.random(rows) < 0.07) * rng.exponential(size=rows) * stretch
    data["g"] = rng.choice(list("pqrs"), rows, p=[0.5, 0.3, 0.19, 0.01])
    signal = slope * (data.a - data.b / 2 + (data.g == "q") / 2) - 2
    return data.assign(y=signal + rng.normal(size=rows) if model == "ols" else signal + rng.logistic(size=rows) > 0)


def simulate(scale: float) -> Iterator[Row]:
    rng, runs = np.random.default_rng(0), max(1, int(60 * scale))
    for model in ("logit", "ols"):
        results = [ss.stepwise("y ~ .", _rows(rng, 3000, model), start="full", max_steps=0) for _ in range(runs)]
        for case, periods, rows, change in _CASES:
            alarms = 0
            for result in results:
                new = _rows(rng, periods * rows, model, **change).assign(period=np.arange(periods).repeat(rows))
                alarms += not _ALARMS.isdisjoint(result.monitor(new, "period").findings.code)
            yield Row(f"Any alarm, {model}: {case}", runs, *((0.9, 1) if change else (0, 0.05)), alarms / runs)
