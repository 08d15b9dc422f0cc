"""Everything that is fitted or searched after the search itself. Records and documents only read it."""

from collections.abc import Callable, Collection
from copy import copy
from functools import cached_property
from operator import attrgetter

import numpy as np
import pandas as pd

from stepwise_stats.assess import rivals
from stepwise_stats.assess.accuracy import Accuracy
from stepwise_stats.assess.adjusting.adjustment import Adjustment
from stepwise_stats.assess.diagnostics import Diagnostics
from stepwise_stats.assess.finding import Finding
from stepwise_stats.assess.findings import all_findings
from stepwise_stats.assess.margins import Margins
from stepwise_stats.assess.samples import Samples, holdout_path
from stepwise_stats.assess.validation import Validation
from stepwise_stats.assess.validation_findings import validation_findings
from stepwise_stats.assess.verification import verify
from stepwise_stats.errors import StepwiseError, cause
from stepwise_stats.model.selection import Selection

ValidationSource = Validation | Callable[[], Validation] | None
# Rows times squared columns that statsmodels refits in a few seconds.
_VERIFYING_BUDGET = 3e8


def _cost(selection: Selection) -> int:
    """statsmodels loops over a Cox model's events, and a nuisance parameter takes several fits."""
    family = selection.design.family
    return (1 if family.by_row else 100) * (1 if family.nuisance is None else 8)


class Assessment:
    """Each part is worked out on first use, and kept."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.samples = Samples(selection)
        self.diagnostics = Diagnostics(self.samples)
        self.adjustment = Adjustment(selection)
        self.validation: Validation | None = None
        self.why_not_validated = "resampling was turned off for this document"

    def finished(self, parts: Collection[str], validation: ValidationSource = None) -> "Assessment":
        """A copy with this validation, in which `parts` are worked out, so that reading them fits nothing.

        A part is the dotted path of an attribute, such as "samples.refit". A validation that has yet to be run is
        run only if some part is of it.
        """
        of_validation = {part for part in parts if part.startswith("validation")}
        for part in sorted({"steps", "selection.log", "selection.coefficients", *parts} - of_validation):
            attrgetter(part)(self)
        finished = copy(self)
        try:
            if of_validation:
                finished.validation = validation() if callable(validation) else validation
        except StepwiseError as error:
            finished.why_not_validated = cause(error)
        for part in sorted(of_validation) if finished.validation else ():
            attrgetter(part)(finished)
        return finished

    @property
    def adjusts_quickly(self) -> bool:
        """Whether the adjusted table is small enough to wait for, or already worked out."""
        return "table" in vars(self.adjustment) or self.adjustment.is_quick

    @cached_property
    def accuracy(self) -> Accuracy:
        return Accuracy(self.samples)

    @cached_property
    def margins(self) -> Margins:
        return Margins(self.selection.final)

    @cached_property
    def holdout_path(self) -> dict[str, np.ndarray]:
        return holdout_path(self.selection)

    @cached_property
    def steps(self) -> pd.DataFrame:
        """The search's steps, with each holdout's measures."""
        steps = self.selection.steps
        return steps.assign(**self.holdout_path) if self.holdout_path else steps

    @cached_property
    def findings(self) -> list[Finding]:
        return all_findings(self.selection, self.samples)

    @cached_property
    def validation_findings(self) -> list[Finding]:
        return list(validation_findings(self.validation)) if self.validation else []

    @cached_property
    def challengers(self) -> list[rivals.Rival]:
        return rivals.challengers(self.selection)

    @cached_property
    def lifted(self) -> list[rivals.Rival]:
        return rivals.lifted(self.selection)

    @cached_property
    def methods(self) -> list[rivals.Rival]:
        return rivals.methods(self.selection)

    @cached_property
    def exercise(self) -> rivals.ExerciseModels:
        return rivals.exercise_models(self.selection)

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """Each step refitted in statsmodels; or if that would take long, some steps and the final one."""
        selection = self.selection
        if selection.design.rows.whole:
            return pd.DataFrame()
        steps, widest = len(selection.rounds), max(round_.position.fits.rank[0] for round_ in selection.rounds)
        affordable = int(_VERIFYING_BUDGET / (selection.design.rows.count * max(widest, 10) ** 2 * _cost(selection)))
        some = {*np.linspace(0, steps - 1, min(steps, affordable)).round().astype(int).tolist(), selection.chosen_step}
        return verify(selection, sorted(some))
