"""The record of a finished run."""

import json
import platform
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.assess.finding import as_table
from stepwise_stats.assess.validation import Validation
from stepwise_stats.assess.yardstick import Yardstick
from stepwise_stats.errors import StepwiseError, listing
from stepwise_stats.features.columns import Table
from stepwise_stats.features.design import TRAINING
from stepwise_stats.features.labels import plain
from stepwise_stats.features.setting_aside import is_fraction
from stepwise_stats.model.fates import fate_table
from stepwise_stats.model.selection import Selection
from stepwise_stats.record.contents import VERSION, Contents
from stepwise_stats.record.fingerprint import Fingerprint, fingerprint, fingerprint_of_partitions
from stepwise_stats.version import __version__

_LIBRARIES = ("numpy", "scipy", "pandas", "patsy", "statsmodels")
_DISPLAY_OPTIONS = ("trace", "progress")


class Call(NamedTuple):
    """A search's arguments, as far as JSON can hold them."""

    options: dict[str, Any]
    not_recorded: list[str]
    constants: dict[str, Any]

    @classmethod
    def of(cls, selection: Selection, options: Mapping[str, Any]) -> "Call":
        design, options = selection.design, {n: value for n, value in options.items() if n not in _DISPLAY_OPTIONS}
        held, constants = _held_by_json(options), _held_by_json(design.scope.namespace.constants)
        # An array as long as the data is data.
        short = {name: v for name, v in constants.items() if not isinstance(v, list) or len(v) < design.rows.count}
        return cls(held, [name for name in options if name not in held], short)


def contents_of(assessment: Assessment, validation: Validation | None = None) -> Contents:
    selection, design = assessment.selection, assessment.selection.design
    resolved = selection.options.resolved() | {
        "horizon": design.exposure.horizon,
        "model": design.family.model,
        "missing": design.rows.policy,
    }
    return Contents(
        version=VERSION,
        formula=design.formula,
        **Call.of(selection, resolved)._asdict(),
        seed=int(selection.options.seed),
        model=design.family.model,
        event=plain(design.response.event) if design.response.events else None,
        nobs=selection.nobs,
        selected=selection.selected,
        final_formula=selection.formula,
        chosen_step=selection.chosen_step,
        stop_reason=selection.stop_reason,
        labels={name: label for name, label in design.labels.items() if name in design.used_columns},
        marks={name: own for name, own in design.marks.items() if name in design.used_columns},
        fingerprint=data_fingerprint(selection),
        holdout_fingerprints=holdout_fingerprints(selection),
        versions=versions(),
        steps=assessment.steps,
        candidates=selection.candidates,
        coefficients=selection.coefficients,
        terms=fate_table(selection),
        findings=as_table(assessment.findings),
        bins=selection.bins,
        scoring=validation.shrinkable if validation else selection.final.frozen,
        training=Yardstick.of(assessment.samples, validation),
    )


def data_fingerprint(selection: Selection) -> Fingerprint:
    if source := selection.design.partitions.get(TRAINING):
        return fingerprint_of_partitions(source)
    if prepared := selection.design.prepared:
        return fingerprint(Table(prepared.frame))
    if changed := selection.design.changed_columns():
        raise StepwiseError(
            f"The column {listing(changed)} was changed in place after the search, so the run cannot be recorded.",
            "Run it again, on data.copy() if the array behind the frame is to be edited later.",
        )
    return fingerprint({name: selection.design.source[name] for name in selection.design.used_columns})


def holdout_fingerprints(selection: Selection) -> dict[str, Fingerprint]:
    """Of the tables that were given. A fraction of the data needs none."""
    design = selection.design
    frames = {} if is_fraction(selection.options.holdout) else (design.prepared or design).holdouts
    return {
        name: fingerprint_of_partitions(design.partitions[name])
        if name in design.partitions
        else fingerprint(Table(frame))
        for name, frame in frames.items()
    }


def versions() -> dict[str, str]:
    own = {"stepwise_stats": __version__, "python": platform.python_version()}
    return own | {name: metadata.version(name) for name in _LIBRARIES}


def _held_by_json(named: Mapping[str, Any]) -> dict[str, Any]:
    held = {}
    for name, value in named.items():
        with suppress(TypeError, ValueError):
            held[name] = json.loads(json.dumps(value, default=_from_numpy, allow_nan=False))
    return held


def _from_numpy(value: Any) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise TypeError(type(value))
    return value.tolist()
