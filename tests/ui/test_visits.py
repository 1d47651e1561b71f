import pytest

from relviz.errors import RelvizError
from relviz.limits import MAX_IDLE_SECONDS, MAX_VISITS
from relviz.ui.visits import Expired, Visits


def test_the_least_recently_used_make_room_but_never_a_working_one(tmp_path):
    visits = Visits(tmp_path)
    working, watched, forgotten = visits.open(), visits.open(), visits.open()
    with working.lock:
        for _ in range(200):
            visits.open()
            visits.get(watched.token)
    assert len(list(tmp_path.iterdir())) == MAX_VISITS
    assert visits.get(working.token) is working
    with pytest.raises(Expired):
        visits.get(forgotten.token)


def test_an_idle_visit_is_deleted(tmp_path):
    visits = Visits(tmp_path)
    idle, active = visits.open(), visits.open()
    idle.used -= MAX_IDLE_SECONDS + 1
    visits.sweep()
    assert list(tmp_path.iterdir()) == [active.folder]


def test_cancelling_stops_earlier_jobs_only(tmp_path):
    visit = Visits(tmp_path).open()
    visit.cancelled = 3
    with pytest.raises(RelvizError, match="Cancelled"):
        visit.progress(3)("Tracking", 0.1)
    visit.progress(4)("Tracking", 0.5)
    assert visit.stage == ("Tracking", 0.5)
