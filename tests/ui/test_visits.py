import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from relviz.errors import RelvizError
from relviz.limits import MAX_IDLE_SECONDS, MAX_VISITS
from relviz.scene import PairTrace, Relation
from relviz.ui import jobs
from relviz.ui.memory import footprint
from relviz.ui.visits import Expired, Inputs, Job, Result, Visits
from tests.scenes import video_scene


def test_the_least_recently_used_make_room_but_never_a_working_one(tmp_path):
    visits = Visits(tmp_path)
    working, watched, forgotten = visits.open(), visits.open(), visits.open()
    working.jobs[1] = Job(1)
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


def test_work_stops_for_a_page_that_left_and_did_not_come_back(tmp_path):
    visits = Visits(tmp_path)
    visit = visits.open()
    job = visit.jobs[1] = Job(1)
    visit.left = long_ago = visit.used - jobs.ABSENCE_SECONDS - 1
    jobs.report(visits.get(visit.token), job, "Tracking", 0.5)
    assert jobs.state(visit, 1) == {"stage": ("Tracking", 0.5)}
    visit.left = long_ago
    with pytest.raises(RelvizError, match="Cancelled"):
        jobs.report(visit, job, "Tracking", 0.6)
    assert jobs.state(visit, 1) == {}


def test_results_over_the_budget_are_freed_oldest_first_and_their_files_stay(tmp_path):
    visits, opened = Visits(tmp_path, budget=20_000_000), []
    for megabytes in (8, 8, 8, 80):
        trace = PairTrace(0, 1, np.zeros((1, 2)), {"score": np.zeros(megabytes * 10**6, np.uint8)})
        result = Result(replace(video_scene(), traces=(trace,)), {}, [])
        opened.append(visit := visits.open())
        visit.files["a"] = tmp_path
        visit.jobs[1] = Job(1, True, Inputs(tmp_path, None, (), (None, None)), outcome=result)
        visit.tidy()
        visits.sweep()
        assert [one for one in opened if one.jobs] == opened[-2 if megabytes == 8 else -1 :]
    assert all(visits.get(one.token).files for one in opened)


def test_the_footprint_of_many_relations_is_near_what_they_allocate():
    tracemalloc.start()
    relations = [Relation(0, "on", 1, n / 7, curve=((n / 2, n / 3),), parts={"crop": n / 5}) for n in range(20_000)]
    allocated = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 0.7 < footprint(relations) / allocated < 1.6
