import errno
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from relviz.errors import RelvizError
from relviz.limits import MAX_QUEUE
from relviz.ui.engine import Engine, user_message


def test_models_load_in_the_background_and_again_after_a_failure(detector):
    release, outcomes = threading.Event(), iter([RelvizError("The Hub is out of reach."), detector])

    def load():
        release.wait()
        if isinstance(outcome := next(outcomes), Exception):
            raise outcome
        return outcome

    engine = Engine(load)
    assert engine.status() == {}
    with pytest.raises(RelvizError, match="out of reach"):
        engine.detector(lambda stage, fraction: release.set())
    assert engine.status() == {"error": "The Hub is out of reach."}
    assert engine.detector() is detector
    assert engine.status() == {"device": "CPU"}


def test_a_full_queue_refuses_at_once_and_then_drains():
    engine = Engine(lambda: None)

    def job(waiting):
        with engine.turn(lambda stage, fraction: waiting.set()):
            return "done"

    with ThreadPoolExecutor(MAX_QUEUE) as pool, engine.turn(), engine.turn():
        waiting = [threading.Event() for _ in range(MAX_QUEUE)]
        results = pool.map(job, waiting)
        assert all(event.wait(30) for event in waiting)
        with pytest.raises(RelvizError, match=f"limit of {MAX_QUEUE}"):
            job(threading.Event())
    assert list(results) == ["done"] * MAX_QUEUE


def test_visitors_cannot_name_a_checkpoint_of_their_own():
    with pytest.raises(RelvizError, match="only these checkpoints: default, clip"):
        Engine(lambda: None, ["clip"]).variant("someone/else")


@pytest.mark.parametrize(
    ("error", "told"),
    [(OSError(errno.ENOSPC, "No space left on device", "/secret"), "No space left"), (KeyError("/secret"), "its log")],
)
def test_an_unexpected_failure_is_one_sentence_without_paths(error, told):
    assert told in user_message(error)
    assert "secret" not in user_message(error)
