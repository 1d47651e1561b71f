"""Questions and downloads run in threads of their own, so that they outlast a reload or a lost connection."""

import contextvars
import threading
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import gradio as gr

from relviz.errors import RelvizError
from relviz.ui.engine import user_message
from relviz.ui.visits import Expired, Failure, HitList, Job, Product, Result, Visit, Visits
from relviz.views import explorer

CANCELLED = "Cancelled."
ABSENCE_SECONDS = 120  # How long work goes on for a page that was closed or left, in case it comes back.
_MAX_JOBS = 16


class FieldError(RelvizError):
    """What was typed in one field of the form cannot be used."""

    def __init__(self, message: str, field: str) -> None:
        super().__init__(message)
        self.field = field


def start(visit: Visit, job: Job, work: Callable[[], Product]) -> None:
    """Run `work`, unless the visit has a job of this number already: a page repeats a request that may be lost."""

    def run() -> None:
        try:
            job.outcome = work()
        except gr.Error as error:
            job.outcome = Failure(error.message)
        except Exception as error:
            message = CANCELLED if job.cancelled else user_message(error)
            job.outcome = Failure(message, getattr(error, "field", None), isinstance(error, Expired))

    if len(visit.running) >= _MAX_JOBS:
        job.outcome = Failure(f"This page has {_MAX_JOBS} jobs running, which is the limit: try again shortly.")
    if _admit(visit, job) and job.outcome is None:
        # ZeroGPU reads whose quota to charge from the context of Gradio's request.
        thread = threading.Thread(target=contextvars.copy_context().run, args=[run], name="relviz-job", daemon=True)
        thread.start()
        job.thread = thread


def answer(visits: Visits, visit: Visit, job: Job, work: Callable[[], Result]) -> Result:
    """Do a question's `work` under the visit's lock, and then free what is of no more use."""
    with visit.lock:
        try:
            job.outcome = result = work()
        finally:
            visit.tidy()
    visits.sweep()
    return result


def report(visit: Visit, job: Job, stage: str, fraction: float) -> None:
    """A job's `Progress`, which stops it once nobody wants it."""
    if visit.left is not None and time.monotonic() - visit.left > ABSENCE_SECONDS:
        visit.forget(job)
    if job.cancelled:
        raise RelvizError(CANCELLED)
    job.stage = (stage, fraction)


def cancel(visit: Visit, number: int) -> None:
    """Stop the jobs up to `number`. That one may not have arrived yet, and then it never starts."""
    _admit(visit, Job(number, outcome=Failure(CANCELLED)))
    for job in visit.running:
        job.cancelled |= job.number <= number


def state(visit: Visit, number: int) -> dict[str, Any]:
    """A job's `stage`, `error`, `view`, `url` or `hits`, or nothing if the visit does not have it."""
    job, address = visit.jobs.get(number), f"relviz/visits/{visit.token}"
    if job is None:
        return {}
    if job.outcome is None:
        return {"stage": job.stage}
    if isinstance(job.outcome, Failure):
        return job.outcome._asdict()
    if isinstance(job.outcome, HitList):
        return asdict(job.outcome)
    if isinstance(job.outcome, Path):
        return {"url": f"{address}/downloads/{number}"}
    inputs, result = visit.result(number)
    clip = visit.clips.get((inputs.source, inputs.trim))
    view = explorer.view(result.scene, result.thumbnails)
    extras: dict[str, Any] = {"clip": clip and clip.at(f"{address}/clips/{clip.path.name}"), "notes": result.notes}
    extras["teaching"] = result.teaching.to_dict()
    return {"view": view | extras, "followed": result.followed, "names": ", ".join(inputs.objects)}


def _admit(visit: Visit, job: Job) -> bool:
    """Add a job if its number is new, and forget the oldest failures, downloads and searches."""
    done = [one for one in list(visit.jobs.values()) if isinstance(one.outcome, Failure | Path | HitList)]
    for old in done[:-_MAX_JOBS]:
        visit.forget(old)
    return visit.jobs.setdefault(job.number, job) is job
