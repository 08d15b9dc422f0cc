"""Data large enough to be shared among threads."""

from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import stepwise_stats as ss
from stepwise_stats.fitting import spans
from tests.support import RESPONSES, assert_same_log, plain_fit


@pytest.fixture(scope="module")
def large():
    """Row-major, as a frame that wraps a NumPy array is."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(50, 2, size=(60_001, 40)), copy=False, columns=[f"x{i}" for i in range(40)])
    signal = (frame.x3 - frame.x17) / 3 + rng.logistic(size=len(frame))
    frame["y"], frame["event"] = signal, 1 * (signal > 1)
    return frame


def search(y, data):
    return ss.stepwise(f"{y} ~ . - y - event", data, criterion="bic")


@pytest.mark.parametrize(("model", "y"), RESPONSES.items())
def test_the_sums_are_right_and_the_same_on_any_number_of_threads(large, model, y):
    result = search(y, large)
    expected = plain_fit(model, f"{y} ~ x3 + x17 + x39", large)
    assert set(result.selected) == {"x3", "x17"}
    assert result.candidates.score.iloc[-1] == pytest.approx(expected.bic, abs=1e-6)
    with threadpool_limits(1):
        assert_same_log(search(y, large), result, 1e-10)


def test_blas_gets_its_threads_back_after_searches_that_overlap(large):
    search("y", large)
    before = [library["num_threads"] for library in threadpool_info()]
    with ThreadPoolExecutor(3) as pool:
        assert len(list(pool.map(search, ["y", "event", "y"], [large] * 3))) == 3
    assert [library["num_threads"] for library in threadpool_info()] == before


def test_all_cores_are_used_where_no_blas_can_be_seen(monkeypatch):
    monkeypatch.setattr(spans, "_libraries", lambda: ThreadpoolController().select(user_api="none"))
    with spans.one_thread() as cores:
        assert cores == joblib.cpu_count()
