from pathlib import Path

import pytest

from benchmarks.gclog_long_log import RECORDED_LOGS


@pytest.fixture(params=["jdk21-g1.log", "jdk8-cms.log"])
def recorded_log(request: pytest.FixtureRequest) -> Path:
    """A unified and a legacy log."""
    return RECORDED_LOGS / request.param
