"""The usual checks of a regression on time series, from statsmodels. Rows that share a time count by their mean."""

import warnings

import numpy as np
import pandas as pd

from stepwise_stats.assess.samples import TRAINING, Samples
from stepwise_stats.assess.serial import by_period
from stepwise_stats.features.timing import Timeline, periods_of
from stepwise_stats.model.selection import Selection

_FEWEST_PERIODS, _MOST_PERIODS, _ORDER = 12, 20_000, 4
_STATIONARITY = ["adf", "adf_pvalue", "adf_lags", "kpss", "kpss_pvalue", "kpss_lags"]


def _residuals(selection: Selection, timeline: Timeline) -> np.ndarray:
    return by_period(selection, selection.design.y - selection.final.fitted, timeline.periods)


def _can_test(selection: Selection, timeline: Timeline | None) -> bool:
    is_perfect = selection.problem.is_perfect(selection.final.fit)[0]
    return (
        timeline is not None
        and timeline.periods.max() + 1 >= _FEWEST_PERIODS
        and not (is_perfect or selection.design.response.duration)
    )


def tests_in_time(selection: Selection, timeline: Timeline) -> dict[str, tuple[float, ...]]:
    """Each with its statistic, degrees of freedom, p-value and periods."""
    from statsmodels.regression.linear_model import OLS
    from statsmodels.stats.diagnostic import acorr_breusch_godfrey
    from statsmodels.stats.stattools import durbin_watson

    if not _can_test(selection, timeline):
        return {}
    final, residuals = selection.final, _residuals(selection, timeline)
    tests: dict[str, tuple[float, ...]] = {"Durbin-Watson": (durbin_watson(residuals), np.nan, np.nan, len(residuals))}
    # Means of many rows are a series of their own, with only a constant to allow for.
    is_one_series = len(residuals) == len(timeline.periods)
    columns = final.problem.data.columns(np.union1d(final.columns, 0) if is_one_series else np.zeros(1, int))
    basis = np.linalg.qr(columns.T[np.unique(timeline.periods, return_index=True)[1]])[0]
    if len(residuals) > basis.shape[1] + 2 * _ORDER:
        model = OLS(residuals / residuals.std(), basis, hasconst=True).fit()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            statistic, pvalue, *_ = acorr_breusch_godfrey(model, nlags=_ORDER)
        tests["Breusch-Godfrey"] = (statistic, _ORDER, pvalue, len(residuals))
    return tests


def stationarity(selection: Selection, timeline: Timeline | None) -> pd.DataFrame:
    """With a constant, and statsmodels' choice of lags. ADF's null is a unit root, and KPSS's is stationarity."""
    design, series = selection.design, {}
    if timeline and _can_test(selection, timeline):
        numbers = [t for t in selection.final.terms if len(t.factors) == 1 and len(design.spans[t]) == 1]
        numbers = [t for t in numbers if design.encoder.transforms[t.factors[0]].levels is None]
        columns = {design.response.label: design.y} | {
            t.label: design.values.factors[t.factors[0]][:, 0] for t in numbers
        }
        series = {name: by_period(selection, values, timeline.periods) for name, values in columns.items()}
        series["(residuals)"] = _residuals(selection, timeline)
    rows = {name: _unit_root_tests(values[-_MOST_PERIODS:]) for name, values in series.items() if np.ptp(values) > 0}
    return pd.DataFrame.from_dict(rows, orient="index", columns=_STATIONARITY).rename_axis("series")


def _unit_root_tests(values: np.ndarray) -> tuple[float, ...]:
    from statsmodels.tsa.stattools import adfuller, kpss

    values = (values - values.mean()) / values.std()
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # KPSS warns that its p-values are cut off at 0.01 and 0.1.
        warnings.simplefilter("ignore")
        return (*tuple(adfuller(values))[:3], *tuple(kpss(values))[:3])


def over_time(samples: Samples, timeline: Timeline | None) -> pd.DataFrame:
    tables = {}
    for name, scored in samples.scored.items() if timeline else ():
        assert timeline
        times = timeline.times if name == TRAINING else samples.holdouts[name].frame.get(timeline.name)
        if times is None or not len(known := np.flatnonzero((periods := periods_of(times, timeline.name)) >= 0)):
            continue
        periods, weights = periods[known], scored.row_weights[known]
        means = (
            np.bincount(periods, weights * own[known]) / np.bincount(periods, weights)
            for own in (scored.y, scored.prediction)
        )
        tables[name] = pd.DataFrame(
            {
                "time": times.array[known[np.unique(periods, return_index=True)[1]]],
                "nobs": np.bincount(periods, scored.counts[known]).astype(int),
                **dict(zip(("observed", "fitted"), means, strict=True)),
            }
        )
    if not tables:
        return pd.DataFrame(columns=["sample", "time", "nobs", "observed", "fitted"])
    return pd.concat(tables, names=["sample"]).reset_index("sample").reset_index(drop=True)
