"""Findings about the holdouts. A difference counts only if it is both large and beyond chance."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from stepwise_stats.assess.departures import (
    LARGE_PSI,
    LEVEL,
    MANY_LOST,
    Dependence,
    headline_error,
    is_far_worse,
    is_shifted,
    miscalibration,
    pairing,
)
from stepwise_stats.assess.finding import Finding
from stepwise_stats.assess.grading import understated
from stepwise_stats.assess.samples import TRAINING, Samples, row_counts
from stepwise_stats.errors import counted
from stepwise_stats.messages import Message, Name, joined
from stepwise_stats.statistics import MEASURE_LABELS


def holdout_findings(samples: Samples) -> Iterator[Finding]:
    for name in samples.selection.design.holdouts:
        for check in (_rows, _calibration, _performance, _signs, _drift, _grades):
            yield from check(samples, name)


def _rows(samples: Samples, name: str) -> Iterator[Finding]:
    held = samples.holdouts[name]
    if not held.varies:
        yield Finding("holdout_constant", "caution", f"The response does not vary in {name}, so it cannot be ranked.")
    if held.lost:
        total = samples.selection.design.size_of(name)
        yield Finding(
            "holdout_rows_lost",
            "caution" if held.lost >= MANY_LOST * total else "note",
            f"In {name}, {held.lost:,} of {counted(total, 'row')} could not be scored, for lack of the "
            "response, a weight, or a value that the model needs.",
        )
    if held.unseen:
        yield Finding(
            "unseen_levels",
            "caution",
            f"In {name}, {counted(held.unseen, 'row')} had a level that the fitted rows lack. The commonest "
            "level stood in.",
        )


def _calibration(samples: Samples, name: str) -> Iterator[Finding]:
    figures, training = (samples.performance.loc[sample] for sample in (name, TRAINING))
    if fault := miscalibration(samples.selection.final.family, samples.scored[name], figures, training):
        yield Finding("holdout_miscalibrated", "caution", f"In {name}, the model {fault}.")


def _performance(samples: Samples, name: str) -> Iterator[Finding]:
    family = samples.selection.final.family
    measure, error = family.outcome.measures[0], headline_error(family, samples.scored[TRAINING])
    before, after = samples.performance.loc[[TRAINING, name], measure]
    if samples.selection.final.terms and is_far_worse(family, before, error, after, samples.scored[name]):
        fact = f"{MEASURE_LABELS[measure]} falls from {before:.3f} on the fitted rows to {after:.3f} in {name}."
        yield Finding("holdout_worse", "caution", fact)


def _signs(samples: Samples, name: str) -> Iterator[Finding]:
    before = samples.selection.coefficients.drop("Intercept", errors="ignore")
    after = samples.refit[samples.refit["sample"] == name].reindex(before.index)
    # The intervals' own widths allow for their degrees of freedom.
    reach = np.hypot(*(table["ci_high"] - table["estimate"] for table in (before, after))) / special.ndtri(0.975)
    reach *= special.ndtri(1 - LEVEL / 2 / max(len(before), 1))
    flipped = (before["estimate"] * after["estimate"] < 0) & ((before["estimate"] - after["estimate"]).abs() > reach)
    if flipped.any():
        changes = joined(
            Message("{} ({:+.3g} to {:+.3g})", Name(label), before["estimate"][label], after["estimate"][label])
            for label in before.index[flipped]
        )
        yield Finding(
            "holdout_sign_flip", "caution", Message("Refitted on {}, the sign changes for {}.", name, changes)
        )


def _grades(samples: Samples, name: str) -> Iterator[Finding]:
    if samples.selection.options.grades:
        own = samples.grades[samples.grades["sample"] == name].set_index("grade")
        if found := understated(own, len(own)):
            yield Finding("holdout_grade_understated", "caution", Message("In {}, {}.", name, found))


def _drift(samples: Samples, name: str) -> Iterator[Finding]:
    psi, design = samples.psi[name].to_numpy(), samples.selection.design
    large = np.flatnonzero(psi > LARGE_PSI)
    if not len(large):
        return
    frame, training = design.holdouts[name], samples.at_hand[TRAINING]
    counts = row_counts(frame, samples.selection.options, representative=True)
    groups = samples.groups(frame, row_counts(frame, samples.selection.options))
    old = samples.raw_columns(design.frame())
    drifted = []
    for place in sorted(large, key=lambda place: -psi[place]):
        baseline = samples.baselines[place]
        dependence = Dependence.of(baseline.positions(old[place]), training.counts, training.groups)
        if is_shifted(baseline, dependence, samples.sizes[name][place], pairing(counts, groups), len(psi)):
            drifted.append(Message("{} ({:.2f})", Name(baseline.name) if place else "the score", psi[place]))
    if drifted:
        fact = Message("In {}, the population stability index is over {} for {}.", name, LARGE_PSI, joined(drifted))
        yield Finding("holdout_drift", "caution", fact)
