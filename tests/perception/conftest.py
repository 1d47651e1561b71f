import pytest


@pytest.fixture(scope="session")
def perceiver(detector):
    return detector.perceiver
