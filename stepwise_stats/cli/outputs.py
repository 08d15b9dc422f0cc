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
from stepwise_stats.cli.inputs import Inputs, example
from stepwise_stats.cli.messages import say
from stepwise_stats.cli.new_rows import destination, score_file
from stepwise_stats.errors import StepwiseError, counted
from stepwise_stats.files.reading import existing
from stepwise_stats.messages import Message, Setting
from stepwise_stats.output import writable
from stepwise_stats.result import StepwiseResult

_TEXT = {"title", "author", "date", "question", "rows", "labels", "units", "detail"}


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
            raise StepwiseError("Scoring needs both --predict, the new rows, and --predictions, the file to write.")
        resampling = _resampling(settings)
        outputs = cls(
            reports=reports_of(settings, "analyst"),
            content=report_content(settings),
            record=writable(settings["save"]) if "save" in settings else None,
            predictions=destination(settings["predictions"]) if "predictions" in settings else None,
            validate=settings.get("validate", True if resampling else None),
            resampling=resampling,
        )
        outputs._check([*inputs, *(Path(settings[name]) for name in ("config", "record") if name in settings)])
        return outputs

    @property
    def allow_partitions(self) -> bool:
        return not self.resampling.keys() & {"n_jobs", "challengers"}

    def _check(self, inputs: list[Path]) -> None:
        paths = [*(path for path, _ in self.reports), *filter(None, (self.record, self.predictions))]
        check_apart(paths, inputs, [template for _, template in self.reports])
        if self.record and self.record.suffix.lower() != ".json":
            raise StepwiseError(f"A record is written as JSON. Name the file {self.record.stem}.json.")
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
            score_file(result._frozen, example(data), inputs.new_rows, self.predictions)
        validation = self._validation(result)
        if self.record and validation not in (None, "auto"):
            # Again, now with the corrected performance for monitoring to go by.
            result.save(self.record)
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


def check_apart(paths: Sequence[Path], inputs: Sequence[Path], templates: Sequence[Any] = ()) -> None:
    read = [*inputs, *(existing(Path(template)) for template in templates if is_template_file(template))]
    for position, path in enumerate(paths):
        if any(_same(path, source) for source in read):
            raise StepwiseError(f"{path} is an input of this run, and is never written over. Choose another name.")
        if any(_same(path, other) for other in paths[:position]):
            raise StepwiseError(f"{path} is given for two outputs. Give each its own name.")


def report_content(settings: dict[str, Any]) -> dict[str, Any]:
    """The flags over the config file's text. A flag's labels and units add to those of the file."""
    content = dict(settings.get("report", {}))
    for key in settings.keys() & _TEXT:
        merges = isinstance(settings[key], dict) and isinstance(content.get(key), dict)
        content[key] = content[key] | settings[key] if merges else settings[key]
    return content


def reports_of(settings: dict[str, Any], default: str) -> list[tuple[Path, Any]]:
    paths, templates = settings.get("output", []), settings.get("template", [default])
    if len(templates) != 1 and len(templates) != len(paths):
        raise StepwiseError(
            f"There are {len(templates)} templates for {counted(len(paths), 'output')}. Give one, or one for each."
        )
    if not paths and "config" not in settings:
        for name in sorted({"template", *_TEXT} & settings.keys()):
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
