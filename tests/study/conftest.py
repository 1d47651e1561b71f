import pytest
from fastapi.testclient import TestClient

from tests.study.support import SECRET, application, make_study, write_inputs


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The test's own folder of studies."""
    monkeypatch.setenv("RELVIZ_STUDIES", str(tmp_path / "studies"))
    monkeypatch.setenv("RELVIZ_STUDY_SECRET", SECRET)
    for name in ("RELVIZ_STUDY_STORAGE", "SPACE_ID"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "studies"


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_inputs(folder)
    return folder


@pytest.fixture
def study(inputs, home):
    return make_study(inputs)


@pytest.fixture
def client(home):
    return TestClient(application())
