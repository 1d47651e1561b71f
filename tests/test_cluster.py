from pathlib import Path

import pytest

from relviz.cluster import map_with_model
from relviz.errors import RelvizError


def test_the_model_loads_once_and_only_when_asked_for():
    loads = []

    def work(model, item):
        return str(item and model() * item)

    assert list(map_with_model(lambda: loads.append(1) or 10, work, [0])) == [(0, "0")] and not loads
    assert list(map_with_model(lambda: loads.append(1) or 10, work, [1, 2])) == [(0, "10"), (1, "20")] and loads == [1]


def test_a_workers_error_ends_the_run_with_its_sentence():
    pytest.importorskip("ray")
    home = Path.home()

    def load():
        raise RelvizError(f"The model is not in {Path.home()}.")

    with pytest.raises(RelvizError) as caught:
        list(map_with_model(load, lambda model, item: model(), [1], "local"))
    assert str(caught.value) == f"The model is not in {home}." and Path.home() == home
