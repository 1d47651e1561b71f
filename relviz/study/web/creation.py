"""Creating a study from the owner's form, in the background, so that closing the page does not stop it."""

from __future__ import annotations

import logging
import shutil
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from starlette.datastructures import FormData, UploadFile

from relviz.errors import RelvizError
from relviz.language.lists import split_list
from relviz.limits import MAX_STUDY_SYSTEMS
from relviz.study.catalog import Catalog
from relviz.study.design import Plan, rater_names

if TYPE_CHECKING:
    from relviz.pipeline import Detector


class Creation:
    """One study being made. `state` goes from "running" to "done" or "failed"."""

    def __init__(self, catalog: Catalog, form: FormData, get_detector: Callable[[], Detector]) -> None:
        """Check the form and take its files. Work begins at once."""
        self.name = _text(form, "name")
        self.state, self.message, self.done = "running", "Starting", 0.0
        self._cancelled = False
        catalog.check_name(self.name)
        plan = _plan(form)
        self._uploads = tempfile.TemporaryDirectory(prefix="relviz-study-")
        try:
            clips = _save_uploads(form, "clips", Path(self._uploads.name, "the upload"))
            if not clips:
                raise RelvizError("Choose the clips or photos to rate.")
            sources = _sources(form, Path(self._uploads.name))
        except BaseException:
            self._uploads.cleanup()
            raise
        threading.Thread(target=self._run, args=(catalog, clips, sources, plan, get_detector), daemon=True).start()

    def status(self) -> dict[str, Any]:
        return {"name": self.name, "state": self.state, "message": self.message, "done": self.done}

    def cancel(self) -> None:
        self._cancelled = True

    def _run(
        self, catalog: Catalog, clips: Path, sources: dict[str, str], plan: Plan, get_detector: Callable[[], Detector]
    ) -> None:
        from relviz.study.create import create_study

        try:
            with self._uploads:
                create_study(catalog, self.name, clips, sources, plan, get_detector, self._progress)
        except (RelvizError, OSError) as error:
            self.message, self.state = str(error), "failed"
        except Exception:
            logging.getLogger(__name__).exception("The study %s could not be created.", self.name)
            self.message, self.state = "The study could not be created; the server's log says why.", "failed"
        else:
            self.state = "done"

    def _progress(self, clip: str, done: float) -> None:
        if self._cancelled:
            raise RelvizError("Creating the study was cancelled.")
        self.message, self.done = clip, done


def _text(form: FormData, field: str) -> str:
    value = form.get(field, "")
    return value.strip() if isinstance(value, str) else ""


def _plan(form: FormData) -> Plan:
    choices: dict[str, Any] = {field: split_list(_text(form, field)) for field in ("predicates", "novel", "objects")}
    for field in ("top", "raters_per_item", "clips_wanted", "seed"):
        if text := _text(form, field):
            try:
                choices[field.removesuffix("_wanted")] = int(text)
            except ValueError as error:
                raise RelvizError(f"“{text[:20]}” is not a whole number.") from error
    if raters := _text(form, "raters"):
        choices["raters"] = rater_names(raters)
    return Plan(**choices)


def _sources(form: FormData, uploads: Path) -> dict[str, str]:
    """System N has the fields name-N and either source-N or files-N."""
    from relviz.study.systems import named

    systems = []
    for number in range(MAX_STUDY_SYSTEMS + 1):
        if f"name-{number}" in form:
            folder = _save_uploads(form, f"files-{number}", uploads / str(number) / f"system {number + 1}")
            files = list(folder.iterdir()) if folder else []
            source = files[0] if len(files) == 1 else folder
            systems.append((_text(form, f"name-{number}"), str(source or _text(form, f"source-{number}"))))
    return named(systems)


def _save_uploads(form: FormData, field: str, folder: Path) -> Path | None:
    """Write a field's files below `folder`, in their subfolders, and return the folder that holds them."""
    for upload in form.getlist(field):
        if isinstance(upload, UploadFile) and upload.filename:
            place = PureWindowsPath(upload.filename)
            if place.anchor or not place.parts or ".." in place.parts or "\0" in upload.filename:
                raise RelvizError(f"{upload.filename!r} is not a name for a file.")
            path = folder.joinpath(*place.parts)
            if path.exists():
                raise RelvizError(f"Two files are named {upload.filename}: rename one, or choose their folder.")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                shutil.copyfileobj(upload.file, file)
    entries = list(folder.glob("*"))
    if len(entries) == 1 and entries[0].is_dir():
        return entries[0]
    return folder if entries else None
