"""The intervals and p-values that allow for the selection, with the words for what they are and why some are absent."""

import math
from functools import cached_property
from typing import Any

from stepwise_stats.assess.adjusting import adjustment
from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.errors import listing

LEVEL = 0.05
_NOTES = {
    adjustment.CONDITIONAL: "Intervals and p-values allow for the selection.",
    adjustment.SIMULTANEOUS: "Intervals and p-values allow for the selection by a simultaneous bound, which errs on "
    "the wide side.",
    adjustment.CLASSICAL: "The search had no choice to make, so intervals and p-values are the classical ones.",
}
_PUT_OFF = (
    "Intervals and p-values that allow for the selection take a while at this size. Any report has them, as does "
    "result.adjusted in Python."
)
_REASONS = {
    adjustment.BINNED: "the bins were chosen to fit the outcome, which no interval can allow for",
    adjustment.PREPARED: "the columns were prepared with the outcome in view, which no interval can allow for",
    adjustment.TOO_FEW_ROWS: "there are too few rows",
    adjustment.TOO_FEW_CLUSTERS: "there are too few clusters",
    adjustment.PERFECT_FIT: "the fit is perfect",
    adjustment.SEPARATION: "some cases are predicted perfectly",
}
FLAWS = {
    "serial_correlation": "neighbouring rows are not independent",
    "encodes_response": "some columns were computed from the outcome",
    "weights_follow_outcome": "sampling weights were counted as repeats",
}
_OF_CLASSICAL_ERRORS = {"overdispersion": "the counts vary more than the model allows"}
_ABSENT = dict.fromkeys(("ci_low", "ci_high", "pvalue", "term_pvalue"), math.nan) | {"no_interval": ""}


def why_none(method: str) -> str:
    """What follows "because", or nothing if the method gives an interval."""
    return "" if method in _NOTES else _REASONS.get(method, method)


class Intervals:
    level = LEVEL
    off_centre = "An estimate can lie outside its interval where the search only just chose this model."

    def __init__(self, assessment: Assessment, waits: bool = True) -> None:
        """Unless the reader `waits`, those that would take long are put off."""
        self._adjustment, self._final = assessment.adjustment, assessment.selection.final
        self._assessment = assessment
        self.put_off = not (waits or assessment.adjusts_quickly)

    @property
    def method(self) -> str:
        return "" if self.put_off else self._adjustment.method

    @cached_property
    def by_coefficient(self) -> dict[str, dict[str, Any]]:
        """The intercept has no figures."""
        rows = {} if self.put_off else self._adjustment.table.to_dict("index")
        return {
            name: _ABSENT | (rows[name] | {"no_interval": why_none(rows[name]["method"])} if name in rows else {})
            for name in self._final.names
        }

    @property
    def by_term(self) -> dict[str, float]:
        return {} if self.put_off else self._adjustment.term_pvalues.to_dict()

    @cached_property
    def _slopes(self) -> list[dict[str, Any]]:
        return [row for row in self.by_coefficient.values() if "method" in row]

    @property
    def given(self) -> bool:
        """Whether any coefficient has an interval."""
        return any(not row["no_interval"] for row in self._slopes)

    @property
    def apply(self) -> bool:
        """False if the columns were learnt in a way that leaves none, so that tables need no room for them."""
        return self.given or not self._assessment.selection.options.learns_columns

    @property
    def lacking(self) -> str:
        """Why some coefficients have none, if that is so."""
        return listing(dict.fromkeys(row["no_interval"] for row in self._slopes if row["no_interval"]), "or")

    @property
    def untested(self) -> str:
        """Why some terms have no joint test, if that is so."""
        if not any(map(math.isnan, self.by_term.values())):
            return ""
        clustered = self._final.problem.data.clusters is not None
        return self.lacking or _REASONS[adjustment.TOO_FEW_CLUSTERS if clustered else adjustment.TOO_FEW_ROWS]

    @property
    def has_margins(self) -> bool:
        """Whether some term is tested together with its interactions."""
        margins, terms = self._final.design.scope.index.margins, self._final.terms
        return any(margin in terms for term in terms for margin in margins(term))

    @property
    def joint(self) -> bool:
        """Whether some term's test is not that of its one coefficient."""
        labels = [row["term"] for row in self._slopes]
        return self.given and (len(set(labels)) < len(labels) or self.has_margins)

    @cached_property
    def unsound(self) -> str:
        """Why no interval or p-value of this run is valid, adjusted or not, if that is so."""
        flaws = FLAWS | ({} if self._final.problem.options.robust else _OF_CLASSICAL_ERRORS)
        found = (own.code for own in self._assessment.findings if own.code in flaws and own.severity != "note")
        return listing(flaws[code] for code in found)

    @property
    def warning(self) -> str:
        if self.unsound:
            return f"They are not valid here, because {self.unsound}."
        is_weak = any(own.code == "serial_correlation" for own in self._assessment.findings)
        is_allowed_for = self._assessment.selection.options.cov_type == "HAC"
        return "They may be somewhat off, because neighbouring rows are related." * (is_weak and not is_allowed_for)

    @property
    def note(self) -> str:
        """What the figures allow for, or why there are none."""
        if self.put_off:
            return _PUT_OFF
        if self.given:
            return " ".join(filter(None, [_NOTES[self.method], self.warning]))
        return f"There are no intervals or p-values, because {self.lacking}." if self.lacking else ""

    @property
    def surprises(self) -> str:
        """What a table of the coefficients must explain."""
        outside = any(row["estimate"] < row["ci_low"] or row["estimate"] > row["ci_high"] for row in self._slopes)
        return " ".join(filter(None, [self.gaps, self.off_centre * outside]))

    @property
    def gaps(self) -> str:
        """Why a table that has figures lacks some."""
        why = self.lacking or self.untested
        return f"Where one is absent, that is because {why}." if why and self.given else ""
