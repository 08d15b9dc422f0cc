"""What a command writes, all checked before the work that fills it starts."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from stepwise_stats.assess.validation import check_settings
from stepwise_stats.cli.config import is_template_file
from stepwise_stats.cli.flags import RESAMPLING
from stepwise_stats.cli.inputs import Inputs, Source
from stepwise_stats.cli.messages import say
from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.files.needed import NeededColumns
from stepwise_stats.files.reading import existing
from stepwise_stats.messages import Message, Setting
from stepwise_stats.output import writable, write_whole
from stepwise_stats.result import StepwiseResult


@dataclass(frozen=True)
class Outputs:
    reports: list[tuple[Path, Any]]
    """Each with its template."""
    content: dict[str, Any]
    record: Path | None
    predictions: Path | None
    validate: bool | None
    resampling: dict[str, Any]

    @classmethod
    def of(cls, settings: dict[str, Any], inputs: Sequence[Path] = ()) -> "Outputs":
        if ("predict" in settings) != ("predictions" in settings):
            raise StepwiseError("Scoring needs both --predict, the new rows, and --predictions, the CSV file to write.")
        resampling = _resampling(settings)
        outputs = cls(
            reports=_reports(settings),
            content=settings.get("report", {}) | {k: settings[k] for k in ("title", "author", "date") if k in settings},
            record=writable(settings["save"]) if "save" in settings else None,
            predictions=writable(settings["predictions"]) if "predictions" in settings else None,
            validate=settings.get("validate", True if resampling else None),
            resampling=resampling,
        )
        outputs._check([*inputs, *(Path(settings[name]) for name in ("config", "record") if name in settings)])
        return outputs

    def _check(self, inputs: list[Path]) -> None:
        templates = [existing(Path(template)) for _, template in self.reports if is_template_file(template)]
        paths = [*(path for path, _ in self.reports), *filter(None, (self.record, self.predictions))]
        for position, path in enumerate(paths):
            if any(_same(path, source) for source in (*inputs, *templates)):
                raise StepwiseError(f"{path} is an input of this run, and is never written over. Choose another name.")
            if any(_same(path, other) for other in paths[:position]):
                raise StepwiseError(f"{path} is given for two outputs. Give each its own name.")
        for file, subject, suffix in (
            (self.record, "A record is", ".json"),
            (self.predictions, "Predictions are", ".csv"),
        ):
            if file and file.suffix.lower() != suffix:
                raise StepwiseError(f"{subject} written as {suffix[1:].upper()}. Name the file {file.stem}{suffix}.")
        for path, template in self.reports:
            from stepwise_stats.report.documents import check_request

            check_request(path, template, self.content)

    def write(
        self, result: StepwiseResult, data: pd.DataFrame, inputs: Inputs | None = None, formula: str = ""
    ) -> None:
        """The quick files first, so that they are there even if a report is interrupted."""
        if self.record:
            say(f"Wrote {result.save(self.record)}")
        if self.predictions and inputs and inputs.new_rows:
            scored = _scored(result, data, inputs.new_rows)
            write_whole(self.predictions, scored.to_csv(index=False, lineterminator="\n").encode())
            say(f"Wrote {self.predictions} ({counted(len(scored), 'row')})")
        validation = self._validation(result)
        content = dict(self.content)
        if self.reports and inputs:
            content["load"] = inputs.data.loading(formula) | content.get("load", {})
        for path, template in self.reports:
            say(f"Wrote {result.report(path, template, validation, **content)}")

    def _validation(self, result: StepwiseResult) -> Any:
        if self.validate is False or not (self.validate or self.reports):
            return None
        # If nobody asked for it and it cannot run, the report says so.
        with suppress(*([] if self.validate else [StepwiseError])):
            validation = result.validate(**self.resampling, seed=result.options.seed)
            print(f"\n{validation!r}", flush=True)
            return validation
        return "auto"


def _reports(settings: dict[str, Any]) -> list[tuple[Path, Any]]:
    paths, templates = settings.get("output", []), settings.get("template", ["analyst"])
    if len(templates) != 1 and len(templates) != len(paths):
        raise StepwiseError(
            f"There are {len(templates)} templates for {counted(len(paths), 'output')}. Give one, or one for each."
        )
    if not paths and "config" not in settings:
        for name in {"template", "title", "author", "date"} & settings.keys():
            raise StepwiseError(f"--{name} is for a report. Name one, as in -o report.pdf.")
    return [(writable(path), templates[position % len(templates)]) for position, path in enumerate(paths)]


def _resampling(settings: dict[str, Any]) -> dict[str, Any]:
    given = {name: settings[name] for name in RESAMPLING if name in settings}
    check_settings(**given)
    if given and settings.get("validate") is False and "config" not in settings:
        raise StepwiseError(Message("{} has no use with --no-validate.", Setting(*given.popitem())))
    return given


def _same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other.expanduser())
    except (OSError, RuntimeError):
        return os.path.realpath(one) == os.path.realpath(other)


def _scored(result: StepwiseResult, data: pd.DataFrame, new_rows: Source) -> pd.DataFrame:
    """The new rows with their predictions. Columns that the model does not read pass through as written."""
    rows = new_rows.read_aloud(
        NeededColumns(frozenset(result.selected_columns), everything=False), data, keep_unused_text=True
    )
    name = "prediction"
    while name in rows:
        name = f"new_{name}"
    try:
        return rows.assign(**{name: result.predict(rows)})
    except StepwiseError as error:
        raise StepwiseError(Message("Cannot score {}. {}", new_rows.path, error.message)) from error
