import dask
import pytest

from stepwise_stats.features import sources, survey


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """A few thousand rows then take the path of many millions: most are not in the sample, and come in pieces."""
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 400)
    monkeypatch.setattr(sources, "_CELLS_AT_ONCE", 1)
    with dask.config.set(scheduler="synchronous"):
        yield
