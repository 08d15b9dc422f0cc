import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import KFold

import stepwise_stats as ss
from tests.support import RICH, assert_same_log, simulated


@pytest.fixture
def saved(tmp_path):
    data = simulated(0)
    data.loc[:11, "a"] = np.nan
    result = ss.stepwise("event" + RICH, data, include={"b": "Always."}, max_terms=np.int64(5), holdout=0.2, seed=3)
    return result, data, result.save(tmp_path / "run.json")


def edit(path, **members):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | members), encoding="utf-8")
    return path


def test_a_record_holds_the_whole_run_exactly_and_no_rows(saved):
    result, data, path = saved
    record = ss.load(path)
    for name in ("steps", "candidates", "coefficients", "terms", "findings"):
        pd.testing.assert_frame_equal(getattr(record, name), getattr(result, name), check_exact=True)
    assert (record.selected, record.seed, record.options["include"]) == (result.selected, 3, {"b": "Always."})
    assert record.versions["pandas"] == pd.__version__
    assert not any(repr(value)[:12] in path.read_text(encoding="ascii") for value in data.b.tolist())


def test_a_record_holds_each_option_as_it_was_resolved(saved):
    options = ss.load(saved[2]).options
    assert {name: options[name] for name in ("model", "criterion", "missing", "direction", "firth")} == {
        "model": "logit",
        "criterion": "aic",
        "missing": "drop",
        "direction": "both",
        "firth": "auto",
    }


def test_replay_accepts_the_same_values_however_they_are_held(saved):
    result, data, path = saved
    other = data.astype({"g": "category", "event": float}).iloc[:, ::-1].assign(unused=1).set_axis(data.index + 5)
    assert_same_log(ss.replay(path, other), result, 1e-12)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda data: data.assign(c=data.c.mask(data.index == 100, np.nextafter(data.c, 1))),
            "differs in the column 'c'",
        ),
        (lambda data: data.assign(g=data.g.mask(data.index == 0, "x")), "differs in the column 'g'"),
        (lambda data: data[1:], "239 rows, but the recorded run had 240"),
        (lambda data: data.drop(columns="p"), "lacks the column 'p'"),
    ],
)
def test_replay_names_what_changed_in_the_data(saved, change, words):
    with pytest.raises(ss.StepwiseError, match=words):
        ss.replay(saved[2], change(saved[1]))


def test_replay_names_the_first_figure_that_differs(saved):
    _, data, path = saved
    steps = json.loads(path.read_bytes())["steps"]
    steps["columns"]["aic"]["values"][1] += 0.01
    with pytest.raises(ss.StepwiseError, match="in steps at step 1, aic is"):
        ss.replay(edit(path, steps=steps), data)


def test_what_json_cannot_hold_is_asked_for_again(tmp_path):
    data, knots = simulated(0), [49.0, 51.0]  # noqa: F841
    options = {"criterion": mean_absolute_error, "cv": KFold(3), "holdout": {"late": data[200:]}}
    result = ss.stepwise("y ~ a + bs(b, knots=knots, lower_bound=0, upper_bound=99)", data[:200], **options)
    path = result.save(tmp_path / "run.json")
    with pytest.raises(ss.StepwiseError, match="criterion, cv and holdout"):
        ss.replay(path, data[:200])
    assert_same_log(ss.replay(path, data[:200], **options), result, 0)
    with pytest.raises(ss.StepwiseError, match="holdout 'late' has changed"):
        ss.replay(path, data[:200], **options | {"holdout": {"late": data[200:].assign(a=1.0)}})


def test_a_formula_with_code_runs_only_when_trusted(tmp_path):
    calls, data = [], simulated(0)

    def own(x):
        calls.append(1)
        return x**2

    path = ss.stepwise("y ~ own(b)", data).save(tmp_path / "run.json")
    calls.clear()
    assert ss.load(path).formula == "y ~ own(b)"
    with pytest.raises(ss.StepwiseError, match="trust=True"):
        ss.replay(path, data)
    assert not calls
    assert ss.replay(path, data, trust=True).selected == ["own(b)"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:900]), "cut short"),
        (lambda path: path.write_bytes(b"\x80\x04\x95pickle"), "not JSON"),
        (lambda path: path.write_bytes(b"[1, 2]"), "not a stepwise_stats record"),
        (lambda path: edit(path, version=3), "newer.*Upgrade"),
        (lambda path: edit(path, steps=[]), "damaged: 'steps'"),
        (lambda path: edit(path, formula=3), "damaged: 'formula'"),
        (lambda path: edit(path, fingerprint={}), "damaged: 'fingerprint'"),
        (
            lambda path: path.write_bytes(path.read_bytes().replace(b'"estimate": -', b'"estimate": ')),
            "damaged: 'scoring'",
        ),
        (Path.unlink, "Cannot read the record"),
    ],
)
def test_a_file_that_is_no_good_record_is_named(saved, spoil, words):
    spoil(saved[2])
    with pytest.raises(ss.StepwiseError, match=words):
        ss.load(saved[2])


def test_an_interrupted_write_leaves_the_old_file_whole(saved, monkeypatch):
    _, data, path = saved
    before, write = path.read_bytes(), Path.write_bytes

    def interrupted(self, content):
        write(self, content[:100])
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ss.stepwise("y ~ a", data).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_verify_notices_a_wrong_log(saved):
    result = saved[0]
    assert result.verify().agrees.all()
    result._selection.steps.loc[1, "llf"] += 0.001
    assert result.verify().agrees.tolist().index(False) == 1
