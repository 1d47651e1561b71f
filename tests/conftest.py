import os
from pathlib import Path

import pytest
from hypothesis import settings

import relviz
from tests.browser import chromium

settings.register_profile("relviz", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("relviz")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets and samples that RELVIZ_DATA names."""
    folder = os.environ.get("RELVIZ_DATA")
    if not folder:
        pytest.skip("needs the research data sets: set RELVIZ_DATA to their folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def detector():
    """The shipped models, loaded once."""
    return relviz.load(device="cpu")


@pytest.fixture(scope="session")
def perceiver(detector):
    return detector.perceiver


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(autouse=True)
def _ordinary_priority():
    """As root, the SVT-AV1 encoder leaves its caller at real-time priority, under which later tests' threads starve."""
    yield
    if hasattr(os, "sched_setscheduler") and os.sched_getscheduler(0) in (os.SCHED_FIFO, os.SCHED_RR):
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
