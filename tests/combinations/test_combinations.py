"""Options drawn at random, for every family. Each works to the end and has its effect, or is refused with advice that
leads to such a run."""

import os
import pickle
import re
import shlex
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import pytest

import stepwise_stats as ss
from stepwise_stats.cli import main
from stepwise_stats.cli.arguments import parse
from stepwise_stats.cli.messages import as_typed
from stepwise_stats.messages import Setting
from stepwise_stats.options import Options
from tests.combinations.advice import ways_out, without
from tests.combinations.drawing import LEFT_SIDES, drawn
from tests.combinations.effects import CHANGES_FIGURES, HOLDS, figures
from tests.report.reading import text_of
from tests.support import moves

RUNS = max(1, int(os.environ.get("FUZZ_RUNS", "0")) // 100)
TEMPLATES = ["analyst", "brief", "paper", "regulatory", "handout", "exercise", "key", "monitoring"]


def attempt(case):
    try:
        return ss.stepwise(case.formula, case.data, **case.options)
    except ss.StepwiseError as error:
        return error


def accepted(case, rng, tried):
    """The case after following the advice of each refusal, and its result; or None if all ways lead back."""
    tried.add(repr(case))
    if not isinstance(outcome := attempt(case), ss.StepwiseError):
        return case, outcome
    ways = ways_out(outcome, case)
    for way in ways:
        check_helps(outcome, way, case)
    found = (accepted(ways[at], rng, tried) for at in rng.permutation(len(ways)) if repr(ways[at]) not in tried)
    assert ways, f"No way out of: {outcome}"
    return next(filter(None, found), None)


def check_helps(advice, way, case):
    """Advice may run into another option that was given, but never into the model itself."""
    if isinstance(outcome := attempt(way), ss.StepwiseError):
        changed = tuple(f"{name}=" for name, value in way.options.items() if value is not case.options.get(name))
        is_unsuited = str(outcome).startswith(changed) and re.search("not apply to|Cox model|and this is", str(outcome))
        assert str(outcome) != str(advice) and not is_unsuited, f"{advice} And then: {outcome}"


def check_search(case, result, rng):
    assert result.verify()["agrees"].all()
    assert all(term in result.summary() for term in result.selected)
    adjusted = result.adjusted.dropna(subset="ci_low")
    assert (adjusted["ci_low"] < adjusted["ci_high"]).all()
    settings = {
        "method": rng.choice(["cv", "bootstrap"]).item(),
        "challengers": {"ridge": "ridge"} if rng.random() < 0.2 else None,
    }
    while isinstance(validation := outcome_of(result.validate, 10, **settings), str):
        assert re.search("method='cv'|ridge", validation), validation
        del settings["challengers" if "ridge" in validation else "method"]
    apparent, training = validation.performance["apparent"], result.samples.performance.loc["training"]
    assert apparent[validation.measure] == pytest.approx(training[validation.measure], abs=1e-6)
    assert np.isfinite(validation.performance["corrected"][validation.measure])
    assert {*result.findings["severity"], *validation.findings["severity"]} <= {"serious", "caution", "note"}
    if len(result.coefficients):
        model = pickle.loads(pickle.dumps(result.final_model))
        assert np.asarray(model.params) == pytest.approx(result.coefficients["estimate"].to_numpy())
        assert str(model.summary())


def check_effects(case, result):
    said = result.methods(None)
    for name, value in case.options.items():
        assert name not in HOLDS or HOLDS[name](result, value, case.data), f"{name} does not hold"
        if name in ("model", "engine") or isinstance(other := attempt(without(case, name)), Exception):
            continue
        differs = figures(other) != figures(result)
        assert differs or not (name in CHANGES_FIGURES and CHANGES_FIGURES[name](result, other, value)), f"{name} idle"
        assert not differs or name == "seed" or other.methods(None) != said, f"{name} is not in the methods"


def check_other_searches(case):
    """Whatever they refuse, they do in a sentence."""
    for search in (ss.add1, ss.drop1, ss.best_subsets):
        assert isinstance(outcome_of(search, case.formula, case.data, **case.options), str | pd.DataFrame)


def check_findings(case, result):
    for finding in result._assessment.findings:
        for way in ways_out(ss.StepwiseWarning(finding.advice), case):
            check_helps(finding, way, case)


def check_flags(case):
    typed = {name: value for name, value in case.options.items() if not re.search(r"[(<\n]", repr(value))}
    # A flag gives the event as text, which is matched with the response later.
    typed.pop("event", None)
    words = [word for name, value in typed.items() for word in shlex.split(as_typed(Setting(name, value)))]
    given = parse(["run", *words])[1]
    assert Options.of(case.options | given).given() == Options.of(case.options).given()


def outcome_of(work, *arguments, **settings):
    try:
        return work(*arguments, **settings)
    except ss.StepwiseError as error:
        return str(error)


def check_record(case, result, path):
    record = ss.load(result.save(path))
    again = ss.replay(path, case.data, **{name: case.options[name] for name in record.not_recorded})
    assert moves(again) == moves(result)
    pd.testing.assert_frame_equal(again.coefficients, record.coefficients, check_dtype=False, check_index_type=False)
    rows = pd.concat([case.data, case.new], ignore_index=True).assign(row=lambda rows: rows.index)
    assert result.predict(rows).notna().mean() > 0.3
    if not re.search(r"(lag|diff)\(", case.formula):
        one_row = result.predict(case.data.iloc[0].to_dict()).to_numpy()
        assert one_row == pytest.approx(result.predict(case.data[:1]).to_numpy(), nan_ok=True)
    assert result.monitor(rows, by="h").performance["nobs"].sum() > 0
    if "prepare" in case.options:
        assert "prepare" in outcome_of(record.predict, rows) and "prepare" in outcome_of(result.to_sql, "t")
        return
    pd.testing.assert_frame_equal(record.monitor(rows, by="h").psi, result.monitor(rows, by="h").psi)
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("t", rows)
        kinds = ({"kind": kind} for kind in ("mean", "link", "response", "points", "grade"))
        for settings in (*kinds, {"shrink": True}, {"at": 5}):
            expected = outcome_of(result.predict, rows, **settings)
            saved, query = (
                outcome_of(record.predict, rows, **settings),
                outcome_of(record.to_sql, "t", "duckdb", **settings),
            )
            if isinstance(expected, str):
                assert settings != {"kind": "mean"} and isinstance(saved, str) and saved == query
                continue
            pd.testing.assert_series_equal(saved, expected, check_exact=True)
            found = database.sql(query).df().sort_values("row")["prediction"]
            if settings == {"kind": "grade"}:
                assert found.fillna("").tolist() == expected.fillna("").tolist()
            else:
                assert found.to_numpy(float) == pytest.approx(expected.to_numpy(), rel=1e-8, abs=1e-10, nan_ok=True)
        check_command_line(rows, path, result.predict(rows))
        if not isinstance(reasons := outcome_of(result.reasons, rows, 2), str):
            found = database.sql(record.to_sql("t", "duckdb", reasons=2)).df().sort_values("row")[list(reasons)]
            assert found.astype(object).fillna("").to_numpy().tolist() == reasons.fillna("").to_numpy().tolist()


def check_command_line(rows, record, expected):
    source, target = record.with_name("rows.csv"), record.with_name("scored.parquet")
    rows.to_csv(source, index=False)
    assert main(["score", str(record), str(source), "-o", str(target)]) == 0
    assert pd.read_parquet(target)["prediction"].to_numpy() == pytest.approx(expected.to_numpy(), nan_ok=True)


def check_document(case, result, rng, folder):
    suffix = rng.choice(["html", "docx", "pdf"], p=[0.8, 0.1, 0.1]) if RUNS > 1 else "html"
    template = rng.choice(TEMPLATES).item() if RUNS > 1 else "brief"
    write = partial(result.report, detail=rng.choice(["short", "full"]).item())
    write = result.monitor(case.new, by="h").report if template == "monitoring" else write
    while isinstance(path := outcome_of(write, folder / f"run.{suffix}", template), str):
        template = re.search(r"does not suit.* Use '(\w+)'", path)[1]
    text = text_of(path)
    assert not re.findall(r".{0,60}(?:\bnan\b|\binf\b|: None\b|\{\{|left out of this document).{0,30}", text), template


@pytest.mark.parametrize("seed", range(RUNS))
@pytest.mark.parametrize("family", LEFT_SIDES)
def test_options_in_any_combination(family, seed, tmp_path):
    rng = np.random.default_rng([*family.encode(), seed])
    case, result = accepted(drawn(family, rng), rng, set())
    print(case.formula, {name: repr(value)[:60] for name, value in case.options.items()})
    check_flags(case)
    check_effects(case, result)
    check_findings(case, result)
    check_other_searches(case)
    check_search(case, result, rng)
    check_record(case, result, tmp_path / "run.json")
    check_document(case, result, rng, tmp_path)
