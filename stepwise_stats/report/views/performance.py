"""How well the model does: on its own rows, when the search is resampled, and on each holdout."""

from functools import cached_property
from typing import Any

import numpy as np

from stepwise_stats.assess.samples import TRAINING, Samples
from stepwise_stats.assess.validation import Validation
from stepwise_stats.model.selection import Selection
from stepwise_stats.report import numbers
from stepwise_stats.report.views.names import Names
from stepwise_stats.statistics import MEASURE_LABELS

_IN_RESPONSE_UNITS = ("rmse", "mae")


def show_measure(value: float, name: str) -> str:
    return numbers.significant(value, 4) if name in _IN_RESPONSE_UNITS else numbers.fixed(value, 3)


def sample_label(name: str) -> str:
    return {TRAINING: "Training", "holdout": "Holdout"}.get(name, name)


class Performance:
    """On the fitted rows and the holdouts."""

    def __init__(self, selection: Selection, names: Names) -> None:
        self._selection, self._names = selection, names
        self.samples = Samples(selection)
        self.measure = selection.problem.family.outcome.measures[0]
        self.label, self.chance = MEASURE_LABELS[self.measure], selection.problem.family.outcome.chance
        self.summary = {name: MEASURE_LABELS[name] for name in selection.design.family.outcome.summary}

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """One for each sample, the fitted rows first."""
        table = self.samples.performance
        return [row | {"label": sample_label(name)} for name, row in table.to_dict("index").items()]

    @property
    def training(self) -> dict[str, Any]:
        return self.rows[0]

    @property
    def holdouts(self) -> list[dict[str, Any]]:
        return self.rows[1:]

    @property
    def measures(self) -> dict[str, str]:
        return {name: MEASURE_LABELS[name] for name in self.training if name in MEASURE_LABELS}

    @property
    def deciles(self) -> list[tuple[str, list[dict[str, Any]]]]:
        groups = self.samples.deciles.groupby("sample", sort=False)
        return [(sample_label(name), table.to_dict("records")) for name, table in groups]

    @property
    def psi(self) -> list[tuple[str, list[float]]]:
        """The score's, then each column's, in each holdout."""
        table = self.samples.psi
        labels = ["Model score", *map(self._names.column, table.index[1:])]
        return list(zip(labels, table.to_numpy().tolist(), strict=True))

    @cached_property
    def refits(self) -> list[tuple[str, list[dict[str, Any]]]]:
        """For each holdout that can be fitted, its coefficients beside the model's."""
        final, refits = self._selection.final, []
        original = dict(zip(final.names, np.where(final.diverging, np.nan, final.estimates), strict=True))
        for sample, table in self.samples.refit.groupby("sample", sort=False):
            table = table.assign(
                label=table.index.map(self._names.coefficient),
                original=table.index.map(original).astype(float),
                estimate=table["estimate"].where(table["std_error"].notna()),
            )
            table = table.assign(flipped=table["original"] * table["estimate"] < 0)
            refits.append((sample_label(sample), table.to_dict("records")))
        return refits


class Resampled:
    """What rerunning the whole search showed."""

    def __init__(self, validation: Validation, names: Names) -> None:
        self.validation, self._names = validation, names
        self.method, self.folds, self.repeats = validation.method, validation.folds, validation.repeats
        self.resamples, self.failed, self.seed = len(validation.selections), validation.failed, validation.seed
        self.label = "Cross-validated" if self.method == "cv" else "Bootstrap-corrected"

    @cached_property
    def measures(self) -> dict[str, dict[str, Any]]:
        table = self.validation.performance.to_dict("index")
        return {name: row | {"name": name, "label": MEASURE_LABELS[name]} for name, row in table.items()}

    @property
    def headline(self) -> dict[str, Any]:
        return self.measures[self.validation.measure]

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

    @property
    def coefficients(self) -> list[dict[str, Any]]:
        """Of the final model's columns."""
        table = self.validation.coefficients.loc[self.validation.selection.final.names]
        return table.assign(label=table.index.map(self._names.coefficient)).to_dict("records")

    @cached_property
    def noise(self) -> dict[str, Any]:
        table, measure = self.validation.noise, self.validation.measure
        forced = sum(row["forced"] for row in self.inclusion)
        return {
            "shuffles": len(table),
            "found_any": float((table["n_terms"] > forced).mean()),
            "mean_terms": float(table["n_terms"].mean()),
            "mean": float(table[measure].mean()),
            "best": float(table[measure].max()),
            "as_good": int((table[measure] >= self.headline["apparent"] - 1e-12).sum()),
        }


def difference(names: Names, final: Any, other: Any) -> list[str]:
    """The moves that turn one list of terms into another."""
    added = [names.move("add", term) for term in other if term not in final]
    return added + [names.move("remove", term) for term in final if term not in other]
