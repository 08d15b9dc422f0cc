"""Other searches on the same rows, each beside the final model."""

from typing import Any

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.assess.rivals import Rival
from stepwise_stats.report.views.names import Names
from stepwise_stats.report.views.resampled import difference
from stepwise_stats.statistics import STATISTICS


class Rivals:
    """Each list holds rows that have either figures, or the `failure` that prevented them."""

    def __init__(self, assessment: Assessment, names: Names) -> None:
        self._assessment, self._names = assessment, names
        self.fit = assessment.selection.design.family.outcome.fit
        self.fit_label = STATISTICS[self.fit].label

    def _row(self, rival: Rival) -> dict[str, Any]:
        own, other = self._assessment.selection, rival.selection
        if other is None:
            return vars(rival)
        chosen = set(other.selected)
        return {
            **other.steps.iloc[other.chosen_step],
            **vars(rival),
            "own": other is own,
            "nobs": other.nobs,
            # In formula order, so that two searches which end alike read alike.
            "terms": self._names.terms(t.label for t in other.design.terms if t.label in chosen),
            "changes": difference(self._names, own.selected, other.selected),
        }

    @property
    def challengers(self) -> list[dict[str, Any]]:
        return list(map(self._row, self._assessment.challengers))

    @property
    def distinct_challengers(self) -> list[dict[str, Any]]:
        """Those that end with the same terms share a row, which names the later ones under `also`."""
        rows: dict[Any, dict[str, Any]] = {}
        for row in self.challengers:
            first = rows.setdefault(row["label"] if row["failure"] else tuple(row["terms"]), row | {"also": []})
            first["also"] += [row["label"]] * (first["label"] != row["label"])
        return list(rows.values())

    @property
    def lifted(self) -> list[dict[str, Any]]:
        return list(map(self._row, self._assessment.lifted))

    @property
    def methods(self) -> list[dict[str, Any]]:
        return list(map(self._row, self._assessment.methods))

    @property
    def distinct_methods(self) -> int:
        return len({frozenset(row["terms"]) for row in self.methods if not row["failure"]})
