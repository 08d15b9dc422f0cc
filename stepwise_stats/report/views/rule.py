"""The options of a search, with the reader's names in them, for templates to put into words."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from stepwise_stats.errors import counted
from stepwise_stats.features.tree import Spline
from stepwise_stats.fitting.robust import LEVERAGE_POWERS, hac_lags
from stepwise_stats.model.selection import Selection
from stepwise_stats.report import numbers
from stepwise_stats.report.views.names import Names
from stepwise_stats.search.criteria import describe
from stepwise_stats.settings import is_count


class Rule:
    def __init__(self, selection: Selection, names: Names) -> None:
        options, design, problem = selection.options, selection.design, selection.problem
        self.options = options
        self.adds, self.removes = options.direction != "backward", options.direction != "forward"
        self.start = [names.term(c.label) for c in design.candidates if c.starts_inside]
        self.starts_full = bool(self.start) and len(self.start) == len(design.candidates)
        self.intercept, self.missing = design.intercept, design.rows.policy
        self.shows_intercept = design.shows_intercept
        self.hierarchy = any(candidate.margins for candidate in design.candidates)
        self.wide_terms = any(len(span) > 1 for span in design.spans.values())
        self.forced = [names.term(c.label) for c in design.candidates if c.forced is not None]
        self.excluded = names.terms(term.label for term in design.excluded)
        self.groups = {
            names.term(c.label): names.terms(term.label for term in c.terms)
            for c in design.candidates
            if c.label in (options.groups or ())
        }
        signs = {design.scope.index.find(term, "signs"): sign for term, sign in _signs(options.signs)}
        binned = {term.label for term in design.evidence}
        self.expected_signs = {term.label: sign for term, sign in signs.items() if sign != "any"}
        self.positive, self.negative, self.rising, self.falling = (
            names.terms(t for t, sign in self.expected_signs.items() if sign == wanted and (t in binned) == by_bins)
            for by_bins in (False, True)
            for wanted in "+−"
        )
        self.freed = names.terms(term.label for term, sign in signs.items() if sign == "any" and term.label in binned)
        self.holds_evidence = any(problem.signs[design.spans[term].start] for term in design.evidence)
        """Whether a weight of evidence must keep the sign that it has alone."""
        self.alternatives = [
            names.terms(t if t in (options.groups or ()) else design.scope.index.find(t, "one_of").label for t in terms)
            for terms in (options.one_of or {}).values()
        ]
        self.transformer = type(options.prepare).__name__
        self.hac_lags = hac_lags(problem.data) if options.robust == "HAC" else None
        # Without the option, only HAC errors give the rows a time.
        dated = design.lone_date if options.time is None and problem.data.periods is not None else None
        self.hac_date = dated and names.column(dated.name)
        self.min_terms = problem.min_terms if options.min_terms is not None else None
        self.max_terms = problem.max_terms if options.max_terms is not None else None
        self.choose = describe(options.choose, options).label if isinstance(options.choose, str) else None
        self.choose_step = options.choose if is_count(options.choose) else None
        self.cv = _folds(options.cv, options.time_column is not None)
        self.enter_test, self.remove_test = (
            "robust" if options.robust else "F" if problem.family.estimates_dispersion else test or "lr"
            for test in (options.enter_test, options.remove_test)
        )
        self.weights, self.freq_weights, self.sample_weights, self.cluster, self.time = (
            None if column is None else names.column(str(column))
            for column in (
                options.weights,
                options.freq_weights,
                options.sample_weights,
                options.cluster,
                options.time_column,
            )
        )
        self.at_aic_level = "aic" in (options.p_enter, options.p_remove)
        self.estimates_df = options.robust in LEVERAGE_POWERS
        self.firth, self.profiled = selection.final.firth, selection.final.profiled
        self.firth_in_reruns = bool(options.firth) and problem.family.has_firth
        self.holdouts = list(design.holdouts)
        self.splines: dict[str, list[str]] = {}
        """Each kind in words, with the candidates' factors that are of it."""
        for factor in dict.fromkeys(factor for term in design.terms for factor in term.factors):
            if isinstance(tree := design.encoder.transforms[factor].tree, Spline):
                self.splines.setdefault(_spline_kind(tree), []).append(names.factor(factor))

    @staticmethod
    def aic_level(df: float) -> float:
        return float(special.chdtrc(df, 2 * df))

    def level(self, action: str, df: float) -> str:
        """The p-value that a move is held to."""
        level = self.options.enter_level if action == "add" else self.options.remove_level
        return f"{self.aic_level(df):.3g}" if isinstance(level, str) else numbers.plain(level)


def _spline_kind(spline: Spline) -> str:
    powers, _, width = spline.coefficients.shape
    if spline.curves_outside:
        kind = {2: "linear B-spline", 3: "quadratic B-spline", 4: "cubic B-spline"}.get(powers)
    else:
        kind = f"{'restricted' if len(spline.breaks) == len(spline.knots) else 'cyclic'} cubic spline"
    # Columns that add up to 1 hold the constant, which the model has anyway.
    df = width - bool(np.allclose(spline.apply(spline.knots).sum(axis=1), 1))
    return f"{kind or f'B-spline of degree {powers - 1}'} with {counted(df, 'degree')} of freedom"


def _signs(signs: Mapping[str, str] | None) -> list[tuple[str, str]]:
    return [(term, sign.replace("-", "−")) for term, sign in (signs or {}).items()]


def _folds(cv: Any, in_time: bool) -> str:
    if cv is None:
        return ""
    if isinstance(cv, str):
        return "leave-one-out cross-validation"
    if in_time and is_count(cv):
        return f"testing on each of {cv} successive stretches of time, after training on all before it"
    own = repr(cv) if " at 0x" not in repr(cv) and len(repr(cv)) < 100 else type(cv).__name__
    return f"{cv}-fold cross-validation" if is_count(cv) else f"cross-validation on the folds of {own}"
