"""Records that release 0.1.0 saved."""

import json
from pathlib import Path

import numpy as np
import pytest

import stepwise_stats as ss
from tests.record.format_1.runs import RUNS
from tests.support import BIRTHWT, real

FOLDER = Path(__file__).with_name("format_1")
SOURCES = {name: run[0] for name, run in RUNS.items()} | {"birthwt": ("MASS", "birthwt")}


@pytest.mark.parametrize("name", SOURCES)
def test_every_member_opens_as_it_was_saved(name):
    record, saved = ss.load(FOLDER / f"{name}.json"), json.loads((FOLDER / f"{name}.json").read_bytes())
    assert saved.pop("format") and saved.pop("options").items() <= record.options.items()
    for member, value in saved.items():
        if isinstance(value, dict) and "index" in value:
            table = getattr(record, member).astype(object)
            cells = {title: column["values"] for title, column in value["columns"].items()}
            assert table.where(table.notna(), None).to_dict("list") == cells
        else:
            assert getattr(record, member) == value


def test_the_defaults_of_its_day_are_written_in():
    assert ss.load(FOLDER / "birthwt.json").formula == BIRTHWT
    defaults = {"criterion": "aic", "missing": "drop", "firth": False, "model": "ols"}
    assert ss.load(FOLDER / "gaps.json").options == defaults
    assert ss.load(FOLDER / "clustered.json").options == defaults | {"cluster": "Chick", "cov_type": "CR1"}


@pytest.mark.parametrize("name", [name for name in SOURCES if name != "robust_tests_decide"])
def test_it_replays_and_scores_once_it_is_saved_again(name, tmp_path):
    path, data = FOLDER / f"{name}.json", real(*SOURCES[name])
    with pytest.raises(ss.StepwiseError, match=r"format 1.*Replay it on its data and save it again"):
        ss.load(path).predict(data)
    result = ss.replay(path, data)
    assert (result.selected, result.nobs) == (ss.load(path).selected, ss.load(path).nobs)
    again = result.save(tmp_path / "again.json")
    np.testing.assert_array_equal(ss.load(again).predict(data), result.predict(data))
    assert ss.replay(again, data).selected == result.selected


@pytest.mark.parametrize("name", ["clustered", "robust"])
def test_corrected_tests_are_a_warning_and_all_else_is_still_compared(name, tmp_path):
    path, data = FOLDER / f"{name}.json", real(*SOURCES[name])
    with pytest.warns(ss.StepwiseWarning) as caught:
        ss.replay(path, data)
    assert any("other p-values" in str(warning.message) for warning in caught)
    saved = json.loads(path.read_bytes())
    saved["coefficients"]["columns"]["estimate"]["values"][1] *= 1.01
    (tmp_path / "edited.json").write_text(json.dumps(saved))
    with pytest.raises(ss.StepwiseError, match="estimate is"):
        ss.replay(tmp_path / "edited.json", data)


def test_replay_says_when_a_correction_is_why_the_path_differs_and_the_old_model_can_be_fitted_again():
    path, data = FOLDER / "robust_tests_decide.json", real(*SOURCES["robust_tests_decide"])
    with pytest.raises(ss.StepwiseError, match=r"differs.*before a correction.*clustered tests"):
        ss.replay(path, data)
    record = ss.load(path)
    again = ss.stepwise(record.formula, data, **record.options | {"start": record.selected, "max_steps": 0})
    assert again.coefficients["estimate"].to_dict() == pytest.approx(record.coefficients["estimate"].to_dict())
