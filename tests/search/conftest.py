import shutil

import pytest

import relviz
from relviz.cli import main
from tests.clips import COFFEE, DOGS
from tests.scenes import real_clip

PHOTOGRAPHER = DOGS.with_name("photographer.jpg")


@pytest.fixture(autouse=True)
def _one_set_of_models(detector, monkeypatch):
    monkeypatch.setattr(relviz, "load", lambda **options: detector)


@pytest.fixture(scope="session")
def detected(detector, tmp_path_factory):
    """A folder with `media` and the `results` of `relviz detect` for it."""
    root = tmp_path_factory.mktemp("library")
    (root / "media").mkdir()
    for photo in (COFFEE, DOGS, PHOTOGRAPHER):
        shutil.copy(photo, root / "media")
    real_clip(root / "media/pan.mp4")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(relviz, "load", lambda **options: detector)
        assert main(["detect", str(root / "media"), "--out", str(root / "results"), "--predicates", "on"]) == 0
    return root


@pytest.fixture
def root(detected, tmp_path):
    """A copy of it that a test may change."""
    shutil.copytree(detected, tmp_path / "copy")
    for receipt in (tmp_path / "copy/results/.relviz").glob("*.receipt"):
        receipt.write_text(receipt.read_text().replace(str(detected), str(tmp_path / "copy")))
    return tmp_path / "copy"


@pytest.fixture
def analysed(detector, monkeypatch):
    """The names of the files that are analysed during the test."""
    names, analyze = [], type(detector).analyze

    def counted(self, source, **options):
        names.append(source.name)
        return analyze(self, source, **options)

    monkeypatch.setattr(type(detector), "analyze", counted)
    return names
