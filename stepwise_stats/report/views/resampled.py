"""What rerunning the whole search showed."""

from functools import cached_property
from typing import Any

from stepwise_stats.assess.validation import Validation
from stepwise_stats.model.frozen import Shrinkage
from stepwise_stats.report.views import times
from stepwise_stats.report.views.names import Names
from stepwise_stats.statistics import MEASURE_LABELS


class Resampled:
    firm_from = 0.8
    """The share of resamples that must choose a term for it to be called firm."""

    def __init__(self, validation: Validation, names: Names) -> None:
        self.validation, self._names = validation, names
        self.method, self.folds, self.repeats = validation.method, validation.folds, validation.repeats
        self.resamples, self.seed = len(validation.selections), validation.seed
        self.label = "Cross-validated" if self.method == "cv" else "Bootstrap-corrected"
        self.in_time, self.block = validation.timeline is not None, validation.block_length
        if validation.timeline:
            self.label, self.period = "Walk-forward", times.period_of(validation.timeline.times)
            self.time = names.column(validation.timeline.name)

    @cached_property
    def measures(self) -> dict[str, dict[str, Any]]:
        table = self.validation.performance.to_dict("index")
        return {name: row | {"name": name, "label": MEASURE_LABELS[name]} for name, row in table.items()}

    @property
    def corrected(self) -> dict[str, float]:
        return with_gini({name: row["corrected"] for name, row in self.measures.items()})

    @property
    def headline(self) -> dict[str, Any]:
        return self.measures[self.validation.measure]

    @property
    def rivals(self) -> list[tuple[str, dict[str, float]]]:
        """The corrected measures of the search, the full model and each challenger."""
        table = self.validation.performance
        labels = {"corrected": "Final model", "full_model": "Full model"} | {n: n for n in self.validation.challengers}
        return [(label, table[column].to_dict()) for column, label in labels.items()]

    @property
    def shrinkage(self) -> Shrinkage | None:
        """None for a model with no slope to shrink."""
        return self.validation.shrinkable.shrinkage if self.validation.selection.selected else None

    @property
    def typical(self) -> float | None:
        """The headline measure in the typical fold, if a few rows have pulled the overall one well below it."""
        validation, chance = self.validation, self.validation.selection.problem.family.outcome.chance
        apart = validation.deciding_rows and validation.typical > max(self.headline["corrected"] + 0.01, chance)
        return validation.typical if apart else None

    @property
    def deciding_columns(self) -> list[str]:
        few = self.validation.deciding_rows
        return [self._names.column(column) for column in few.columns] if few else []

    @cached_property
    def inclusion(self) -> list[dict[str, Any]]:
        design = self.validation.selection.design
        forced = {candidate.label for candidate in design.candidates if candidate.forced is not None}
        rows = self.validation.inclusion.reset_index().to_dict("records")
        return [row | {"label": self._names.term(row["term"]), "forced": row["term"] in forced} for row in rows]

    @cached_property
    def frequency(self) -> dict[str, float]:
        """By the label of each term, grouped or not."""
        shares, candidates = self.validation.inclusion["frequency"], self.validation.selection.design.candidates
        return {term.label: shares[candidate.label] for candidate in candidates for term in candidate.terms}

    @cached_property
    def forced(self) -> set[str]:
        """The labels of the terms that no resample could leave out, grouped or not."""
        candidates = self.validation.selection.design.candidates
        return {term.label for candidate in candidates if candidate.forced is not None for term in candidate.terms}

    @property
    def chosen_freely(self) -> list[dict[str, Any]]:
        """The selected terms that were not forced, the most secure first."""
        return [row for row in self.inclusion if row["selected"] and not row["forced"]]

    @property
    def firm(self) -> list[dict[str, Any]]:
        return [row for row in self.chosen_freely if row["frequency"] >= self.firm_from]

    @property
    def firm_columns(self) -> list[str]:
        firm, candidates = {row["term"] for row in self.firm}, self.validation.selection.design.candidates
        return self._names.drivers.of(*(term for own in candidates if own.label in firm for term in own.terms))

    @property
    def shaky(self) -> list[dict[str, Any]]:
        """The least secure first."""
        return [row for row in self.chosen_freely[::-1] if row["frequency"] < self.firm_from]

    @property
    def distinct(self) -> int:
        return len(self.validation.models)

    @property
    def recurs(self) -> float:
        models = self.validation.models
        return float(models["frequency"][models["selected"]].sum())

    def models(self, most: int) -> list[dict[str, Any]]:
        """The commonest models, each as its difference from the final one."""
        final = [row["term"] for row in self.inclusion if row["selected"]]
        return [
            row | {"changes": difference(self._names, final, row["terms"])}
            for row in self.validation.models.head(most).to_dict("records")
        ]

    @cached_property
    def noise(self) -> dict[str, Any]:
        table, measure = self.validation.noise, self.validation.measure
        forced = sum(row["forced"] for row in self.inclusion)
        return {
            "shuffles": len(table),
            "rows": float(table["nobs"].max()),
            "found_any": float((table["n_terms"] > forced).mean()),
            "mean_terms": float(table["n_terms"].mean()),
            "mean": float(table[measure].mean()),
            "best": float(table[measure].max()),
            "as_good": int((table[measure] >= self.headline["apparent"] - 1e-12).sum()),
        }


def with_gini(figures: dict[str, float]) -> dict[str, float]:
    """Validation leaves it out, since it follows from AUC."""
    return figures | ({"gini": 2 * figures["auc"] - 1} if "auc" in figures else {})


def difference(names: Names, final: Any, other: Any) -> list[str]:
    """The moves that turn one list of terms into another."""
    added = [names.move("add", term) for term in other if term not in final]
    return added + [names.move("remove", term) for term in final if term not in other]
