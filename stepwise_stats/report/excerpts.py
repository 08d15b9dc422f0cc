"""One table or paragraph of the documents, as text for another manuscript. The documents' own partials make it."""

from dataclasses import dataclass, replace
from typing import Any

from stepwise_stats.assess.assessment import Assessment
from stepwise_stats.errors import StepwiseError, look_up
from stepwise_stats.report import markup, needs
from stepwise_stats.report.content import Content
from stepwise_stats.report.templating import environment
from stepwise_stats.report.views.run import Run
from stepwise_stats.report.writers.tree import Node, data_uri, parse
from stepwise_stats.settings import one_of

# Each name, to the file that makes the table and its id there. An id that ends in a dash starts several.
TABLES = {
    "flow": ("partials/flow", "flow"),
    "baseline": ("partials/baseline", "baseline"),
    "variables": ("partials/variables", "variables"),
    "missing": ("partials/missing", "missing"),
    "dictionary": ("regulatory/candidates", "dictionary"),
    "screen": ("scorecard/screen", "screen"),
    "bins": ("scorecard/bins", "bins"),
    "scorecard": ("scorecard/points", "points"),
    "grades": ("scorecard/grades", "grades"),
    "stationarity": ("series/checks", "stationarity"),
    "steps": ("partials/steps", "steps"),
    "log": ("partials/log", "log"),
    "fates": ("regulatory/fates", "fates"),
    "blocked": ("regulatory/fates", "blocked"),
    "lifted": ("regulatory/fates", "lifted"),
    "effects": ("partials/effect_table", "effect-table"),
    "interactions": ("partials/interactions", "varied"),
    "coefficients": ("partials/coefficients", "coefficients"),
    "equation": ("partials/equation", "sum"),
    "baseline_survival": ("partials/equation", "baseline-survival"),
    "proportional_hazards": ("survival/checks", "hazards"),
    "tests": ("regulatory/model", "tests"),
    "classical": ("regulatory/model", "classical"),
    "drivers": ("regulatory/summary", "drivers"),
    "summary": ("regulatory/summary", "summary-samples"),
    "policy": ("regulatory/summary", "policy"),
    "samples": ("partials/samples", "samples"),
    "performance": ("partials/accuracy", "accuracy"),
    "optimism": ("partials/optimism", "optimism"),
    "thresholds": ("partials/thresholds", "thresholds"),
    "deciles": ("regulatory/deciles", "deciles-"),
    "psi": ("regulatory/psi", "psi"),
    "refit": ("partials/refits", "refit-"),
    "challengers": ("regulatory/challengers", "challenger-table"),
    "other_methods": ("regulatory/challengers", "resampled-challengers"),
    "definitions": ("regulatory/scoring", "definitions"),
    "splines": ("regulatory/scoring", "spline-"),
    "cases": ("regulatory/scoring", "cases"),
    "worked": ("regulatory/scoring", "worked"),
    "verification": ("regulatory/agreement", "verification"),
}
_ALONE = """{% extends "base.html.j2" %}{% set technical, alone, most, drivers_first = true, true, 10 ** 9, true %}
{% block masthead %}{% endblock %}{% block body %}{% include "FILE.html.j2" %}{% endblock %}"""


@dataclass(frozen=True)
class Excerpts:
    assessment: Assessment
    finish: needs.Finisher
    content: Content

    def table(self, name: Any, format: Any) -> str:
        file, start = look_up("table", name, TABLES)
        one_of(list(markup.TABLE_WRITERS))("format", format)
        tables = [
            table
            for table in self._rendered(file).find_all("table")
            if (own := table.attributes.get("id", "")) == start or (start.endswith("-") and own.startswith(start))
        ]
        if not tables:
            raise StepwiseError(f"This run has no table {name!r}, since it has nothing to put in one.")
        return "\n".join(map(markup.TABLE_WRITERS[format], tables))

    def methods(self) -> str:
        return " ".join(markup.plain(self._rendered("partials/methods")).split())

    def _rendered(self, file: str) -> Node:
        source, jinja = _ALONE.replace("FILE", file), environment()
        parts = needs.of_template(jinja, source, self.assessment.selection.design.family.name)
        run = Run.ready(self.finish(parts), replace(self.content, detail="full"), parts)
        template = jinja.from_string(source)
        return parse(template.render(run=run, content=run.content, plot=lambda *_, **__: data_uri("png", b""), alt=str))
