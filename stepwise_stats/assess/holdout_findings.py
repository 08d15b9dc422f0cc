"""Findings about the holdouts. A difference counts only if it is both large and beyond chance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from stepwise_stats.assess.drift import Baseline
from stepwise_stats.assess.finding import Finding
from stepwise_stats.assess.samples import TRAINING, Samples, row_counts
from stepwise_stats.assess.scored import Error, Scored
from stepwise_stats.errors import counted
from stepwise_stats.messages import Message, Name, joined
from stepwise_stats.statistics import MEASURE_LABELS

# Of each check, shared out among the coefficients or columns that it looks at.
_LEVEL, _LEVEL_OF_MEAN = 0.002, 0.005
_MANY_LOST = 0.10
# A share of the expected count of the rarer outcome, or of the training RMSE.
_EVENTS_OFF, _MEAN_OFF = 0.15, 0.25
_SLOPE_OFF = 1.5
# A share of the gain over chance.
_FAR_WORSE = 0.25
_LARGE_PSI = 0.25


def holdout_findings(samples: Samples) -> Iterator[Finding]:
    for name in samples.selection.design.holdouts:
        for check in (_rows, _calibration, _performance, _signs, _drift):
            yield from check(samples, name)


def _rows(samples: Samples, name: str) -> Iterator[Finding]:
    held = samples.holdouts[name]
    if np.ptp(held.y) == 0:
        yield Finding("holdout_constant", "caution", f"The response does not vary in {name}, so it cannot be ranked.")
    if held.lost:
        total = held.lost + len(held.y)
        yield Finding(
            "holdout_rows_lost",
            "caution" if held.lost >= _MANY_LOST * total else "note",
            f"In {name}, {held.lost:,} of {counted(total, 'row')} could not be scored, for lack of the response, a "
            "weight, or a value that the model needs.",
        )
    if held.unseen:
        yield Finding(
            "unseen_levels",
            "caution",
            f"In {name}, {counted(held.unseen, 'row')} had a level that the fitted rows lack. The commonest "
            "level stood in.",
        )


def _calibration(samples: Samples, name: str) -> Iterator[Finding]:
    family, scored, figures = samples.selection.design.family, samples.scored[name], samples.performance.loc[name]
    seen, expected, faults = figures["mean"], scored.mean(scored.prediction), []
    error = scored.error(scored.y - scored.prediction)
    if family.outcome.has_events:
        rows, large = figures["nobs"], _EVENTS_OFF * min(expected, 1 - expected)
        # With few events, their own spread understates what chance can do.
        binomial = np.sqrt(scored.mean(family.variance(scored.predictor)) / rows)
        error = Error(max(error.size, binomial), error.df)
        level = f"expects {expected * rows:,.0f} events, and there are {seen * rows:,.0f}"
    else:
        large = _MEAN_OFF * samples.performance.loc[TRAINING, "rmse"]
        digits = int(np.clip(3 + np.log10(max(abs(seen), 1e-300) / max(abs(seen - expected), 1e-300)), 4, 15))
        level = f"predicts a mean of {expected:,.{digits}g}, and it is {seen:,.{digits}g}"
    if abs(seen - expected) > max(error.reach(_LEVEL_OF_MEAN), large, 1e-9 * abs(seen)):
        faults.append(level)
    slope = figures["calibration_slope"]
    if slope < 1 / _SLOPE_OFF or slope > _SLOPE_OFF:
        # The score test of a slope of 1, once the level is right.
        predictor = scored.predictor + figures["calibration_intercept"]
        centre = np.average(predictor, weights=scored.row_weights * family.weight(predictor))
        scores = family.score(scored.y, predictor) * (predictor - centre)
        error = scored.error(scores)
        if not family.estimates_dispersion:
            information = scored.mean(family.weight(predictor) * (predictor - centre) ** 2)
            error = Error(max(error.size, np.sqrt(information / figures["nobs"])), error.df)
        if abs(scored.mean(scores)) > error.reach(_LEVEL):
            how = "the wrong way round" if slope < 0 else "too extreme" if slope < 1 else "too cautious"
            faults.append(f"makes predictions that are {how}: the calibration slope is {slope:.2f}, where 1 is right")
    if faults:
        yield Finding("holdout_miscalibrated", "caution", f"In {name}, the model {'. It also '.join(faults)}.")


def _performance(samples: Samples, name: str) -> Iterator[Finding]:
    outcome = samples.selection.design.family.outcome
    measure = outcome.measures[0]
    before, after = samples.performance.loc[[TRAINING, name], measure]
    if samples.selection.final.terms and before - after > _FAR_WORSE * (before - outcome.chance):
        errors = (_HEADLINE_ERRORS[measure](samples.scored[sample]) for sample in (TRAINING, name))
        if before - after > np.hypot(*(error.reach(_LEVEL) for error in errors)):
            label = MEASURE_LABELS[measure]
            fact = f"{label} falls from {before:.3f} on the fitted rows to {after:.3f} in {name}."
            yield Finding("holdout_worse", "caution", fact)


def _r2_error(scored: Scored) -> Error:
    unexplained, total = (scored.y - scored.prediction) ** 2, (scored.y - scored.mean(scored.y)) ** 2
    return scored.error((unexplained - total * scored.mean(unexplained) / scored.mean(total)) / scored.mean(total))


_HEADLINE_ERRORS = {"auc": lambda scored: scored.auc_error, "r2": _r2_error}


def _signs(samples: Samples, name: str) -> Iterator[Finding]:
    before = samples.selection.coefficients.drop("Intercept", errors="ignore")
    after = samples.refit[samples.refit["sample"] == name].reindex(before.index)
    # The intervals' own widths allow for their degrees of freedom.
    reach = np.hypot(*(table["ci_high"] - table["estimate"] for table in (before, after))) / special.ndtri(0.975)
    reach *= special.ndtri(1 - _LEVEL / 2 / max(len(before), 1))
    flipped = (before["estimate"] * after["estimate"] < 0) & ((before["estimate"] - after["estimate"]).abs() > reach)
    if flipped.any():
        changes = joined(
            Message("{} ({:+.3g} to {:+.3g})", Name(label), before["estimate"][label], after["estimate"][label])
            for label in before.index[flipped]
        )
        yield Finding(
            "holdout_sign_flip", "caution", Message("Refitted on {}, the sign changes for {}.", name, changes)
        )


def _drift(samples: Samples, name: str) -> Iterator[Finding]:
    psi, design = samples.psi[name].to_numpy(), samples.selection.design
    # Later rows have later dates, which is no news.
    large = [place for place, own in enumerate(samples.baselines) if psi[place] > _LARGE_PSI and own.kind != "date"]
    if not large:
        return
    frame, training = design.holdouts[name], samples.scored[TRAINING]
    counts = row_counts(frame, samples.selection.options)
    groups, new, old = samples.groups(frame, counts), samples.raw_columns(frame), samples.raw_columns(design.frame())
    drifted = []
    for place in sorted(large, key=lambda place: -psi[place]):
        baseline = samples.baselines[place]
        sides = (old[place], training.counts, training.groups), (new[place], counts, groups)
        if _pvalue_of_shift(baseline, *sides) < _LEVEL / len(psi):
            drifted.append(Message("{} ({:.2f})", Name(baseline.name) if place else "the score", psi[place]))
    if drifted:
        fact = Message("In {}, the population stability index is over {} for {}.", name, _LARGE_PSI, joined(drifted))
        yield Finding("holdout_drift", "caution", fact)


def _pvalue_of_shift(baseline: Baseline, *sides: tuple[pd.Series, np.ndarray, np.ndarray | None]) -> float:
    """Pearson's test of equal shares, with Rao and Scott's correction. Each side, the training rows first, is
    a column with its counts and groups."""
    positions = [baseline.positions(column) for column, _, _ in sides]
    sizes = np.array([np.array(baseline.training) * baseline.rows, baseline.sizes(*sides[1][:2])])
    used, rows = sizes.sum(axis=0) > 0, sizes.sum(axis=1)
    pooled, df = sizes.sum(axis=0)[used] / rows.sum(), used.sum() - 1
    statistic = ((sizes[0, used] / rows[0] - sizes[1, used] / rows[1]) ** 2 / pooled).sum()
    # How alike the rows of a group are is learnt in training, where no shift is mixed up with it.
    alike = df * _likeness(positions[0], *sides[0][1:])
    own = (1 / rows).sum()
    shared = sum(
        ((np.bincount(groups, counts) ** 2).sum() - total) / total**2
        for (_, counts, groups), total in zip(sides, rows, strict=True)
        if groups is not None
    )
    # The statistic's mean and half its variance, if the likeness lies in as few directions as it can.
    mean = df * own + shared * alike
    spread = df * own**2 + 2 * own * shared * alike + shared**2 * min(alike, alike**2)
    return float(special.chdtrc(mean**2 / spread, statistic * mean / spread))


def _likeness(positions: np.ndarray, counts: np.ndarray, groups: np.ndarray | None) -> float:
    """The intraclass correlation of bins: how much more often than by chance two rows of a group share one."""
    if groups is None:
        return 1.0
    cells = pd.factorize(groups * (positions.max() + 1) + positions)[0]
    same, pairs = ((np.bincount(codes, counts) ** 2).sum() - counts.sum() for codes in (cells, groups))
    chance = ((np.bincount(positions, counts) / counts.sum()) ** 2).sum()
    return float(np.clip((same / pairs - chance) / (1 - chance), 0, 1)) if pairs and chance < 1 else 1.0
