"""All fitting is over before a template renders or a plot is drawn, and nothing is fitted that is not shown."""

import jinja2
import pytest

import stepwise_stats as ss
from stepwise_stats.assess import accuracy, assessment, diagnostics, validation, validation_figures
from stepwise_stats.assess.adjusting.adjustment import Adjustment
from stepwise_stats.fitting import firth, measuring
from stepwise_stats.report import plots
from stepwise_stats.report.documents import TEMPLATES
from stepwise_stats.search import problem
from tests.report import awkward

FITTING = [
    (problem.Problem, "scorer"),
    (problem, "full_model"),
    (accuracy, "make_scorer"),
    (accuracy.Accuracy, "_bootstrap"),
    (Adjustment, "of_contrasts"),
    (Adjustment.term_pvalues, "func"),
    (firth, "refit"),
    (firth, "profile"),
    (measuring, "calibration_slope"),
    (diagnostics.Diagnostics.tests, "func"),
    (assessment, "verify"),
    (validation, "run_jobs"),
    (validation_figures, "run_jobs"),
    (measuring, "calibration_intercept"),
]


@pytest.fixture
def fits(monkeypatch):
    """The calls that fit something, by whether they came "before" or "during" rendering."""
    calls, stage = {"before": [], "during": []}, ["before"]

    def watched(original, name):
        return lambda *args, **keywords: calls[stage[-1]].append(name) or original(*args, **keywords)

    def rendering(original):
        def run(*args, **keywords):
            stage.append("during")
            try:
                return original(*args, **keywords)
            finally:
                stage.pop()

        return run

    for owner, name in FITTING:
        monkeypatch.setattr(owner, name, watched(getattr(owner, name), name))
    for owner, name in [(jinja2.Template, "render"), (plots, "draw")]:
        monkeypatch.setattr(owner, name, rendering(getattr(owner, name)))
    return calls


def fresh(binary=True):
    frame = awkward.normal(120, list("abc"))
    frame = awkward.with_outcome(frame, frame["a"] + frame["b"] / 2, binary)
    frame["marker"] = (frame["y"] == 1) & (frame.index % 3 == 0) if binary else frame.index % 2
    result = ss.stepwise("y ~ .", frame, holdout=0.3, max_terms=3)
    result.validate(10)
    return result


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("binary", [False, True])
def test_our_templates_fit_nothing(fits, template, binary, tmp_path):
    result = fresh(binary)
    result.report(tmp_path / "report.html", template, policy={"max_psi": 1, "max_vif": 5})
    assert "scorer" in fits["before"] and fits["during"] == []


def test_notebooks_and_plots_fit_nothing(fits):
    assert "<table" in fresh()._repr_html_() and "<table" in fresh().validate(10)._repr_html_()
    for kind in plots.KINDS.keys() - {"bins", "time", "survival", "schoenfeld"}:
        fresh().plot(kind)
    assert fits["during"] == []


@pytest.mark.parametrize(
    "source",
    [
        "{{ run.rivals.challengers | length }} {{ run.provenance.agreement | length }}",
        "{% set other = run.rivals %}{{ other['lifted'] | length }} {{ run.resampled.noise.shuffles }}",
        "{% include 'part.j2' %}",
        "{% from 'macro.j2' import rivals %}{{ rivals(run) }}",
        "{% include content.extra.file %}",
        "{{ run.rivals[content.extra.rivals] | length }}",
        "{{ plot(content.extra.kind) | length }}",
    ],
)
def test_a_users_template_fits_nothing(fits, source, tmp_path):
    (tmp_path / "part.j2").write_text("{{ run.rivals.distinct_methods }}")
    (tmp_path / "macro.j2").write_text("{% macro rivals(r) %}{{ r.rivals.methods | length }}{% endmacro %}")
    (tmp_path / "own.j2").write_text(f"<h1>Mine</h1><p>{source}</p>")
    result = fresh()
    fits["before"].clear()
    extra = {"file": "part.j2", "rivals": "methods", "kind": "refit"}
    result.report(tmp_path / "own.html", tmp_path / "own.j2", extra=extra)
    assert fits["before"] and fits["during"] == []


def test_what_a_document_does_not_show_is_not_worked_out(tmp_path):
    result = ss.stepwise("weight ~ .", ss.datasets.fish())
    result.report(tmp_path / "exercise.html", "exercise")
    assert result._validation is None and "table" not in vars(result._assessment.adjustment)
    (tmp_path / "own.j2").write_text('{% extends "regulatory.html.j2" %}{% block challengers %}{% endblock %}')
    result.report(tmp_path / "analyst.html", validation=None)
    assert {"agreement", "challengers", "methods"}.isdisjoint(vars(result._assessment))
    result.report(tmp_path / "own.html", tmp_path / "own.j2", validation=None)
    assert {"agreement", "challengers"} & set(vars(result._assessment)) == {"agreement"}
